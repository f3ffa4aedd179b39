# A project outside the tree. It takes priorstream from SOURCE_URL if that is set, and otherwise
# from an installation.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(SOURCE_URL)
  include(FetchContent)
  FetchContent_Declare(priorstream GIT_REPOSITORY ${SOURCE_URL} GIT_TAG main)
  FetchContent_MakeAvailable(priorstream)
else()
  find_package(priorstream 0.1 REQUIRED)
endif()

add_subdirectory(${EXAMPLES} examples)

add_executable(list_models list_models.cc)
target_link_libraries(list_models PRIVATE priorstream::client)
