add_library(priorstream_proto STATIC)
add_library(priorstream::proto ALIAS priorstream_proto)
target_compile_features(priorstream_proto PUBLIC cxx_std_20)
priorstream_protos(priorstream_proto ${CMAKE_CURRENT_SOURCE_DIR}
                   priorstream/v1/model.proto priorstream/v1/service.proto)
