# priorstream._native, for every CPython from 3.11 on.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(priorstream_python MODULE ${sources})
priorstream_exports(priorstream_python exports.map)
target_compile_definitions(priorstream_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(priorstream_python PRIVATE priorstream_serialised Python::Module)
set_target_properties(
  priorstream_python
  PROPERTIES PREFIX ""
             OUTPUT_NAME _native
             SUFFIX .abi3.so
             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
             UNITY_BUILD ON
             UNITY_BUILD_BATCH_SIZE 0)
