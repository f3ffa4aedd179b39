# A program of its own, because it replaces operator new.
priorstream_test(memory test_support priorstream::learn)
