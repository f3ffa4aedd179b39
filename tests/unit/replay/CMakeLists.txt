if(TARGET priorstream::replay)
  priorstream_test(replay priorstream::replay)
endif()
