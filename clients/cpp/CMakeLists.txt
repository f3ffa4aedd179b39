priorstream_library(client)
target_link_libraries(priorstream_client PUBLIC priorstream::api PRIVATE Threads::Threads)
