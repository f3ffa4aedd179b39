priorstream_test(core test_support Eigen3::Eigen)

add_subdirectory(${PROJECT_SOURCE_DIR}/docs/examples examples)
add_test(NAME embedding_example COMMAND embed)
