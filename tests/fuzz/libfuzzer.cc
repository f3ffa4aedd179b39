// libFuzzer's entry points. A corpus directory on the command line gets the seeds and the
// kept findings.

#include <cstdint>
#include <filesystem>
#include <fstream>

#include "fuzz/findings.h"
#include "fuzz/fuzzer.h"

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  if (!std::filesystem::is_directory(corpus)) return 0;
  int count = 0;
  for (const std::string& seed : priorstream::fuzz::Seeds()) {
    std::ofstream(corpus / ("seed-" + std::to_string(++count)), std::ios::binary) << seed;
  }
  for (const auto& [path, input] : priorstream::fuzz::Findings()) {
    std::ofstream(corpus / ("found-" + path.filename().string()), std::ios::binary) << input;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  priorstream::fuzz::TryInput({reinterpret_cast<const char*>(data), size});
  return 0;
}
