# Each command registers itself from its own file.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(priorstream ${sources})
priorstream_defaults(priorstream)
find_package(CLI11 REQUIRED)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)
target_link_libraries(priorstream PRIVATE CLI11::CLI11 absl::str_format absl::time PkgConfig::systemd)
target_link_libraries(priorstream PRIVATE priorstream::gibbs priorstream::core priorstream::server
                                          priorstream::client priorstream::replay priorstream::rates)
if(PRIORSTREAM_KAFKA)
  target_link_libraries(priorstream PRIVATE priorstream::kafka)
  # The packages bring a current librdkafka there. Where there is none, the system's is loaded.
  set(private_libraries "$ORIGIN/../lib/priorstream")
  set_target_properties(priorstream PROPERTIES BUILD_RPATH ${private_libraries} INSTALL_RPATH ${private_libraries})
endif()
if(PRIORSTREAM_GRPC)
  target_link_libraries(priorstream PRIVATE priorstream::grpc)
endif()
set_property(SOURCE version.cc APPEND PROPERTY COMPILE_DEFINITIONS
                                               PRIORSTREAM_VERSION="${PROJECT_VERSION}")
# The parser runs once, and takes long to optimise.
set_property(SOURCE main.cc APPEND PROPERTY COMPILE_OPTIONS -O0)
