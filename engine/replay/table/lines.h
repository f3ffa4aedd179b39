#ifndef PRIORSTREAM_REPLAY_TABLE_LINES_H_
#define PRIORSTREAM_REPLAY_TABLE_LINES_H_

#include <cstdint>
#include <istream>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace priorstream::replay {

// The lines of a stream, ended by LF, CRLF or CR, after any byte-order mark.
// Views last until the next call.
class LineReader {
 public:
  // This many bytes may be read past the end of a line.
  static constexpr std::size_t kPadding = 64;

  explicit LineReader(std::istream& in) : in_(in) {}

  // False at the end of the stream.
  absl::StatusOr<bool> Next();
  std::string_view line() const { return line_; }
  // The line with what ended it.
  std::string_view whole_line() const { return whole_line_; }
  // From 1.
  std::uint64_t number() const { return number_; }

  // The line and what is buffered after it, which may end inside a later line.
  std::string_view ahead() const { return {line_.data(), buffer_.data() + end_}; }
  // Makes that longer. False at the end of the stream.
  absl::StatusOr<bool> ReadAhead();

  // A copy of the next lines, which stay unread: as many as are buffered, after
  // reading on to `bytes`.
  absl::StatusOr<std::string> Sample(std::size_t bytes = std::size_t{64} << 10);
  // Whether all that is left of the stream is buffered.
  bool exhausted() const { return exhausted_; }

 private:
  absl::Status Fill();
  std::size_t FindLineEnd();

  std::istream& in_;
  std::string buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  // The next of each, or `end_`: most files have only one kind.
  std::size_t next_cr_ = 0;
  std::size_t next_lf_ = 0;
  bool exhausted_ = false;
  std::string_view line_;
  std::string_view whole_line_;
  std::uint64_t number_ = 0;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_LINES_H_
