#include "kafka/replica/ledger.h"

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "kafka/priors.h"
#include "kafka/replica/changelog.h"
#include "kafka/stored.pb.h"

namespace priorstream::kafka::replica {
namespace {

constexpr char kClaimKey[] = "claim";

template <class Stored>
absl::Status ParseInto(const Message& message, std::optional<Stored>& stored) {
  if (stored.emplace().ParseFromString(std::string(message.value()))) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("topic ", Quote(message.topic()), " has a record ",
                                          Quote(message.key()), " that cannot be read"));
}

}  // namespace

absl::StatusOr<stored::Founding> ReadFounding(std::string_view value) {
  stored::Founding founding;
  if (!founding.ParseFromString(std::string(value))) {
    return absl::DataLossError("the priors topic has a record of the group that cannot be read");
  }
  if (founding.format() == kGroupFormat) return founding;
  return OtherFormat(founding.format());
}

absl::Status Ledger::Start() {
  unread_ = {topics_.priors.name, topics_.leader.name};
  for (const std::string& name : unread_) RETURN_IF_ERROR(reader_.Start({name, 0}, 0));
  return absl::OkStatus();
}

absl::Status Ledger::Read(std::chrono::milliseconds wait) {
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<Message> message, reader_.Next(std::exchange(wait, {})));
    if (!message) break;
    RETURN_IF_ERROR(Take(*message));
  }
  if (!caught_up() || !whole()) return absl::OkStatus();
  const bool agree =
      checkpoint_->group() == founding_->group() && outputs_->group() == founding_->group();
  return agree ? absl::OkStatus() : NotOneGroup(topics_);
}

absl::Status Ledger::Take(const Message& message) {
  const std::string topic(message.topic());
  if (message.is_gap()) {
    unread_.insert(topic);
    return reader_.Restart({topic, 0});
  }
  const std::string_view key = message.key();
  if (message.is_end()) {
    unread_.erase(topic);
  } else if (key == kClaimKey) {
    if (message.value() == claim_) unclaimed_.erase(topic);
  } else if (topic == topics_.priors.name) {
    if (key != kFoundingKey) return absl::OkStatus();
    ASSIGN_OR_RETURN(stored::Founding founding, ReadFounding(message.value()));
    if (founding_ && founding_->group() != founding.group()) return NotOneGroup(topics_);
    founding_ = std::move(founding);
  } else if (key == kOutputsKey) {
    return ParseInto(message, outputs_);
  } else {
    // Any other key is of a group that shares out its tasks.
    return key == kCheckpointKey ? ParseInto(message, checkpoint_) : NotOneGroup(topics_);
  }
  return absl::OkStatus();
}

std::vector<Record> Ledger::NewClaim() {
  claim_ = absl::StrCat(absl::Hex(RandomId()));
  unclaimed_ = {topics_.priors.name, topics_.leader.name};
  return {{&topics_.priors, 0, kClaimKey, claim_}, {&topics_.leader, 0, kClaimKey, claim_}};
}

std::vector<Record> Ledger::Found(stored::Founding founding, const std::string& build) const {
  founding.set_format(kGroupFormat);
  founding.set_group(RandomId());
  kafka::stored::Version version;
  version.mutable_charter()->set_format(kGroupFormat);
  stored::Checkpoint first;
  first.set_group(founding.group());
  first.set_offset(-1);
  first.set_lineage(founding.group());
  first.set_build(build);
  first.set_changelog_end(1);
  stored::Outputs outputs;
  outputs.set_group(founding.group());
  outputs.set_offset(founding.begin());
  return {{&topics_.priors, 0, kFoundingKey, founding.SerializeAsString()},
          {&topics_.priors, 0, "version", version.SerializeAsString()},
          {&topics_.tasks, 0, kHeadKey, first.SerializeAsString()},
          {&topics_.leader, 0, kCheckpointKey, first.SerializeAsString()},
          {&topics_.leader, 0, kOutputsKey, outputs.SerializeAsString()}};
}

}  // namespace priorstream::kafka::replica
