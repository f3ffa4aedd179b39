priorstream_test(conformance test_support Eigen3::Eigen)
