# Each .cc file here is a program of the same name. The target `benchmarks` builds them all.
find_package(benchmark REQUIRED)

set(libraries replay client server core store learn meta gibbs api)
list(TRANSFORM libraries PREPEND priorstream_)

add_custom_target(benchmarks)
file(GLOB sources CONFIGURE_DEPENDS *.cc)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  priorstream_defaults(${name})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${libraries} absl::str_format benchmark::benchmark Boost::headers
                                        Eigen3::Eigen Threads::Threads)
  add_dependencies(benchmarks ${name})
endforeach()
