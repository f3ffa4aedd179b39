priorstream_test(golden test_support priorstream::replay)
target_compile_definitions(golden_test PRIVATE GOLDEN_DIR="${PROJECT_SOURCE_DIR}/tests/golden")
