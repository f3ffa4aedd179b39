#include "kafka/cleanup.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "server/log.h"

namespace priorstream::kafka {

absl::Status CheckInputCleanup(const Topic& input) {
  if (!input.compacted) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "topic ", Quote(input.name), " is compacted, so Kafka drops all but the last event of each ",
      "task, learned or not; set its cleanup.policy to delete"));
}

absl::Status CheckOwnCleanup(const Topic& topic, bool compacted) {
  if (topic.compacted == compacted && topic.expires != compacted) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("topic ", Quote(topic.name), " would lose the group's state; set its ",
                   "cleanup.policy to ", compacted ? "compact" : "delete"));
}

void Holes::Note(const Place& place, std::int64_t begin, std::int64_t end) {
  offsets_ += end - begin;
  if (offsets_ < 10 * told_offsets_) return;
  told_offsets_ = offsets_;
  server::Log(server::Level::kWarning,
              absl::StrCat("offsets ", begin, " to ", end - 1, " of ", place.Name(),
                           " hold no event (", offsets_,
                           " so far on this worker). Transactions leave such holes; if no producer "
                           "uses them, the topic has been compacted and events are lost"));
}

absl::Status CleanupWatch::Check() {
  constexpr auto kPatience = std::chrono::seconds(2);
  std::vector<Topic> before = {topics_.input, topics_.output, topics_.dead_letters};
  const std::size_t first_own = before.size();
  for (const Topic* own : {&topics_.tasks, &topics_.leader, &topics_.sums, &topics_.priors}) {
    if (!own->name.empty()) before.push_back(*own);
  }
  std::vector<Topic> now = before;
  const absl::Status read = admin_.ReadSettings(now, kPatience);
  // One broker's word may be out of date, so it is asked again soon.
  const bool again = std::exchange(missed_, absl::IsNotFound(read));
  due_ = std::chrono::steady_clock::now() + (missed_ ? std::chrono::seconds(1) : kInterval);
  if (missed_) {
    return {again ? absl::StatusCode::kDataLoss : absl::StatusCode::kUnavailable, read.message()};
  }
  RETURN_IF_ERROR(read);
  RETURN_IF_ERROR(CheckInputCleanup(now[0]));
  for (std::size_t i = first_own; i < now.size(); ++i) {
    RETURN_IF_ERROR(CheckOwnCleanup(now[i], before[i].compacted));
  }
  return absl::OkStatus();
}

absl::Status CleanupWatch::CheckAtTimes() {
  if (std::chrono::steady_clock::now() < due_) return absl::OkStatus();
  absl::Status status = Check();
  if (!absl::IsUnavailable(status)) return status;
  WarnSparingly(Concern::kBroker, std::string(status.message()));
  return absl::OkStatus();
}

}  // namespace priorstream::kafka
