priorstream_library(gibbs)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)
target_link_libraries(priorstream_gibbs PUBLIC absl::function_ref Eigen3::Eigen Boost::headers PkgConfig::xxhash)

# An embedding program may build Eigen with other -march flags. Under one name,
# the linker would mix its instantiations with ours, which align differently.
target_compile_definitions(priorstream_gibbs PUBLIC Eigen=PriorstreamEigen)

set_source_files_properties(kernels_baseline.cc kernels_avx2.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(kernels_avx2.cc PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;-ffp-contract=fast")
endif()
