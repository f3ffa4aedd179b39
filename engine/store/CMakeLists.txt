pkg_check_modules(ROCKSDB REQUIRED IMPORTED_TARGET rocksdb)
# Only its header is used.
pkg_check_modules(XXHASH REQUIRED libxxhash)

priorstream_library(store)
# Each file is small beside RocksDB's headers.
set_target_properties(priorstream_store PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(priorstream_store SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
target_link_libraries(priorstream_store PUBLIC priorstream::api PRIVATE PkgConfig::ROCKSDB Threads::Threads)
