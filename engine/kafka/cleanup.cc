#include "kafka/cleanup.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"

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

absl::Status CleanupWatch::Check() {
  constexpr auto kPatience = std::chrono::seconds(2);
  const std::array before = {topics_.input, topics_.tasks, topics_.leader, topics_.sums,
                             topics_.priors};
  std::array now = before;
  const absl::Status read = admin_.ReadSettings(now, kPatience);
  due_ = std::chrono::steady_clock::now() + kInterval;
  RETURN_IF_ERROR(read);
  RETURN_IF_ERROR(CheckInputCleanup(now[0]));
  for (std::size_t i = 1; i < now.size(); ++i) {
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
