#ifndef PRIORSTREAM_KAFKA_MEMBERSHIP_H_
#define PRIORSTREAM_KAFKA_MEMBERSHIP_H_

#include <chrono>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kafka/admin.h"
#include "kafka/client.h"

namespace priorstream::kafka {

// A member of a consumer group that reads nothing: it only hears which partitions
// are its own. It leaves the group when it is destroyed.
class Membership {
 public:
  struct Change {
    Place place;
    bool gained;
  };

  // The `rider` comes and goes with partition 0 of `topic`, and weighs nothing in the assignment.
  static absl::StatusOr<std::unique_ptr<Membership>> Join(const Cluster& cluster,
                                                          const std::string& group,
                                                          const std::string& topic,
                                                          std::optional<Place> rider = {});

  // The changes since the last call, in order. A partition passes to another member
  // only in here, or when this one has fallen out of the group. One that may have been
  // another's meanwhile is gained again.
  absl::StatusOr<std::vector<Change>> Poll();

  // What lets Kafka refuse a commit from before a rebalance. Null outside the group.
  const rd_kafka_consumer_group_metadata_t* generation() const { return generation_.get(); }
  // For so long after a `Poll`, its partitions are this member's.
  std::chrono::milliseconds session() const;
  // Release 0.1.0 had Kafka assign the rider. Whoever holds it must write nothing until a `Poll`
  // has seen that no such member is in this generation, and fails if one is.
  bool in_doubt() const { return rider_ && !vetted_ && held_.contains(*rider_); }

 private:
  Membership() = default;
  void NoteGeneration(rd_kafka_t* consumer);
  void Rebalance(rd_kafka_t* consumer, rd_kafka_resp_err_t event,
                 rd_kafka_topic_partition_list_t* partitions);
  void Note(const Place& place, bool gained);
  absl::Status Vet();

  Cluster cluster_;
  std::string group_;
  std::optional<Place> rider_;
  bool vetted_ = true;
  std::optional<Admin> vetting_;
  std::vector<Change> changes_;
  std::set<Place> held_;
  std::string id_;
  GroupMetadata generation_;
  absl::Status failure_;
  std::unique_ptr<Client> client_;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_MEMBERSHIP_H_
