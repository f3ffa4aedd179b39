# Shared by the tests of the store, the engine and crashes.
pkg_check_modules(ROCKSDB REQUIRED IMPORTED_TARGET rocksdb)
add_library(test_support STATIC faulty_disk.cc files.cc workload.cc)
priorstream_defaults(test_support)
target_compile_options(test_support PRIVATE -O0)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/tests/unit)
target_link_libraries(test_support PUBLIC priorstream::core priorstream::store PRIVATE PkgConfig::ROCKSDB)
