cmake_minimum_required(VERSION 3.25)
project(priorstream_example LANGUAGES CXX)

if(NOT TARGET priorstream::priorstream)
  find_package(priorstream REQUIRED)
endif()

add_executable(embed embed.cc)
target_link_libraries(embed PRIVATE priorstream::priorstream)
