priorstream_test(replay priorstream::replay)
