#include "replay/table/times.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/civil_time.h"
#include "absl/time/time.h"
#include "api/status_macros.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

constexpr std::array<std::string_view, 12> kMonthNames = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
// In the order of absl::Weekday.
constexpr std::array<std::string_view, 7> kWeekdayNames = {
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};
// Hours from UTC, by RFC 2822. Outside its form, CST may as well be in China.
constexpr std::array<std::pair<std::string_view, int>, 8> kMailZones = {{{"est", -5},
                                                                         {"edt", -4},
                                                                         {"cst", -6},
                                                                         {"cdt", -5},
                                                                         {"mst", -7},
                                                                         {"mdt", -6},
                                                                         {"pst", -8},
                                                                         {"pdt", -7}}};

// A date and time as they are written, before any check.
struct WrittenTime {
  int year = -1;
  int month = 0;
  int day = 1;
  // Then `day` is the first number and `month` the second, whatever they mean.
  bool unordered = false;
  bool short_year = false;
  bool has_day = true;
  bool has_clock = false;
  int weekday = -1;
  int hour = 0;
  int minute = 0;
  int second = 0;
  int microsecond = 0;
  int seconds_from_utc = 0;
  bool unknown_zone = false;
};

// Cuts a date into its fields. strptime would need a format for each mix of date,
// time and zone, takes "24" for the year 24, and passes over a zone's name.
class TimeScanner {
 public:
  explicit TimeScanner(std::string_view cell) : text_(Trim(cell)) {
    if (std::all_of(text_.begin(), text_.end(), absl::ascii_isascii)) {
      absl::AsciiStrToLower(&text_);
    } else {
      text_ = Fold(text_);  // Also turns the narrow space before "PM" into a plain one.
    }
    rest_ = text_;
    if (rest_.starts_with('[') && rest_.ends_with(']')) rest_ = rest_.substr(1, rest_.size() - 2);
  }

  std::optional<WrittenTime> Scan() {
    time_.weekday = TakeName(kWeekdayNames);
    if (time_.weekday >= 0) Skip(", ");
    if (!TakeDate()) return std::nullopt;
    if (compact_clock_ || (TakeClockSeparator() && Digits() > 0)) {
      if (!TakeClock()) return std::nullopt;
      time_.has_clock = true;
      // C's asctime has the year last, and some put it before the zone.
      TakeLateYear();
      if (!TakeZone()) return std::nullopt;
      TakeLateYear();
    } else {
      Skip(" ");
      TakeAny({"utc", "gmt", "z"});
    }
    if (!rest_.empty() || time_.year < 0) return std::nullopt;
    return time_;
  }

 private:
  bool TakeDate() {
    if (const int month = TakeName(kMonthNames); month >= 0) {
      time_.month = month + 1;
      Skip(" -/");
      time_.has_day = Digits() != 4;
      if (!time_.has_day) return TakeYear();
      if (!TakeDay()) return false;
      const std::string_view after_day = rest_;
      Skip(", -/");
      if (!rest_.substr(Digits()).starts_with(':') || Digits() == 4) return TakeYear();
      rest_ = after_day;
      return true;
    }
    if (Digits() == 4) return TakeYearFirst();
    if (Digits() == 8 || Digits() == 14) return TakeCompactDate();
    if (!TakeDay()) return false;
    const std::string_view separator = Skip(" -/.");
    if (separator == " ") Take("of ");
    if (const int month = TakeName(kMonthNames); month >= 0) {
      time_.month = month + 1;
      mail_form_ = separator == " ";
      Skip(", -/");
      return TakeYear();
    }
    time_.unordered = true;
    return !separator.empty() && TakeSmall(time_.month) && Skip(" -/.") == separator && TakeYear();
  }

