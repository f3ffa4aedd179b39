priorstream_test(paper priorstream::learn priorstream::meta priorstream::rates)
