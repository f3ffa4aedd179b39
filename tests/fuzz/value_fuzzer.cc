// The readers of one value: a number, a time, a range, a duration and a prior. Each
// gets the whole input.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "fuzz/fuzzer.h"
#include "priorstream/limits.h"
#include "replay/json.h"
#include "replay/spans.h"
#include "replay/table/cells.h"
#include "replay/table/times.h"
#include "replay/text.h"

namespace priorstream::fuzz {
namespace {

absl::StatusOr<double> ReadNumber(const std::string& text, char mark, bool grouped) {
  replay::NumberReader reader({mark, grouped}, /*point_is_likely=*/false);
  double quick = 0;
  const bool plain = reader.ReadPlain(text, quick);
  absl::StatusOr<double> value = reader.Read(text);
  Require(!plain || (value.ok() && *value == quick), "the quick way gives the same number");
  Require(!value.ok() || std::abs(*value) <= limits::kMagnitude, "a number is in range");
  return value;
}

void CheckNumber(const std::string& text) {
  const absl::StatusOr<double> point = ReadNumber(text, '.', true);
  const absl::StatusOr<double> comma = ReadNumber(text, ',', true);
  if (const absl::StatusOr<double> unsettled = ReadNumber(text, 0, false); unsettled.ok()) {
    Require(point.ok() || comma.ok(), "a number has some decimal mark");
    Require(point.value_or(*unsettled) == *unsettled && comma.value_or(*unsettled) == *unsettled,
            "a number with two readings is not guessed");
  }
  char* end = nullptr;
  const double expected = std::strtod(text.c_str(), &end);
  const bool decimal = text.find_first_of("xX") == std::string::npos;
  if (decimal && !text.empty() && end == text.c_str() + text.size() &&
      std::abs(expected) <= limits::kMagnitude) {
    Require(point.ok() && *point == expected, "what C reads as a number is that number");
  }
  if (!point.ok() || std::abs(*point) >= 1e11) return;
  for (const std::int64_t units : {1, 1000, 1'000'000, 1'000'000'000}) {
    const double microseconds = *point * 1e6 / static_cast<double>(units);
    const auto time = static_cast<double>(replay::ReadUnixTime(*point, units).value());
    Require(std::abs(time - microseconds) <= 0.51 + 1e-15 * std::abs(time), "a count is scaled");
  }
}

void CheckTime(const std::string& text) {
  using replay::DateOrder;
  const auto time = replay::ReadDateTime(text);
  if (!time.ok()) return;
  bool has_an_order = false;
  for (const DateOrder order : {DateOrder::kDayFirst, DateOrder::kMonthFirst}) {
    const auto ordered = replay::ReadDateTime(text, {order, true});
    Require(ordered.value_or(*time) == *time, "a date with two readings is not guessed");
    has_an_order = has_an_order || ordered.ok();
  }
  Require(has_an_order, "a date has some order");
  for (const char* format : {"%E4Y-%m-%dT%H:%M:%E*S%Ez", "%E4Y-%m-%d %H:%M:%E*S", "%E4Y-%m-%d"}) {
    absl::Time expected;
    if (!absl::ParseTime(format, text, &expected, nullptr)) continue;
    // Abseil also takes fields that nothing separates.
    Require(absl::ToUnixMicros(expected) == *time || text.size() < 11 ||
                (text[10] != ' ' && text[10] != 'T'),
            "ISO 8601 is read as Abseil reads it");
  }
  const absl::Time instant = absl::FromUnixMicros(*time);
  const absl::TimeZone zone = absl::FixedTimeZone(-5400);
  if (const auto year = zone.At(instant).cs.year(); year < 0 || year > 9999) return;
  for (const char* format : {"%E4Y-%m-%dT%H:%M:%E*S%Ez", "%a, %d %b %E4Y %H:%M:%E*S %z",
                             "%B %d, %E4Y %I:%M:%E*S %p GMT%z", "[%d/%b/%E4Y:%H:%M:%E*S %z]"}) {
    const auto again = replay::ReadDateTime(absl::FormatTime(format, instant, zone));
    Require(again.ok() && *again == *time, std::string("a time reads back from ") + format);
  }
}

void CheckFlagValues(const std::string& text) {
  if (const auto range = replay::ParseRange("--flag", text); range.ok()) {
    Require(range->low() < range->high(), "a range is not empty");
    std::string written;
    replay::AppendNumber(range->low(), written);
    replay::AppendNumber(range->high(), written += ':');
    const v1::Range again = replay::ParseRange("--flag", written).value();
    Require(again.low() == range->low() && again.high() == range->high(), "a range reads back");
  }
  const auto span = replay::ParseRowsOrDuration("--flag", text);
  if (!span.ok()) return;
  Require(span->has_rows() ? span->rows() >= 0 && std::isfinite(span->rows())
                           : span->microseconds() > 0,
          "a span is not negative");
  if (span->has_rows()) return;
  const auto again =
      replay::ParseRowsOrDuration("--flag", absl::StrCat(span->microseconds(), "us"));
  Require(again.ok() && again->microseconds() == span->microseconds(), "a duration reads back");
}

absl::StatusOr<std::vector<v1::Prior>> ReadPriorsFrom(const std::string& text) {
  std::istringstream in(text);
  return replay::ReadPriors(in);
}

void CheckPriors(const std::string& text) {
  const auto priors = ReadPriorsFrom(text);
  if (!priors.ok()) return;
  Require(!priors->empty(), "a file has a prior");
  for (const v1::Prior& prior : *priors) {
    const std::string written = replay::ToJson(prior);
    const auto again = ReadPriorsFrom(written);
    Require(again.ok() && again->size() == 1 &&
                again->front().SerializeAsString() == prior.SerializeAsString(),
            "a prior reads back: " + written);
  }
}

}  // namespace

void TryInput(std::string_view input) {
  const std::string text(input);
  CheckNumber(text);
  CheckTime(text);
  CheckFlagValues(text);
  CheckPriors(text);
}

std::vector<std::string> Seeds() {
  const std::string prior =
      R"({"features": ["intercept", "x"], "noise_variance": 0.8, "components":)"
      R"( [{"weight": 1, "mean": [3.5, -0.2], "covariance": [[0.4, 0], [0, 5e-2]]}]})";
  const std::string printed = R"({"rows": 3, /* a comment */ "prior": [)" + prior + "]}";
  Require(ReadPriorsFrom(printed).ok(), "the fuzzer knows the form of a prior");
  return {"-1234.5e-3",
          "1.234.567,25",
          "12,34,567",
          "\u22121\u202f234,5",
          "1,250",
          "true",
          "2024-03-14T09:30:00.123456789+01:00",
          "2024-02-29 23:59:60",
          "20240314T093000Z",
          "Thu, 14 Mar 2024 09:30:00 EST",
          "Thu Mar 14 09:30:00 UTC 2024",
          "March 14th, 2024 at 9:30 PM GMT+1",
          "[14/Mar/2024:09:30:00 -0700]",
          "13.02.2024 9:30",
          "02/13/2024",
          "2024年3月14日",
          "0.5:5",
          "-inf:1e3",
          "1d12h30m",
          "500",
          prior,
          printed,
          R"({"probabilities": [0.25, 0.75]})"};
}

}  // namespace priorstream::fuzz