  bool TakeYearFirst() {
    TakeYear();
    if (TakeAny({"年", "년"})) {
      Skip(" ");
      if (!TakeSmall(time_.month) || !TakeAny({"月", "월"})) return false;
      Skip(" ");
      return TakeSmall(time_.day) && TakeAny({"日", "일"});
    }
    const std::string_view separator = Skip(" -/._");
    time_.month = TakeName(kMonthNames) + 1;
    if (time_.month == 0 && !TakeSmall(time_.month)) return false;
    time_.has_day = !rest_.empty() || separator != "-";  // Or a month, as in ISO 8601.
    if (!time_.has_day) return true;
    if (Skip(" -/._") != separator || !TakeDay()) return false;
    if (separator.starts_with('.')) Take(".");
    return true;
  }

  bool TakeCompactDate() {
    time_.year = TakeDigits(4);
    time_.month = TakeDigits(2);
    time_.day = TakeDigits(2);
    compact_clock_ = Digits() > 0;
    return true;
  }

  bool TakeDay() {
    if (!TakeSmall(time_.day)) return false;
    TakeAny({"st", "nd", "rd", "th"});
    return true;
  }

  bool TakeYear() {
    const std::size_t digits = Digits();
    if (digits != 2 && digits != 4) return false;
    time_.short_year = digits == 2;
    time_.year = TakeDigits(digits);
    return true;
  }

  void TakeLateYear() {
    if (time_.year >= 0) return;
    Skip(" ");
    if (Digits() == 4) TakeYear();
  }

  // Changes nothing unless a digit follows.
  bool TakeClockSeparator() {
    const std::string_view before = rest_;
    Skip(", ");
    if (rest_.size() < before.size() ? TakeAny({"at ", "- ", "t"}) : TakeAny({"t", ":", "_"})) {
      Skip(" ");
    }
    if (Digits() == 0) rest_ = before;
    return rest_.size() < before.size();
  }

  bool TakeClock() {
    bool has_minute = true;
    bool has_second = false;
    if (Digits() == 4 || Digits() == 6) {
      time_.hour = TakeDigits(2);
      time_.minute = TakeDigits(2);
      has_second = TakeSmall(time_.second);
    } else {
      if (!TakeSmall(time_.hour)) return false;
      has_minute = Take(":");
      if (has_minute && !TakeSmall(time_.minute)) return false;
      has_second = has_minute && Take(":");
      if (has_second && !TakeSmall(time_.second)) return false;
    }
    if (has_second && TakeAny({".", ","}) && !TakeFraction()) return false;
    Skip(" ");
    if (TakeAny({"pm", "p.m."})) {
      if (time_.hour == 0) return false;
      if (time_.hour < 12) time_.hour += 12;
      return true;
    }
    if (!TakeAny({"am", "a.m."})) return has_minute;
    if (time_.hour == 12) time_.hour = 0;
    return time_.hour < 12;
  }

  bool TakeFraction() {
    const std::size_t digits = Digits();
    const std::size_t kept = std::min<std::size_t>(digits, 6);
    time_.microsecond = TakeDigits(kept);
    for (std::size_t i = kept; i < 6; ++i) time_.microsecond *= 10;
    rest_.remove_prefix(digits - kept);
    return digits > 0;
  }

  bool TakeZone() {
    Skip(" ");
    const std::string_view name = TakeWord();
    const bool utc = name == "z" || name == "utc" || name == "gmt" || name == "ut";
    if (!name.empty() && !utc) {
      const auto zone = std::find_if(kMailZones.begin(), kMailZones.end(),
                                     [&](auto& entry) { return entry.first == name; });
      time_.unknown_zone = !mail_form_ || zone == kMailZones.end();
      if (!time_.unknown_zone) time_.seconds_from_utc = 3600 * zone->second;
      return true;
    }
    if (const int sign = Take("+") ? 1 : TakeAny({"-", "\u2212"}) ? -1 : 0; sign != 0) {
      if (!TakeOffset(sign)) return false;
      Skip(" ");
      // Go names the zone after its offset. Half a day is no name.
      if (const std::string_view word = TakeWord(); word == "am" || word == "pm") return false;
    } else if (!utc) {
      return true;
    }
    // JavaScript and Java do too, in brackets.
    if (time_.year >= 0) Skip(" ");
    if ((rest_.starts_with('(') && rest_.ends_with(')')) ||
        (rest_.starts_with('[') && rest_.ends_with(']'))) {
      rest_ = {};
    }
    return true;
  }

