priorstream_library(meta)
pkg_check_modules(lbfgs REQUIRED IMPORTED_TARGET GLOBAL liblbfgs)
priorstream_protos(priorstream_meta ${PROJECT_SOURCE_DIR}/engine meta/state.proto meta/scored_state.proto)
target_link_libraries(priorstream_meta PUBLIC priorstream::gibbs absl::function_ref PRIVATE PkgConfig::lbfgs)
