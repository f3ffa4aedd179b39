find_package(OpenSSL REQUIRED COMPONENTS Crypto SSL)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

priorstream_library(server)
target_link_libraries(priorstream_server
                      PUBLIC priorstream::api
                      PRIVATE absl::inlined_vector absl::time Boost::headers OpenSSL::SSL PkgConfig::prometheus
                              PkgConfig::UTF8PROC spdlog::spdlog Threads::Threads tomlplusplus::tomlplusplus)

# The schema with its comments, for OpenAPI and gRPC's reflection.
set(schema ${PROJECT_BINARY_DIR}/generated/server/schema)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated/server)
file(GLOB protos ${PROJECT_SOURCE_DIR}/proto/priorstream/v1/*.proto)
add_custom_command(
  OUTPUT ${schema}.inc
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/proto --include_imports --include_source_info
          --descriptor_set_out ${schema}.pb ${protos}
  COMMAND ${CMAKE_COMMAND} -DIN=${schema}.pb -DOUT=${schema}.inc -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${protos} embed.cmake)
add_custom_target(priorstream_schema DEPENDS ${schema}.inc)
add_dependencies(priorstream_server priorstream_schema)

# GCC warns of the fences in Asio's handlers. The threads here meet only at mutexes.
target_compile_options(priorstream_server PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
