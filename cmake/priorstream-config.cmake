# Defines priorstream::priorstream and priorstream::client, with what their static libraries link.
include(CMakeFindDependencyMacro)
find_dependency(absl)
find_dependency(Boost 1.81)
find_dependency(Eigen3 3.4 NO_MODULE)
find_dependency(OpenSSL 3)
find_dependency(PkgConfig)
find_dependency(Protobuf)
find_dependency(Threads)
pkg_check_modules(lbfgs REQUIRED QUIET IMPORTED_TARGET liblbfgs)
pkg_check_modules(ROCKSDB REQUIRED QUIET IMPORTED_TARGET rocksdb)
pkg_check_modules(xxhash REQUIRED QUIET IMPORTED_TARGET libxxhash)

include(${CMAKE_CURRENT_LIST_DIR}/priorstream-targets.cmake)