  bool TakeOffset(int sign) {
    std::array parts = {0, 0, 0};
    if (Digits() == 0 || (Digits() > 1 && Digits() % 2 == 1)) return false;
    for (int& part : parts) {
      part = TakeDigits(std::min<std::size_t>(Digits(), 2));
      if (Take(":") ? Digits() != 2 : Digits() == 0) break;
    }
    time_.seconds_from_utc = sign * (3600 * parts[0] + 60 * parts[1] + parts[2]);
    return Digits() == 0 && parts[0] < 24 && parts[1] < 60 && parts[2] < 60;
  }

  // The index of the name whose first three or more letters come next, or -1.
  template <std::size_t N>
  int TakeName(const std::array<std::string_view, N>& names) {
    const std::string_view before = rest_;
    const std::string_view word = TakeWord();
    for (std::size_t i = 0; i < N && word.size() >= 3; ++i) {
      if (!names[i].starts_with(word)) continue;
      Take(".");
      return static_cast<int>(i);
    }
    rest_ = before;
    return -1;
  }

  std::string_view TakeWord() {
    return TakeFirst(std::find_if_not(rest_.begin(), rest_.end(), absl::ascii_isalpha) -
                     rest_.begin());
  }
  std::size_t Digits() const {
    return std::find_if_not(rest_.begin(), rest_.end(), absl::ascii_isdigit) - rest_.begin();
  }
  int TakeDigits(std::size_t count) {
    int value = 0;
    for (const char digit : TakeFirst(count)) value = 10 * value + (digit - '0');
    return value;
  }
  // A number of one or two digits.
  bool TakeSmall(int& value) {
    const std::size_t digits = Digits();
    if (digits != 1 && digits != 2) return false;
    value = TakeDigits(digits);
    return true;
  }
  std::string_view Skip(std::string_view characters) {
    return TakeFirst(std::min(rest_.find_first_not_of(characters), rest_.size()));
  }
  bool Take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }
  bool TakeAny(std::initializer_list<std::string_view> texts) {
    return std::any_of(texts.begin(), texts.end(), [&](auto text) { return Take(text); });
  }
  std::string_view TakeFirst(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  std::string text_;
  std::string_view rest_;
  WrittenTime time_;
  bool compact_clock_ = false;
  bool mail_form_ = false;
};

DateOrder OrderOf(const WrittenTime& time) {
  if ((time.day > 12) == (time.month > 12)) return DateOrder::kUnknown;
  return time.day > 12 ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
}

