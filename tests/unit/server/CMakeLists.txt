if(TARGET priorstream_server)
  priorstream_test(server priorstream::server priorstream::client)
endif()
