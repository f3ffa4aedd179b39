#ifndef PRIORSTREAM_KAFKA_PARTITION_CHANGES_H_
#define PRIORSTREAM_KAFKA_PARTITION_CHANGES_H_

#include <string>
#include <string_view>

#include "absl/container/node_hash_map.h"
#include "kafka/copies.h"
#include "learn/group.h"

namespace priorstream::kafka {

// One partition's tasks and pages, as the transaction that is being built leaves them.
class PartitionChanges final : public learn::Host {
 public:
  // `bytes` grows by the size of what is changed.
  PartitionChanges(const Copies& copies, int number, std::size_t& bytes)
      : copies_(copies), number_(number), bytes_(bytes) {}

  absl::Status ReadPage(std::string_view task, std::uint64_t number,
                        learn::TaskRecord& page) const override;
  void WritePage(std::string_view task, std::uint64_t number,
                 const learn::TaskRecord& page) override;
  absl::StatusOr<learn::TaskRecord*> Revisit(std::string_view task) override;

  // Of the first read that failed, which the learner may have passed over.
  const absl::Status& failure() const { return failure_; }
  // Once the learner has done: drops what only saves it time, and is not worth sending.
  void Finish(const learn::Member& member);
  // Visits the changelog's new records.
  absl::Status ForEach(
      absl::FunctionRef<absl::Status(std::string_view key, std::string_view value)> visit) const;

 private:
  struct Change {
    learn::TaskRecord numbers;
    // Whether Kafka is known to have nothing under its key.
    bool is_new = false;
  };

  absl::Status Read(std::string_view key, learn::TaskRecord& numbers) const;

  const Copies& copies_;
  const int number_;
  std::size_t& bytes_;
  absl::node_hash_map<std::string, Change> changes_;
  mutable absl::Status failure_;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_PARTITION_CHANGES_H_
