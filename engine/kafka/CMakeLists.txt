priorstream_library(kafka)
priorstream_protos(priorstream_kafka ${PROJECT_SOURCE_DIR}/engine kafka/stored.proto kafka/replica/stored.proto)
target_link_libraries(
  priorstream_kafka
  PUBLIC priorstream::api priorstream::replay
  PRIVATE absl::flat_hash_map PkgConfig::rdkafka priorstream::core priorstream::learn priorstream::server
          priorstream::store)
target_compile_definitions(priorstream_kafka INTERFACE PRIORSTREAM_WITH_KAFKA)
# It spends its time in the layers below, and takes long to optimise.
target_compile_options(priorstream_kafka PRIVATE $<$<CONFIG:Release>:-O1>)
