#include "replay/table/cells.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "api/messages.h"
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

// With plain signs, and a space for each separator that can only be between thousands.
std::string InAscii(std::string_view cell) {
  std::string ascii(Trim(cell));
  if (!IsAscii(ascii)) {
    // Unicode's own compatibility forms would also turn 10² into 102.
    absl::StrReplaceAll({{"０", "0"},
                         {"１", "1"},
                         {"２", "2"},
                         {"３", "3"},
                         {"４", "4"},
                         {"５", "5"},
                         {"６", "6"},
                         {"７", "7"},
                         {"８", "8"},
                         {"９", "9"},
                         {"．", "."},
                         {"，", ","},
                         {"－", "-"},
                         {"＋", "+"}},
                        &ascii);
    absl::StrReplaceAll({{"\u2212", "-"}, {"\u2013", "-"}, {"\u2019", "'"}}, &ascii);
    ascii = Trim(absl::StrReplaceAll(ascii, {{"\u00a0", " "}, {"\u2009", " "}, {"\u202f", " "}}));
  }
  std::replace(ascii.begin(), ascii.end(), '\'', ' ');
  if (ascii.starts_with('+') && !ascii.starts_with("+-")) ascii.erase(0, 1);
  return ascii;
}

// Whether the digits are in groups of three, or in India's twos before the last three.
bool IsGrouped(std::string_view whole, char separator) {
  if (whole.starts_with('-')) whole.remove_prefix(1);
  const std::size_t first = whole.find(separator);
  if (first < 1 || first > 3 || whole.front() == '0') return false;
  const auto has_groups = [&](std::size_t digits) {
    for (std::size_t at = 0; at < whole.size(); ++at) {
      const std::size_t after = whole.size() - 1 - at;
      const bool between = after >= 3 && (after - 3) % (digits + 1) == 0;
      if (between ? whole[at] != separator : !absl::ascii_isdigit(whole[at])) return false;
    }
    return true;
  };
  return has_groups(3) || (separator == ',' && has_groups(2));
}

// The value of `InAscii` text if `mark` is the decimal mark.
std::optional<double> ReadWithMark(std::string text, char mark) {
  const char other = mark == '.' ? ',' : '.';
  const std::size_t whole = std::min(text.find(mark), text.size());
  for (const char separator : {other, ' '}) {
    const std::size_t last = text.rfind(separator);
    if (last == std::string::npos) continue;
    if (last > whole || !IsGrouped({text.data(), whole}, separator)) return std::nullopt;
  }
  std::erase_if(text, [&](char c) { return c == other || c == ' '; });
  std::replace(text.begin(), text.end(), ',', '.');
  double value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = fast_float::from_chars(text.data(), end, value);
  if (error == std::errc::invalid_argument || stop != end) return std::nullopt;
  return value;
}

// A cell's values under each decimal mark.
struct Readings {
  explicit Readings(std::string_view cell)
      : text(InAscii(cell)), point(ReadWithMark(text, '.')), comma(ReadWithMark(text, ',')) {}

  bool any() const { return point || comma; }
  bool Has(char c) const { return text.find(c) != std::string::npos; }
  NumberStyle Shown() const {
    if (point.has_value() == comma.has_value()) return {};
    return point ? NumberStyle{'.', Has(',')} : NumberStyle{',', Has('.')};
  }

  std::string text;
  std::optional<double> point;
  std::optional<double> comma;
};

absl::Status WrongMark(const Readings& readings, char table_mark) {
  const char shown = readings.Shown().mark;
  const char mark = shown != 0 ? shown : readings.Has('.') ? '.' : ',';
  const std::string name = mark == '.' ? "point" : "comma";
  return absl::OutOfRangeError(absl::StrCat(
      table_mark == 0 ? "is ambiguous" : "does not have this table's decimal mark", ": if the ",
      name, " is the decimal mark, pass --decimal '", std::string(1, mark), "'",
      shown != 0    ? ", and write all numbers so"
      : mark == '.' ? "; if it separates thousands, pass --decimal ','"
                    : "; if it separates thousands, pass --decimal '.'"));
}

