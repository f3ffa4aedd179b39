# The Python extension shares this.
add_library(priorstream_serialised STATIC EXCLUDE_FROM_ALL serialised.cc)
priorstream_defaults(priorstream_serialised)
target_link_libraries(priorstream_serialised PUBLIC priorstream::core)

add_library(priorstream_c SHARED c.cc)
add_library(priorstream::c ALIAS priorstream_c)
priorstream_exports(priorstream_c exports.map)
target_include_directories(priorstream_c INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_definitions(priorstream_c PRIVATE PRIORSTREAM_VERSION="${PROJECT_VERSION}")
target_link_libraries(priorstream_c PRIVATE priorstream_serialised)
set_target_properties(
  priorstream_c
  PROPERTIES OUTPUT_NAME priorstream
             EXPORT_NAME c
             SOVERSION 1
             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
             EXCLUDE_FROM_ALL $<NOT:$<BOOL:${PROJECT_IS_TOP_LEVEL}>>
             INTERFACE_COMPILE_FEATURES "")
