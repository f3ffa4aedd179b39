#ifndef PRIORSTREAM_KAFKA_PRIORS_H_
#define PRIORSTREAM_KAFKA_PRIORS_H_

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "kafka/reader.h"
#include "kafka/stored.pb.h"
#include "kafka/writer.h"
#include "learn/learner.h"

// A group's priors topic: its newest version and checkpoint, and who holds each partition.
namespace priorstream::kafka {

// Of all that a group stores.
inline constexpr std::uint32_t kGroupFormat = 2;

struct Published {
  stored::Version version;
  std::shared_ptr<const learn::Learner> learner;
};

Record VersionRecord(const Topic& priors, const stored::Charter& charter, std::string learner);
Record CheckpointRecord(const Topic& priors, const stored::Checkpoint& checkpoint);
// Of one of its parts in the leader's changelog, or what those all begin with.
std::string PartKey(const stored::Checkpoint& checkpoint, std::optional<std::uint64_t> part);
Record HolderRecord(const Topic& priors, int partition, const stored::Holder& holder);

// The error for a format that this release does not read.
absl::Status OtherFormat(std::uint32_t format);
// Refuses a format of a later release.
absl::Status CheckFormat(const stored::Charter& charter);
// For a new group, from a worker's flags as a charter. It has this release's defaults.
absl::StatusOr<stored::Charter> NewCharter(const stored::Charter& flags);
// Says how a worker's flags, as a charter, differ from its group's.
absl::Status CheckCharter(const stored::Charter& ours, const stored::Charter& group);

// What has been read of the topic.
class Priors {
 public:
  // `self` is this worker, if it is one.
  explicit Priors(stored::Holder self = {}) : self_(std::move(self)) {}

  // Takes in the topic's next message.
  absl::Status Read(const Message& message, Reader& reader);
  // When it has next `caught_up`, it has all that was committed before this call.
  absl::Status Reread(std::string_view topic, Reader& reader);
  // Decodes the newest version, once the end of the topic has been seen. True if it is a new one.
  absl::StatusOr<bool> Refresh();

  bool caught_up() const { return caught_up_; }
  // These are null before the first version. A worker has a learner of its own, and finds none
  // here.
  const stored::Charter* charter() const {
    return published_ == nullptr ? nullptr : &published_->version.charter();
  }
  const std::shared_ptr<const Published>& published() const { return published_; }
  const std::optional<stored::Checkpoint>& checkpoint() const { return checkpoint_; }
  const std::map<int, stored::Holder>& holders() const { return holders_; }

 private:
  const stored::Holder self_;
  bool caught_up_ = false;
  std::optional<std::string> newest_;
  std::shared_ptr<const Published> published_;
  std::optional<stored::Checkpoint> checkpoint_;
  std::map<int, stored::Holder> holders_;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_PRIORS_H_
