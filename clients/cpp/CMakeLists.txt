find_package(OpenSSL 3 REQUIRED COMPONENTS SSL)

priorstream_library(client)
target_link_libraries(priorstream_client PUBLIC priorstream::api PRIVATE OpenSSL::SSL Threads::Threads)
