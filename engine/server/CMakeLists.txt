find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

priorstream_library(server)
target_link_libraries(priorstream_server
                      PUBLIC priorstream::api
                      PRIVATE absl::inlined_vector Boost::headers OpenSSL::Crypto PkgConfig::prometheus
                              PkgConfig::UTF8PROC spdlog::spdlog Threads::Threads tomlplusplus::tomlplusplus)
# GCC warns of the fences in Asio's handlers. The threads here meet only at mutexes.
target_compile_options(priorstream_server PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
