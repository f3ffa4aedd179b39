#ifndef PRIORSTREAM_REPLAY_RECORDING_H_
#define PRIORSTREAM_REPLAY_RECORDING_H_

#include <cstdint>
#include <istream>
#include <ostream>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "priorstream/v1/service.pb.h"

// A recording is a file of requests, in checksummed blocks and with an end mark.
// docs/files.md has the layout.
namespace priorstream::replay {

// Whether the stream begins as a recording does, and as no UTF-8 text can.
bool LooksLikeRecording(std::istream& in);

// Failures to write show in the stream's state.
class RecordingWriter {
 public:
  explicit RecordingWriter(std::ostream& out);

  absl::Status Append(const v1::Request& request);
  // Hands everything appended so far to the operating system.
  void Flush();
  // Writes the end mark, without which a reader refuses the recording.
  void Finish();

 private:
  void WriteBlock();

  std::ostream& out_;
  std::string block_;
  std::uint64_t offset_;
};

// No request of a damaged block is ever returned. Memory is bounded by one block.
class RecordingReader {
 public:
  explicit RecordingReader(std::istream& in) : in_(in) {}

  // Overwrites `request`, reusing its memory. False at the end mark. Damage and a
  // missing end mark are `DataLoss`. After an error, do not call it again.
  absl::StatusOr<bool> Next(v1::Request& request);

  // The bytes of the request that `Next` last returned, until it is called again.
  std::string_view last_frame() const { return frame_; }

 private:
  absl::Status ReadHeader();
  absl::Status ReadBlock();
  absl::Status ReadExactly(char* data, std::size_t size);
  absl::Status Damaged(std::string_view what) const;

  std::istream& in_;
  std::string block_;
  std::string_view unread_;
  std::string_view frame_;
  std::uint64_t offset_ = 0;
  std::uint64_t requests_ = 0;
  bool ended_ = false;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_RECORDING_H_
