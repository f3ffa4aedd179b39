#include "replay/options_text.h"

#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "api/messages.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

std::string DurationFlagValue(std::int64_t microseconds) {
  absl::Duration rest = absl::Microseconds(microseconds);
  const std::int64_t days = absl::IDivDuration(rest, absl::Hours(24), &rest);
  return absl::StrCat(days > 0 ? absl::StrCat(days, "d") : "",
                      rest > absl::ZeroDuration() ? absl::FormatDuration(rest) : "");
}

std::string HalfLifeFlag(const char* flag, const v1::HalfLife& half_life) {
  if (half_life.unit_case() == v1::HalfLife::UNIT_NOT_SET) return "";
  return absl::StrCat(" ", flag, " ",
                      half_life.has_rows() ? Number(half_life.rows())
                                           : DurationFlagValue(half_life.microseconds()));
}

}  // namespace

std::string OptionsLine(const v1::ModelOptions& options) {
  using Options = v1::ModelOptions;
  std::string text;
  if (options.noise() != Options::NOISE_DEFAULT) {
    text += options.noise() == Options::NOISE_AUTO ? " --noise auto" : " --noise shared";
  }
  if (options.tails() != Options::TAILS_DEFAULT) {
    text += options.tails() == Options::TAILS_AUTO ? " --tails auto" : " --tails normal";
  }
  if (options.has_trail_rows()) absl::StrAppend(&text, " --trail ", options.trail_rows());
  if (options.has_factors()) {
    const v1::Factors& factors = options.factors();
    absl::StrAppend(&text, " --factors ",
                    factors.automatic() ? "auto" : absl::StrCat(factors.count()));
  }
  const v1::SharedOptions& shared = options.shared();
  if (!shared.columns().empty()) {
    absl::StrAppend(&text, " --shared ", Printable(absl::StrJoin(shared.columns(), ",")));
  }
  if (shared.pairs() == v1::SharedOptions::PAIRS_NONE) text += " --pairs none";
  if (shared.memory_bytes() > 0) {
    absl::StrAppend(&text, " --shared-memory ",
                    shared.memory_bytes() % (1 << 20) == 0
                        ? absl::StrCat(shared.memory_bytes() >> 20, "MiB")
                        : absl::StrCat(shared.memory_bytes()));
  }
  if (options.has_label_range()) {
    absl::StrAppend(&text, " --label-range ", Number(options.label_range().low()), ":",
                    Number(options.label_range().high()));
  }
  text += HalfLifeFlag("--task-half-life", options.task_half_life());
  text += HalfLifeFlag("--prior-half-life", options.prior_half_life());
  if (const std::int64_t idle = options.expire_after_microseconds(); idle > 0) {
    text += " --expire-after " + DurationFlagValue(idle);
  }
  if (options.has_max_time_jump_microseconds()) {
    const std::int64_t jump = options.max_time_jump_microseconds();
    text += " --max-time-jump " + (jump > 0 ? DurationFlagValue(jump) : "any");
  }
  if (options.inference() != Options::INFERENCE_DEFAULT) {
    const std::string name = absl::AsciiStrToLower(Options::Inference_Name(options.inference()));
    text += absl::StrReplaceAll(name, {{"inference_", " --inference "}, {"_", "-"}});
  }
  return text.empty() ? "" : "Options:" + text + "\n";
}

}  // namespace priorstream::replay
