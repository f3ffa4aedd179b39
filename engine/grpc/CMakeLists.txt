priorstream_library(grpc)
priorstream_protos(priorstream_grpc ${PROJECT_SOURCE_DIR}/engine grpc/health.proto grpc/reflection.proto)
target_link_libraries(priorstream_grpc PUBLIC priorstream::server PRIVATE PkgConfig::grpc Threads::Threads)
target_compile_definitions(priorstream_grpc INTERFACE PRIORSTREAM_WITH_GRPC)
# It spends its time in the layers below, and takes long to optimise.
target_compile_options(priorstream_grpc PRIVATE $<$<CONFIG:Release>:-O1>)
