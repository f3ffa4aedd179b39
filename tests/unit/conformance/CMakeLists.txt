priorstream_test(conformance priorstream::learn priorstream::gibbs)
