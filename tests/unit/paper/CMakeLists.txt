if(TARGET priorstream_rates)
  priorstream_test(paper priorstream::learn priorstream::meta priorstream::rates)
endif()
