// The recording reader. Checksums would keep a fuzzer out, so the input is tried
// both as a whole file and as the contents of a well-formed block.

#include <xxhash.h>

#include <sstream>

#include "api/frame.h"
#include "fuzz/fuzzer.h"
#include "google/protobuf/stubs/logging.h"
#include "replay/recording.h"
#include "support/workload.h"

namespace priorstream::fuzz {
namespace {

struct Recorded {
  std::vector<std::string> requests;
  bool complete = false;
};

Recorded ReadRecording(const std::string& file) {
  std::istringstream in(file);
  replay::RecordingReader reader(in);
  Recorded recorded;
  v1::Request request;
  absl::StatusOr<bool> more = reader.Next(request);
  for (; more.ok() && *more; more = reader.Next(request)) {
    v1::Request fresh;
    recorded.requests.push_back(test::Bytes(request));
    Require(fresh.ParseFromString(std::string(reader.last_frame())) &&
                test::Bytes(fresh) == recorded.requests.back(),
            "reusing a request's memory changes nothing");
  }
  recorded.complete = more.ok();
  return recorded;
}

template <class Number>
std::string_view BytesOf(const Number& number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

void AppendBlock(std::string_view block, std::string& file) {
  const std::uint64_t offset = file.size();
  const auto size = static_cast<std::uint32_t>(block.size());
  file += BytesOf(size);
  file += BytesOf(static_cast<std::uint32_t>(XXH3_64bits_withSeed(&size, sizeof(size), offset)));
  file += BytesOf(XXH3_64bits_withSeed(block.data(), block.size(), offset));
  file += block;
}

std::string RecordingOf(std::string_view block) {
  std::ostringstream header;
  const replay::RecordingWriter writer(header);
  std::string file = header.str();
  AppendBlock(block, file);
  AppendBlock("", file);
  return file;
}

}  // namespace

void TryInput(std::string_view input) {
  const google::protobuf::LogSilencer silence;
  ReadRecording(std::string(input));
  if (input.empty()) return;

  std::string file = RecordingOf(input);
  const Recorded good = ReadRecording(file);
  const std::size_t place = XXH3_64bits(input.data(), input.size()) % file.size();
  const std::string cut = file.substr(0, place);
  file[place] ^= static_cast<char>(1 << place % 8);
  for (const std::string& damaged : {cut, file}) {
    const Recorded bad = ReadRecording(damaged);
    Require(!bad.complete, "damage is noticed");
    Require(bad.requests.empty() || bad.requests == good.requests, "a damaged block gives nothing");
  }
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (const test::Workload& workload : test::AllWorkloads()) {
    std::string& frames = seeds.emplace_back();
    for (const v1::Request& request : workload.Range(0, 4))
      AppendFrame(request, frames).IgnoreError();
  }
  seeds.push_back(RecordingOf(seeds.front()));
  const Recorded recorded = ReadRecording(seeds.back());
  Require(recorded.complete && recorded.requests.size() == 4, "the fuzzer knows the format");
  return seeds;
}

}  // namespace priorstream::fuzz
