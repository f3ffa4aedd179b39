priorstream_test(store test_support)