absl::Status SettleDate(DateStyle style, WrittenTime& time) {
  if (time.short_year && !style.declared) {
    return absl::OutOfRangeError(
        "has no year of four digits; if the year is last, pass --date-order dmy or mdy, or else "
        "write ISO 8601 such as 2024-03-14");
  }
  if (time.short_year) time.year += time.year < 69 ? 2000 : 1900;  // As POSIX does.
  if (!time.unordered) return absl::OkStatus();
  const DateOrder shown = OrderOf(time);
  const DateOrder order = style.order == DateOrder::kUnknown ? shown : style.order;
  if (order == DateOrder::kUnknown && time.day != time.month && time.day <= 12) {
    return absl::OutOfRangeError(
        "is ambiguous, and no other date shows whether the day or the month is first; pass "
        "--date-order dmy or mdy, or write ISO 8601 such as 2024-03-14");
  }
  if (shown != DateOrder::kUnknown && shown != order) {
    return absl::OutOfRangeError(
        absl::StrCat("has the ", shown == DateOrder::kDayFirst ? "day" : "month", " first, unlike ",
                     style.declared ? "what --date-order says" : "other dates of the table",
                     "; write all dates alike, best as ISO 8601 such as 2024-03-14"));
  }
  if (order == DateOrder::kMonthFirst) std::swap(time.day, time.month);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::int64_t> ReadDateTime(std::string_view cell, DateStyle style) {
  std::optional<WrittenTime> written = TimeScanner(cell).Scan();
  if (!written) {
    return absl::InvalidArgumentError(
        "is not a time; write Unix seconds, or ISO 8601 such as 2024-03-14T09:30:00Z");
  }
  WrittenTime& time = *written;
  RETURN_IF_ERROR(SettleDate(style, time));
  if (time.unknown_zone) {
    return absl::OutOfRangeError(
        "has a zone's name, which can mean more than one offset; write the offset, as in +01:00");
  }
  const absl::CivilDay day(time.year, time.month, time.day);
  const bool day_ends = time.hour == 24 && time.minute + time.second + time.microsecond == 0;
  if (day.month() != time.month || day.day() != time.day || (time.hour > 23 && !day_ends) ||
      time.minute > 59 || time.second > 60) {
    return absl::OutOfRangeError("is a date or time that does not exist; mend it");
  }
  if (time.weekday >= 0 && time.weekday != static_cast<int>(absl::GetWeekday(day))) {
    return absl::OutOfRangeError("has a weekday that is not its date's; mend it");
  }
  const std::int64_t seconds = (day - absl::CivilDay(1970, 1, 1)) * 86400 +
                               (3600 * time.hour + 60 * time.minute + time.second) -
                               time.seconds_from_utc;
  // A leap second is the start of the next, so that times stay in order.
  return seconds * 1'000'000 + (time.second == 60 ? 0 : time.microsecond);
}

absl::StatusOr<std::int64_t> ReadDateTimeEnd(std::string_view cell, DateStyle style) {
  constexpr std::int64_t kDay = 86'400'000'000;
  ASSIGN_OR_RETURN(const std::int64_t begin, ReadDateTime(cell, style));
  const WrittenTime time = TimeScanner(cell).Scan().value_or(WrittenTime());
  if (time.has_clock) return begin;
  if (time.has_day) return begin + kDay;
  const absl::CivilDay epoch(1970, 1, 1);
  return (absl::CivilDay(absl::CivilMonth(epoch + begin / kDay) + 1) - epoch) * kDay;
}

std::optional<DateOrder> ShownDateOrder(std::string_view cell) {
  const std::optional<WrittenTime> time = TimeScanner(cell).Scan();
  if (!time || !time->unordered || time->short_year) return std::nullopt;
  return OrderOf(*time);
}

absl::StatusOr<std::int64_t> ReadUnixTime(double count, std::int64_t units_per_second) {
  constexpr double kLatestSeconds = 1e11;  // The year 5138, but only 1973 in milliseconds.
  const std::int64_t units = std::max<std::int64_t>(units_per_second, 1);
  if (std::abs(count) >= kLatestSeconds * static_cast<double>(units)) {
    return absl::InvalidArgumentError(
        "is too far from 1970; if it counts smaller units, pass --time-unit ms, us or ns");
  }
  if (units > 1'000'000) return std::llround(count / (static_cast<double>(units) / 1e6));
  const std::int64_t unit = 1'000'000 / units;
  const double whole = std::floor(count);
  return static_cast<std::int64_t>(whole) * unit +
         std::llround((count - whole) * static_cast<double>(unit));
}

std::string WrittenInIso(std::int64_t microseconds) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%E*SZ", absl::FromUnixMicros(microseconds),
                          absl::UTCTimeZone());
}

}  // namespace priorstream::replay
