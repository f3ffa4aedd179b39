# Each command registers itself from its own file.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(priorstream ${sources})
priorstream_defaults(priorstream)
find_package(CLI11 REQUIRED)
target_link_libraries(priorstream PRIVATE CLI11::CLI11 absl::str_format absl::time)
foreach(layer IN ITEMS gibbs core server client replay rates)
  if(TARGET priorstream_${layer})
    target_link_libraries(priorstream PRIVATE priorstream::${layer})
  endif()
endforeach()
set_property(SOURCE version.cc APPEND PROPERTY COMPILE_DEFINITIONS
                                               PRIORSTREAM_VERSION="${PROJECT_VERSION}")
# The parser runs once, and takes long to optimise.
set_property(SOURCE main.cc APPEND PROPERTY COMPILE_OPTIONS -O0)
