priorstream_library(api)
target_link_libraries(priorstream_api PUBLIC priorstream::proto absl::status absl::statusor absl::strings
                      PRIVATE absl::inlined_vector)
