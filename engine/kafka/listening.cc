#include "kafka/listening.h"

#include <mutex>
#include <thread>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "kafka/events.h"

namespace priorstream::kafka {

absl::Status LostReports(const Place& sums) {
  return absl::DataLossError(
      absl::StrCat(sums.Name(),
                   " has dropped changes to items or shared columns that no checkpoint has, as "
                   "when its retention.ms is not -1; start a group of another name"));
}

absl::StatusOr<bool> Listening::Listen(std::chrono::milliseconds wait) {
  constexpr auto kLongest = std::chrono::milliseconds(250);
  if (!place_) {
    if (!priors_.caught_up() || priors_.charter() == nullptr || !priors_.checkpoint()) {
      std::this_thread::sleep_for(wait);
      return false;
    }
    checkpoint_ = *priors_.checkpoint();
    parts_ = 0;
    RETURN_IF_ERROR(
        reader_.Start(place_.emplace(Place{topics_.leader.name, 0}), checkpoint_.first_offset()));
  }
  const auto end = std::chrono::steady_clock::now() + kLongest;
  bool busy = false;
  while (place_ && std::chrono::steady_clock::now() < end) {
    ASSIGN_OR_RETURN(const std::optional<Message> message,
                     reader_.Next(busy ? std::chrono::milliseconds(0) : wait));
    if (!message) break;
    busy = true;
    RETURN_IF_ERROR(member_ == nullptr ? Load(*message) : Hear(*message));
  }
  return busy;
}

absl::Status Listening::Restart() {
  member_.reset();
  caught_up_ = false;
  loaded_ = std::string();
  return place_ ? reader_.Stop(*std::exchange(place_, std::nullopt)) : absl::OkStatus();
}

absl::Status Listening::Load(const Message& message) {
  if (message.is_gap()) return reader_.Restart(*place_);
  // Compaction may have taken its parts, once a later one was whole.
  if (message.is_end()) {
    if (priors_.checkpoint()->id() != checkpoint_.id()) return Restart();
    WarnSparingly(Concern::kBroker, absl::StrCat("waiting for the group's checkpoint, of which ",
                                                 place_->Name(), " lacks a part"));
    return absl::OkStatus();
  }
  if (message.value().empty() && priors_.checkpoint()->id() != checkpoint_.id()) return Restart();
  if (message.value().empty() || message.key() != PartKey(checkpoint_, parts_)) {
    return absl::OkStatus();
  }
  loaded_.reserve(checkpoint_.bytes());
  loaded_ += message.value();
  if (++parts_ < checkpoint_.parts()) return absl::OkStatus();
  ASSIGN_OR_RETURN(member_, learn::Member::Make(priors_.charter()->options(),
                                                std::exchange(loaded_, std::string()), RandomId()));
  RETURN_IF_ERROR(reader_.Stop(*place_));
  return reader_.StartExactly(place_.emplace(Place{topics_.sums.name, 0}), checkpoint_.offset());
}

absl::Status Listening::Hear(const Message& message) {
  if (message.is_gap()) {
    // A later checkpoint may have what is gone.
    if (std::exchange(cut_off_, checkpoint_.id()) != checkpoint_.id())
      return absl::AbortedError("");
    if (member_->has_tables()) return LostReports(*place_);
    // The next version has all that it needs.
    member_->Sync();
    return reader_.Restart(*place_);
  }
  if (message.is_end()) {
    if (std::exchange(caught_up_, true)) return absl::OkStatus();
    auto shown = std::make_shared<Published>();
    *shown->version.mutable_charter() = *priors_.charter();
    shown->learner = {member_, &member_->learner()};
    shown_ = std::move(shown);
    return absl::OkStatus();
  }
  if (message.key() != kReportKey) return absl::OkStatus();
  const std::lock_guard alone(front_.mutex());
  const absl::Status status = member_->Hear(message.value());
  // The leader makes a dead letter of it.
  return absl::IsInvalidArgument(status) ? absl::OkStatus() : status;
}

}  // namespace priorstream::kafka
