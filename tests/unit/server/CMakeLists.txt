priorstream_test(server priorstream::server priorstream::client)
