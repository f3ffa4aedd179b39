// The frame decoder, on bytes as they might come from a socket.

#include "api/frame.h"
#include "fuzz/fuzzer.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/stubs/logging.h"
#include "priorstream/limits.h"
#include "support/workload.h"

namespace priorstream::fuzz {
namespace {

struct Decoded {
  std::vector<std::string> frames;
  bool refused = false;
  bool operator==(const Decoded&) const = default;
};

// As a connection does, when `piece` bytes arrive at a time.
Decoded Decode(std::string_view input, std::size_t piece) {
  Decoded decoded;
  std::string buffer;
  for (std::size_t at = 0; at < input.size() && !decoded.refused; at += piece) {
    buffer += input.substr(at, piece);
    std::string_view unread = buffer;
    auto frame = TakeFrame(unread);
    for (; frame.ok() && frame->has_value(); frame = TakeFrame(unread)) {
      decoded.frames.emplace_back(frame->value_or(""));
    }
    decoded.refused = !frame.ok();
    buffer.erase(0, buffer.size() - unread.size());
  }
  return decoded;
}

void CompareWithProtobuf(std::string_view input, const Decoded& decoded) {
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const std::uint8_t*>(input.data()),
                                            static_cast<int>(input.size()));
  std::string message;
  const auto next = [&] {
    std::uint64_t size = 0;
    return in.ReadVarint64(&size) && size <= limits::kFrameBytes &&
           in.ReadString(&message, static_cast<int>(size));
  };
  for (const std::string& frame : decoded.frames) {
    Require(next() && message == frame, "protobuf reads the same frames");
  }
  Require(decoded.refused || !next(), "no whole frame is left waiting");
}

}  // namespace

void TryInput(std::string_view input) {
  const google::protobuf::LogSilencer silence;
  const Decoded whole = Decode(input, input.size());
  Require(Decode(input, 1 + input.size() % 7) == whole, "how bytes arrive changes nothing");
  CompareWithProtobuf(input, whole);
  for (const std::string& frame : whole.frames) {
    v1::Request request;
    if (!request.ParseFromString(frame)) continue;
    std::string again;
    Require(AppendFrame(request, again).ok(), "a request that was read can be written");
    Require(Decode(again, again.size()).frames == std::vector{request.SerializeAsString()},
            "a frame that was written is read back");
  }
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds = {"\xff\xff\xff\xff\x0f", "\x80\x80\x80\x80\x80\x01"};
  for (const test::Workload& workload : test::AllWorkloads()) {
    std::string& frames = seeds.emplace_back();
    for (const v1::Request& request : workload.Range(0, 3))
      AppendFrame(request, frames).IgnoreError();
    Require(Decode(frames, frames.size()).frames.size() == 3, "good frames are read");
  }
  return seeds;
}

}  // namespace priorstream::fuzz
