pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

priorstream_library(replay)
target_link_libraries(priorstream_replay PUBLIC priorstream::api Threads::Threads
                      PRIVATE Boost::headers PkgConfig::XXHASH absl::str_format)
