#include "replay/table/lines.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "replay/table/options.h"

namespace priorstream::replay {

absl::StatusOr<bool> LineReader::Next() {
  std::size_t stop = FindLineEnd();
  // A CR at the end of the buffer may be half of a CRLF.
  while (stop + 1 >= end_ && !exhausted_) {
    RETURN_IF_ERROR(Fill());
    stop = FindLineEnd();
  }
  if (begin_ == end_) return false;
  const bool crlf = stop + 1 < end_ && buffer_[stop] == '\r' && buffer_[stop + 1] == '\n';
  const std::size_t next = std::min(end_, stop + (crlf ? 2 : 1));
  line_ = {buffer_.data() + begin_, stop - begin_};
  whole_line_ = {buffer_.data() + begin_, next - begin_};
  begin_ = next;
  ++number_;
  return true;
}

absl::StatusOr<bool> LineReader::ReadAhead() {
  if (exhausted_) return false;
  begin_ = line_.data() - buffer_.data();
  --number_;
  RETURN_IF_ERROR(Fill());
  return Next();
}

absl::StatusOr<std::string> LineReader::Sample(std::size_t bytes) {
  while ((end_ - begin_ < bytes || FindLineEnd() == end_) && !exhausted_) RETURN_IF_ERROR(Fill());
  std::string sample = buffer_.substr(begin_, end_ - begin_);
  if (!exhausted_) sample.resize(sample.find_last_of("\r\n") + 1);
  return sample;
}

inline std::size_t LineReader::FindLineEnd() {
  const std::string_view held(buffer_.data(), end_);
  if (next_cr_ <= begin_) next_cr_ = std::min(held.find('\r', begin_), end_);
  if (next_lf_ <= begin_) next_lf_ = std::min(held.find('\n', begin_), end_);
  return std::min(next_cr_, next_lf_);
}

absl::Status LineReader::Fill() {
  constexpr std::size_t kChunkBytes = std::size_t{128} << 10;
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::size_t held = end_ - begin_;
  if (held > kMostRowBytes) {
    return absl::InvalidArgumentError(absl::StrCat("row ", number_ + 1,
                                                   " is longer than the limit of ",
                                                   kMostRowBytes >> 20, " MiB; is this a table?"));
  }
  const bool first = buffer_.empty();
  std::memmove(buffer_.data(), buffer_.data() + begin_, held);
  const std::size_t wanted = std::max(kChunkBytes, held);  // Doubles, for a long line.
  if (buffer_.size() < held + wanted + kPadding) buffer_.resize(held + wanted + kPadding);
  in_.read(buffer_.data() + held, static_cast<std::streamsize>(wanted));
  if (in_.bad()) return absl::UnavailableError("the file cannot be read");
  exhausted_ = in_.eof();
  begin_ = first && buffer_.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  end_ = held + in_.gcount();
  next_cr_ = next_lf_ = 0;
  return absl::OkStatus();
}

}  // namespace priorstream::replay
