#include "kafka/priors.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "api/defaults.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "google/protobuf/util/message_differencer.h"
#include "kafka/copies.h"
#include "learn/group.h"
#include "server/log.h"

namespace priorstream::kafka {
namespace {

constexpr char kVersionKey[] = "version";
constexpr char kCheckpointKey[] = "checkpoint";
constexpr char kHolderPrefix[] = "owner/";

}  // namespace

Record VersionRecord(const Topic& priors, const stored::Charter& charter, std::string learner) {
  stored::Version version;
  *version.mutable_charter() = charter;
  version.set_learner(std::move(learner));
  return {&priors, 0, kVersionKey, version.SerializeAsString()};
}

Record CheckpointRecord(const Topic& priors, const stored::Checkpoint& checkpoint) {
  return {&priors, 0, kCheckpointKey, checkpoint.SerializeAsString()};
}

std::string PartKey(const stored::Checkpoint& checkpoint, std::optional<std::uint64_t> part) {
  return absl::StrCat(std::string(kCheckpointPrefix), absl::Hex(checkpoint.id()), "/",
                      part ? absl::StrCat(*part) : "");
}

Record HolderRecord(const Topic& priors, int partition, const stored::Holder& holder) {
  return {&priors, 0, absl::StrCat(kHolderPrefix, partition), holder.SerializeAsString()};
}

absl::Status OtherFormat(std::uint32_t format) {
  return absl::FailedPreconditionError(absl::StrCat("the group's topics have format version ",
                                                    format, ", and this release reads ",
                                                    kGroupFormat, "; use a newer release"));
}

absl::Status CheckFormat(const stored::Charter& charter) {
  if (charter.format() >= 1 && charter.format() <= kGroupFormat) return absl::OkStatus();
  return OtherFormat(charter.format());
}

absl::StatusOr<stored::Charter> NewCharter(const stored::Charter& flags) {
  stored::Charter charter = flags;
  charter.set_id(RandomId());
  FillNewDefaults(*charter.mutable_options());
  ASSIGN_OR_RETURN(*charter.mutable_options(), learn::ResolveGroupOptions(charter.options()));
  return charter;
}

absl::Status CheckCharter(const stored::Charter& ours, const stored::Charter& group) {
  RETURN_IF_ERROR(CheckFormat(group));
  const auto differs = [](const std::string& what) {
    return absl::FailedPreconditionError(absl::StrCat("the group was started with ", what,
                                                      "; give the same flags, or another --group"));
  };
  if (ours.topic() != group.topic()) return differs("--topic " + Quote(group.topic()));
  if (ours.model() != group.model()) return differs("--model " + Quote(group.model()));
  if (ours.partitioner() != group.partitioner()) {
    return differs("--partitioner " + Quote(group.partitioner()));
  }
  // What the flags leave out is as the group was started with. Release 0.1.0 stored none of the
  // later options, and its groups' default family was the full Gaussian.
  v1::ModelOptions theirs = group.options();
  v1::ModelOptions given = ours.options();
  if (!theirs.has_trail_rows() && !given.has_family()) given.mutable_family()->mutable_gaussian();
  FillFirstDefaults(theirs);
  FillDefaultsFrom(theirs, given);
  ASSIGN_OR_RETURN(theirs, learn::ResolveGroupOptions(std::move(theirs)));
  ASSIGN_OR_RETURN(given, learn::ResolveGroupOptions(std::move(given)));
  if (google::protobuf::util::MessageDifferencer::Equals(given, theirs)) return absl::OkStatus();
  return differs(absl::StrCat("the options { ", theirs.ShortDebugString(), " }, not { ",
                              given.ShortDebugString(), " }"));
}

absl::Status Priors::Reread(std::string_view topic, Reader& reader) {
  caught_up_ = false;
  return reader.Restart({std::string(topic), 0});
}

absl::Status Priors::Read(const Message& message, Reader& reader) {
  if (message.is_gap()) return Reread(message.topic(), reader);
  if (message.is_end()) {
    caught_up_ = true;
    return absl::OkStatus();
  }
  absl::string_view key(message.key().data(), message.key().size());
  int partition = 0;
  if (key == kVersionKey) {
    newest_ = message.value();
  } else if (key == kCheckpointKey) {
    if (!checkpoint_.emplace().ParseFromString(std::string(message.value()))) {
      return absl::DataLossError("the priors topic has a checkpoint that cannot be read");
    }
  } else if (absl::ConsumePrefix(&key, kHolderPrefix) && absl::SimpleAtoi(key, &partition)) {
    stored::Holder& holder = holders_[partition];
    if (!holder.ParseFromString(std::string(message.value()))) {
      return absl::DataLossError("the priors topic has an owner that cannot be read");
    }
    if (caught_up_ && holder.worker() != self_.worker() && !holder.address().empty() &&
        holder.address() == self_.address()) {
      server::Log(server::Level::kWarning,
                  absl::StrCat("another worker has the address ", Quote(holder.address()),
                               " too, so clients cannot reach it; give each its own --advertise"));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Priors::Refresh() {
  if (!caught_up_ || !newest_) return false;
  auto published = std::make_shared<Published>();
  if (!published->version.ParseFromString(*std::exchange(newest_, std::nullopt))) {
    return absl::DataLossError("the priors topic has a version that cannot be read");
  }
  const stored::Charter& charter = published->version.charter();
  RETURN_IF_ERROR(CheckFormat(charter));
  if (self_.worker() == 0) {
    ASSIGN_OR_RETURN(const v1::ModelOptions options, learn::ResolveGroupOptions(charter.options()));
    ASSIGN_OR_RETURN(const std::shared_ptr<const learn::Member> member,
                     learn::Member::Follow(options, published->version.learner()));
    if (member->has_tables()) {
      return absl::FailedPreconditionError(
          "--follow is for a model with no items or shared columns, which only workers hold; ask "
          "any worker, with no task");
    }
    published->learner = {member, &member->learner()};
  }
  published_ = std::move(published);
  return true;
}

}  // namespace priorstream::kafka
