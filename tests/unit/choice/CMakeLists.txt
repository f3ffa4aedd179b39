priorstream_test(choice test_support priorstream::learn priorstream::meta)
