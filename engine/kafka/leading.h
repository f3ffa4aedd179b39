#ifndef PRIORSTREAM_KAFKA_LEADING_H_
#define PRIORSTREAM_KAFKA_LEADING_H_

#include <memory>
#include <vector>

#include "kafka/events.h"
#include "kafka/shards.h"
#include "learn/group.h"

namespace priorstream::kafka {

// The part of the worker that holds the sums topic: it takes in the reports, and
// turns them into versions and into the records of its own changelog.
class Leading {
 public:
  Leading(const Topics& topics, const EventCodec& codec, const Copies& copies, Shards& shards,
          Reader& reader)
      : topics_(topics), codec_(codec), copies_(copies), shards_(shards), reader_(reader) {}

  // A group that has no charter yet gets this one.
  absl::Status Start(Shard& shard, const stored::Charter& charter);
  absl::Status Stop();

  // Takes in a message of the sums topic.
  absl::Status Read(const Message& message, std::vector<Record>& records);
  // Adds what follows from the messages since the last call.
  void Work(std::vector<Record>& records);

 private:
  const Topics& topics_;
  const EventCodec& codec_;
  const Copies& copies_;
  Shards& shards_;
  Reader& reader_;

  // Null unless this worker leads.
  Shard* shard_ = nullptr;
  std::unique_ptr<learn::Leader> leader_;
  // Whether the leader may have changed since `Work`.
  bool stirred_ = false;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_LEADING_H_
