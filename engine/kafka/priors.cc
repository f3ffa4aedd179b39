#include "kafka/priors.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "google/protobuf/util/message_differencer.h"
#include "learn/group.h"
#include "server/log.h"

namespace priorstream::kafka {
namespace {

constexpr char kVersionKey[] = "version";
constexpr char kHolderPrefix[] = "owner/";

}  // namespace

Record VersionRecord(const Topic& priors, const stored::Charter& charter, std::string learner) {
  stored::Version version;
  *version.mutable_charter() = charter;
  version.set_learner(std::move(learner));
  return {&priors, 0, kVersionKey, version.SerializeAsString()};
}

Record HolderRecord(const Topic& priors, int partition, const stored::Holder& holder) {
  return {&priors, 0, absl::StrCat(kHolderPrefix, partition), holder.SerializeAsString()};
}

absl::Status CheckFormat(const stored::Charter& charter) {
  if (charter.format() == kGroupFormat) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("the group's topics have format version ",
                                                    charter.format(), ", and this release reads ",
                                                    kGroupFormat, "; use a newer release"));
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
  if (google::protobuf::util::MessageDifferencer::Equals(ours.options(), group.options())) {
    return absl::OkStatus();
  }
  return differs(absl::StrCat("the options { ", group.options().ShortDebugString(), " }, not { ",
                              ours.options().ShortDebugString(), " }"));
}

absl::Status Priors::Read(const Message& message, Reader& reader) {
  if (message.is_gap()) {
    caught_up_ = false;
    return reader.Restart({std::string(message.topic()), 0});
  }
  if (message.is_end()) {
    caught_up_ = true;
    return absl::OkStatus();
  }
  absl::string_view key(message.key().data(), message.key().size());
  int partition = 0;
  if (key == kVersionKey) {
    newest_ = message.value();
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
  ASSIGN_OR_RETURN(const v1::ModelOptions options, learn::ResolveGroupOptions(charter.options()));
  ASSIGN_OR_RETURN(published->learner, learn::ReadVersion(options, published->version.learner()));
  published_ = std::move(published);
  return true;
}

}  // namespace priorstream::kafka
