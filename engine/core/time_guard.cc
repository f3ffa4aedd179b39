#include "core/time_guard.h"

#include <algorithm>
#include <array>
#include <ctime>
#include <string>

#include "absl/strings/str_cat.h"
#include "api/defaults.h"
#include "api/messages.h"

namespace priorstream::core {
namespace {

// The number, and its date in UTC.
std::string WithDate(std::int64_t time) {
  constexpr std::int64_t kSecond = 1'000'000;
  const std::time_t seconds = time / kSecond - (time % kSecond < 0 ? 1 : 0);
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> date{};
  const std::size_t size = std::strftime(date.data(), date.size(), "%Y-%m-%d %H:%M:%S", &parts);
  return absl::StrCat(time, " (", std::string(date.data(), size), ")");
}

// Two times may be further apart than a signed number can say.
std::uint64_t Lead(std::int64_t time, std::int64_t other) {
  return time <= other ? 0 : static_cast<std::uint64_t>(time) - static_cast<std::uint64_t>(other);
}

absl::Status TimeJump(std::size_t row, std::int64_t time, std::int64_t edge, std::uint64_t jump) {
  const bool ahead = time > edge;
  return absl::InvalidArgumentError(absl::StrCat(
      "rows.times[", row, "] = ", WithDate(time), " is too far ",
      ahead ? "ahead of the newest" : "behind the oldest", " row so far, at ", WithDate(edge),
      "; one of them is likely in the wrong unit, as when milliseconds are sent for seconds. If "
      "the earlier rows were wrong, delete the model and start again. To allow such a jump, "
      "update the model to a larger max_time_jump_microseconds (--max-time-jump) than ",
      jump, ", or to 0 for no limit"));
}

}  // namespace

std::uint64_t TimeGuard::JumpOf(const v1::ModelOptions& options) {
  return UsesTime(options) ? options.max_time_jump_microseconds() : 0;
}

absl::Status TimeGuard::CheckTasks(const v1::ModelOptions& options,
                                   const stored::Model::Times& times, std::string_view oldest,
                                   std::string_view newest) {
  const std::uint64_t jump = JumpOf(options);
  if (jump == 0 || Lead(times.newest(), times.oldest()) <= jump) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the latest row of task ", Quote(newest), " is at ", WithDate(times.newest()),
      ", and that of task ", Quote(oldest), " at ", WithDate(times.oldest()),
      "; one of them is likely in the wrong unit, and would make all other rows look old. ",
      // A task of choices keeps its latest time when rows are taken back.
      options.loss().has_choice() ? "Forget that task" : "Retract that row or forget its task",
      ". If both are right, give a larger max_time_jump_microseconds "
      "(--max-time-jump) than ",
      jump, ", or 0 for no limit"));
}

void TimeGuard::Change(const stored::Update& update) {
  if (!on()) span_.reset();
  if (!on() && update.has_times()) span_ = Span{update.times().oldest(), update.times().newest()};
  jump_ = JumpOf(update.options());
}

TimeGuard::TimeGuard(const stored::Model& stored) : jump_(JumpOf(stored.options())) {
  if (stored.has_times()) span_ = Span{stored.times().oldest(), stored.times().newest()};
}

void TimeGuard::Widen(std::int64_t time, std::optional<Span>& span) {
  const Span was = span.value_or(Span{time, time});
  span = Span{std::min(was.oldest, time), std::max(was.newest, time)};
}

// A late row is measured from the oldest, so that each task may bring a long history of its own.
absl::Status TimeGuard::Check(const RowTimes& rows) const {
  if (!on()) return absl::OkStatus();
  std::optional<Span> span = span_;
  for (std::size_t i = 0; i < rows.times.size(); ++i) {
    if (!rows.learned(i)) continue;
    const std::int64_t time = rows.times[i];
    if (span && Lead(time, span->newest) > jump_) return TimeJump(i, time, span->newest, jump_);
    if (span && Lead(span->oldest, time) > jump_) return TimeJump(i, time, span->oldest, jump_);
    Widen(time, span);
  }
  return absl::OkStatus();
}

void TimeGuard::Add(const RowTimes& rows) {
  for (std::size_t i = 0; i < rows.times.size(); ++i) {
    if (rows.learned(i)) Widen(rows.times[i], span_);
  }
}

void TimeGuard::Export(stored::Model& stored) const {
  if (!span_) return;
  stored.mutable_times()->set_oldest(span_->oldest);
  stored.mutable_times()->set_newest(span_->newest);
}

}  // namespace priorstream::core
