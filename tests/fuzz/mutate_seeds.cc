// Runs a fuzz target without libFuzzer, on its kept findings and on the same mutations of its
// seeds each time. Usage: NAME_fuzzer [ROUNDS]

#include <algorithm>
#include <random>

#include "fuzz/findings.h"
#include "fuzz/fuzzer.h"

int main(int argc, char** argv) {
  for (const auto& [path, input] : priorstream::fuzz::Findings()) {
    std::fprintf(stderr, "trying %s\n", path.c_str());
    priorstream::fuzz::TryInput(input);
  }
  const std::vector<std::string> seeds = priorstream::fuzz::Seeds();
  const std::size_t rounds = argc > 1 ? std::stoul(argv[1]) : 400;
  std::mt19937_64 random(1);
  for (std::size_t round = 0; round < std::max(rounds, seeds.size()); ++round) {
    std::string input = seeds[round % seeds.size()];
    for (std::size_t edits = round < seeds.size() ? 0 : 1 + random() % 8; edits > 0; --edits) {
      const std::size_t place = random() % (input.size() + 1);
      const std::size_t removed = random() % 2;
      const std::size_t added = random() % 2;
      input.replace(place, removed, added, static_cast<char>(random()));
    }
    priorstream::fuzz::TryInput(input);
  }
  return 0;
}
