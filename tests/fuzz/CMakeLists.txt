# With Clang and -fsanitize=fuzzer-no-link among the flags, these are libFuzzer
# programs. In any other build each is a test that tries seeded mutations.
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
add_custom_target(fuzzers)

function(priorstream_fuzzer name)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc)
  priorstream_defaults(${name}_fuzzer)
  target_include_directories(${name}_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_fuzzer PRIVATE test_support ${ARGN})
  if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
    target_sources(${name}_fuzzer PRIVATE libfuzzer.cc)
  else()
    target_compile_options(${name}_fuzzer PRIVATE -O0)
    target_sources(${name}_fuzzer PRIVATE mutate_seeds.cc)
    add_test(NAME ${name}_fuzzer COMMAND ${name}_fuzzer)
  endif()
  add_dependencies(fuzzers ${name}_fuzzer)
endfunction()

priorstream_fuzzer(frame)
priorstream_fuzzer(request)
priorstream_fuzzer(recording priorstream::replay PkgConfig::XXHASH)
