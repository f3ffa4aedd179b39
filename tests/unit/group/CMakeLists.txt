priorstream_test(group priorstream::learn priorstream::gibbs)
