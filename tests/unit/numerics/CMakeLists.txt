priorstream_test(numerics priorstream::meta)