absl::Status NotANumber(std::string_view cell) {
  std::string bare;
  std::copy_if(cell.begin(), cell.end(), std::back_inserter(bare), [](char c) {
    return absl::ascii_isascii(c) && c != '.' && c != ',' && c != ' ' && c != '\'';
  });
  const bool grouped = cell.size() > 4 && absl::ascii_isdigit(cell.back()) &&
                       Readings(bare).any() &&
                       (absl::ascii_isdigit(cell.front()) || cell.front() == '-');
  return grouped
             ? absl::OutOfRangeError("is not a number; its separators are not between thousands")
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

bool LooksNumeric(std::string_view cell) { return Readings(cell).any() || ReadBoolean(cell); }

bool IsYesOrNo(std::string_view cell) { return IsWord(cell, "yes") || IsWord(cell, "no"); }

bool IsDressedNumber(std::string_view cell) {
  const std::size_t first = cell.find_first_of("0123456789");
  if (first == std::string_view::npos || (first > 0 && absl::ascii_isalpha(cell[first - 1])))
    return false;
  return Readings(cell.substr(first, cell.find_last_of("0123456789") + 1 - first)).any();
}

bool IsDotted(std::string_view cell) {
  const auto dots = std::ranges::count(cell, '.');
  if (dots < 2 || cell.find_first_not_of("0123456789.") != std::string_view::npos ||
      cell.starts_with('.') || cell.ends_with('.') || cell.find("..") != std::string_view::npos)
    return false;
  const std::size_t first = cell.find('.');
  const std::size_t last = cell.size() - 1 - cell.rfind('.');
  const bool has_year = (first == 4 && last <= 2) || (last == 4 && first <= 2) ||
                        (first == 2 && last == 2 && cell.size() == 8);
  return dots > 2 || !has_year || cell.size() - first - last > 4;
}

NumberStyle ShownStyle(std::string_view cell) {
  return cell.find_first_of(".,") == std::string_view::npos ? NumberStyle()
                                                            : Readings(cell).Shown();
}

[[gnu::flatten]] bool NumberReader::ReadLong(std::string_view cell, double& value) const {
  if (cell.empty() || (style_.mark == 0 && cell.find('.') != std::string_view::npos)) return false;
  const auto negative = static_cast<std::size_t>(cell.front() == '-');
  cell.remove_prefix(negative);
  if (cell.empty() || !absl::ascii_isdigit(cell.front())) return false;
  const char* end = cell.data() + cell.size();
  double size = 0;
  const fast_float::parse_options format(fast_float::general, style_.mark == ',' ? ',' : '.');
  const auto [stop, error] = fast_float::from_chars_advanced(cell.data(), end, size, format);
  value = kSigns[negative] * size;
  return error == std::errc() && stop == end && size <= limits::kMagnitude;
}

absl::StatusOr<double> NumberReader::Read(std::string_view cell) {
  cell = Trim(cell);
  if (const std::optional<double> truth = ReadBoolean(cell)) return *truth;
  if (IsYesOrNo(cell)) return IsWord(cell, "yes") ? 1.0 : 0.0;
  const Readings readings(cell);
  if (!readings.any()) return NotANumber(cell);
  const NumberStyle shown = readings.Shown();
  const bool two_ways = shown.mark == 0 && (readings.Has('.') || readings.Has(','));
  if (style_.mark == 0) {
    style_.mark = two_ways && point_is_likely_ && readings.Has('.') ? '.' : shown.mark;
  }
  if (learns_grouping_ && shown.mark == style_.mark && shown.grouped) style_.grouped = true;
  const std::optional<double> value = style_.mark == ',' ? readings.comma : readings.point;
  const bool settled = style_.mark != 0 && (style_.grouped || readings.Has(style_.mark));
  if (!value || (two_ways && !settled)) return WrongMark(readings, style_.mark);
  if (!(std::abs(*value) <= limits::kMagnitude)) {
    return absl::OutOfRangeError(
        absl::StrCat("is out of range: a number must be finite and within ",
                     Number(limits::kMagnitude), " of 0; mend or rescale it"));
  }
  return *value;
}

}  // namespace priorstream::replay
