#include "replay/table/cells.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "fast_float/fast_float.h"
#include "priorstream/limits.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

bool IsWord(std::string_view cell, absl::string_view word) {
  return absl::EqualsIgnoreCase({cell.data(), cell.size()}, word);
}

std::optional<double> ReadBoolean(std::string_view cell) {
  if (IsWord(cell, "true")) return 1;
  if (IsWord(cell, "false")) return 0;
  return std::nullopt;
}

// Under either decimal mark.
std::optional<double> ReadDigits(std::string_view cell) {
  constexpr std::string_view kMinusSign = "\u2212";
  std::string text(cell);
  if (text.starts_with(kMinusSign)) text.replace(0, kMinusSign.size(), "-");
  if (text.starts_with('+') && !text.starts_with("+-")) text.erase(0, 1);
  std::replace(text.begin(), text.end(), ',', '.');
  double value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = fast_float::from_chars(text.data(), end, value);
  if (error == std::errc::invalid_argument || stop != end) return std::nullopt;
  return value;
}

// One to three digits that do not start with 0, the mark, and three digits.
bool CouldBeThousands(std::string_view cell, char mark) {
  cell.remove_prefix(std::min(cell.find_first_of("0123456789.,"), cell.size()));
  const std::size_t at = cell.find(mark);
  return at >= 1 && at <= 3 && cell.size() == at + 4 && cell.front() != '0' &&
         std::all_of(cell.end() - 3, cell.end(), absl::ascii_isdigit);
}

absl::Status NotANumber(std::string_view cell) {
  std::string bare;
  std::copy_if(cell.begin(), cell.end(), std::back_inserter(bare), [](char c) {
    return absl::ascii_isascii(c) && c != '.' && c != ',' && c != ' ' && c != '\'';
  });
  const bool grouped = cell.size() > 4 && absl::ascii_isdigit(cell.back()) && ReadDigits(bare) &&
                       (absl::ascii_isdigit(cell.front()) || cell.front() == '-');
  return grouped ? absl::OutOfRangeError(
                       "is not a number; save the file without separators between thousands")
                 : absl::InvalidArgumentError("is not a number");
}

}  // namespace

bool IsMissingText(std::string_view cell) {
  return cell.empty() || cell == "NA" || cell == "N/A" || cell == "#N/A" || cell == "<NA>" ||
         cell == "\\N";
}

bool IsMissingNumber(std::string_view cell) {
  cell = Trim(cell);
  return IsMissingText(cell) || IsWord(cell, "na") || IsWord(cell, "n/a") || IsWord(cell, "nan") ||
         IsWord(cell, "null") || IsWord(cell, "none");
}

bool LooksNumeric(std::string_view cell) { return ReadDigits(cell) || ReadBoolean(cell); }

bool IsDressedNumber(std::string_view cell) {
  const std::size_t first = cell.find_first_of("0123456789");
  if (first == std::string_view::npos || (first > 0 && absl::ascii_isalpha(cell[first - 1])))
    return false;
  return ReadDigits(cell.substr(first, cell.find_last_of("0123456789") + 1 - first)).has_value();
}

bool ShowsDecimalMark(std::string_view cell, char mark) {
  return cell.find(mark) != std::string_view::npos && ReadDigits(cell) &&
         !CouldBeThousands(cell, mark);
}

// Most of the time of reading a table is spent here. A sign is as good as random,
// so it is taken off and put back without a branch.
[[gnu::flatten]] bool NumberReader::ReadPlain(std::string_view cell, double& value) const {
  static constexpr std::array kSigns = {1.0, -1.0};
  if (cell.empty() || (mark_ != '.' && cell.find('.') != std::string_view::npos)) return false;
  const auto negative = static_cast<std::size_t>(cell.front() == '-');
  cell.remove_prefix(negative);
  if (cell.empty() || !absl::ascii_isdigit(cell.front())) return false;
  const char* end = cell.data() + cell.size();
  double size = 0;
  const auto [stop, error] = fast_float::from_chars(cell.data(), end, size);
  value = kSigns[negative] * size;
  return error == std::errc() && stop == end && size <= limits::kMagnitude;
}

absl::StatusOr<double> NumberReader::Read(std::string_view cell) {
  cell = Trim(cell);
  if (const std::optional<double> truth = ReadBoolean(cell)) return *truth;
  const std::optional<double> value = ReadDigits(cell);
  if (!value) return NotANumber(cell);
  if (!(std::abs(*value) <= limits::kMagnitude)) {
    return absl::OutOfRangeError(
        absl::StrCat("is out of range: a number must be finite and within ",
                     Number(limits::kMagnitude), " of 0; mend or rescale it"));
  }
  if (const std::size_t at = cell.find_first_of(".,"); at != std::string_view::npos) {
    RETURN_IF_ERROR(CheckMark(cell, cell[at]));
  }
  return *value;
}

absl::Status NumberReader::CheckMark(std::string_view cell, char mark) {
  if (mark_ == 0 && ((mark == '.' && point_is_likely_) || !CouldBeThousands(cell, mark))) {
    mark_ = mark;
  }
  if (mark == mark_) return absl::OkStatus();
  const std::string name = mark == '.' ? "point" : "comma";
  return absl::OutOfRangeError(
      absl::StrCat(mark_ == 0 ? "is ambiguous" : "does not have this table's decimal mark",
                   ": if the ", name, " is the decimal mark, pass --decimal '",
                   std::string(1, mark), "'; if it separates thousands, save the file without it"));
}

absl::StatusOr<std::int64_t> ReadIsoTime(std::string_view cell) {
  static constexpr std::array kFormats = {
      "%E4Y-%m-%dT%H:%M:%E*S%Ez",  "%E4Y-%m-%dT%H:%M:%E*S", "%E4Y-%m-%d",
      "%E4Y-%m-%dT%H:%M%Ez",       "%E4Y-%m-%dT%H:%M",      "%E4Y-%m-%dT%H:%M:%E*S %Ez",
      "%E4Y-%m-%dT%H:%M:%E*S UTC", "%E4Y%m%dT%H%M%E*S%Ez",  "%E4Y%m%dT%H%M%E*S"};
  constexpr std::size_t kDateBytes = 10;
  std::string text(Trim(cell));
  if (text.size() > kDateBytes && text[kDateBytes] == ' ') text[kDateBytes] = 'T';
  std::replace(text.begin(), text.end(), ',', '.');
  // Abseil would take "infinite-future" too.
  if (!text.empty() && absl::ascii_isdigit(text.front())) {
    for (const char* format : kFormats) {
      absl::Time time;
      if (absl::ParseTime(format, text, &time, nullptr)) return absl::ToUnixMicros(time);
    }
  }
  return absl::InvalidArgumentError(
      "is not a time; write Unix seconds, or ISO 8601 such as 2024-03-14T09:30:00Z");
}

absl::StatusOr<std::int64_t> ReadUnixTime(double count, std::int64_t microseconds_per_unit) {
  constexpr double kLatestSeconds = 1e11;  // The year 5138, but only 1973 in milliseconds.
  const std::int64_t unit = microseconds_per_unit == 0 ? 1'000'000 : microseconds_per_unit;
  if (std::abs(count) * static_cast<double>(unit) >= kLatestSeconds * 1e6) {
    return absl::InvalidArgumentError(
        "is too far from 1970; for milliseconds or microseconds pass --time-unit ms or us");
  }
  const double whole = std::floor(count);
  return static_cast<std::int64_t>(whole) * unit +
         std::llround((count - whole) * static_cast<double>(unit));
}

}  // namespace priorstream::replay
