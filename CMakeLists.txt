cmake_minimum_required(VERSION 3.25)
project(priorstream VERSION 0.2.0 LANGUAGES CXX)

option(PRIORSTREAM_BUILD_CLI "Build the server and the priorstream command" ${PROJECT_IS_TOP_LEVEL})
include(CMakeDependentOption)
cmake_dependent_option(PRIORSTREAM_BUILD_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL}
                       PRIORSTREAM_BUILD_CLI OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The C library is made of the same objects as the command.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_package(absl REQUIRED)
find_package(Boost 1.81 REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(PkgConfig REQUIRED)
find_package(Protobuf REQUIRED)
find_package(Threads REQUIRED)

include(cmake/targets.cmake)

# From the bottom up: a layer depends only on those before it.
priorstream_subdirectories(proto engine/api engine/gibbs engine/meta engine/learn engine/store engine/core
                           clients/cpp)

# What an embedding program links. Eigen is for the helpers that build requests.
add_library(priorstream_embed INTERFACE)
add_library(priorstream::priorstream ALIAS priorstream_embed)
target_link_libraries(priorstream_embed INTERFACE priorstream_core Eigen3::Eigen)

if(PRIORSTREAM_BUILD_CLI)
  pkg_check_modules(rdkafka IMPORTED_TARGET rdkafka>=2.0)
  option(PRIORSTREAM_KAFKA "Build the command with Kafka" ${rdkafka_FOUND})
  priorstream_subdirectories(engine/server engine/replay engine/rates)
  if(PRIORSTREAM_KAFKA)
    pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka>=2.0)
    priorstream_subdirectories(engine/kafka)
  endif()
  pkg_check_modules(grpc IMPORTED_TARGET grpc++>=1.51)
  option(PRIORSTREAM_GRPC "Build the command with gRPC" ${grpc_FOUND})
  if(PRIORSTREAM_GRPC)
    pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++>=1.51)
    priorstream_subdirectories(engine/grpc)
  endif()
  priorstream_subdirectories(engine/cli)
endif()
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
endif()
if(PRIORSTREAM_BUILD_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  include(GoogleTest)
  file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} tests/unit/*)
  priorstream_subdirectories(${suites} tests/crash tests/fuzz tests/bench)
endif()
