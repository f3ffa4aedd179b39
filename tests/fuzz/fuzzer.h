#ifndef PRIORSTREAM_TESTS_FUZZ_FUZZER_H_
#define PRIORSTREAM_TESTS_FUZZ_FUZZER_H_

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

// What each fuzz target defines.
namespace priorstream::fuzz {

// Aborts if the input shows a fault.
void TryInput(std::string_view input);

// Inputs to start from.
std::vector<std::string> Seeds();

inline void Require(bool holds, const std::string& promise) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", promise.c_str());
  std::abort();
}

}  // namespace priorstream::fuzz

#endif  // PRIORSTREAM_TESTS_FUZZ_FUZZER_H_
