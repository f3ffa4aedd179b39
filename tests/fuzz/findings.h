#ifndef PRIORSTREAM_TESTS_FUZZ_FINDINGS_H_
#define PRIORSTREAM_TESTS_FUZZ_FINDINGS_H_

#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <string>

namespace priorstream::fuzz {

// The inputs that once showed a fault in this target, by their files in tests/fuzz/found/NAME.
inline std::map<std::filesystem::path, std::string> Findings() {
  std::map<std::filesystem::path, std::string> findings;
  if (!std::filesystem::exists(PRIORSTREAM_FINDINGS)) return findings;
  for (const auto& entry : std::filesystem::directory_iterator(PRIORSTREAM_FINDINGS)) {
    std::ifstream file;
    file.exceptions(std::ios::failbit);
    file.open(entry.path(), std::ios::binary);
    findings[entry.path()].assign(std::istreambuf_iterator<char>(file), {});
  }
  return findings;
}

}  // namespace priorstream::fuzz

#endif  // PRIORSTREAM_TESTS_FUZZ_FINDINGS_H_
