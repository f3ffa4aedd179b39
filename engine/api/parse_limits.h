#ifndef PRIORSTREAM_API_PARSE_LIMITS_H_
#define PRIORSTREAM_API_PARSE_LIMITS_H_

#include <cstddef>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "priorstream/limits.h"

// What parsing a request may cost, in either encoding. An empty list entry takes two bytes
// to send and over a hundred to hold, so the frame limit alone does not bound that. Of the
// requests within limits.h, only those with many shared values pass these, and a `Recommend` with
// three lists near their limits.
namespace priorstream {

// In all the lists of a request, which has at most two `Rows`: of messages, of strings
// and of integers, each.
inline constexpr std::size_t kListEntries = std::size_t{2} * limits::kRows;
// In one `NamedFeatures`.
inline constexpr std::size_t kMapEntries = std::size_t{1} << 16;
// Fields of a frame that this release does not know.
inline constexpr std::size_t kUnknownFields = std::size_t{1} << 16;
// JSON's lists within lists, in one field.
inline constexpr std::size_t kListDepth = 8;

// About what each takes once it is parsed, beside its text.
inline constexpr std::size_t kHeldMessageBytes = 256;
inline constexpr std::size_t kHeldStringBytes = 64;
inline constexpr std::size_t kHeldNumberBytes = 16;

inline absl::Status TooManyEntries(const char* kind) {
  return absl::InvalidArgumentError(absl::StrCat(
      "the request has more than ", kListEntries, " ", kind, " in its lists; send at most ",
      limits::kRows, " rows at a time, and fewer if each has several"));
}

inline absl::Status TooManyKeys(const std::string& map) {
  return absl::InvalidArgumentError(absl::StrCat(map, " has more than ", kMapEntries,
                                                 " entries, and the limit is ", limits::kFeatures,
                                                 " features"));
}

}  // namespace priorstream

#endif  // PRIORSTREAM_API_PARSE_LIMITS_H_
