#ifndef PRIORSTREAM_KAFKA_TOPICS_H_
#define PRIORSTREAM_KAFKA_TOPICS_H_

#include <chrono>
#include <cstddef>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "kafka/options.h"
#include "priorstream/v1/service.pb.h"

// The topics of a group. These functions wait for a broker that is away.
namespace priorstream::kafka {

struct Topic {
  std::string name;
  int partitions = 0;
  int replicas = 0;
  // How many of them must have a message before it counts as written, and whether one that lacks
  // some may come to lead.
  int in_sync = 1;
  bool unclean = false;
  // The most that a message's key, value and headers may take together.
  std::size_t room = 0;
  bool compacted = false;
  bool expires = false;
  // For so long a compacted topic shows that a key was deleted.
  std::chrono::milliseconds tombstone_life{};
};

struct Topics {
  Topic input;
  Topic output;
  Topic dead_letters;
  // The changelogs of the input's partitions, and of the leader.
  Topic tasks;
  Topic leader;
  Topic sums;
  Topic priors;
};

std::string PriorsTopic(const std::string& group);

// `flag` is for the error.
absl::Status CheckTopicName(const char* flag, const std::string& name);

// No topic may have two.
absl::Status CheckTopicUses(const WorkerOptions& options);

// NotFound if it does not exist.
absl::StatusOr<Topic> FindTopic(const Cluster& cluster, const std::string& name,
                                const std::stop_token& stop);

// Finds the input, creates the others where they are missing, and checks them all. Only a group
// that `shares` out its tasks has sums.
absl::StatusOr<Topics> PrepareTopics(const WorkerOptions& options, const std::stop_token& stop,
                                     bool shares = true);

// The error for topics that do not belong together.
absl::Status NotOneGroup(const Topics& topics);

// An event's key: its task, if it has one.
const std::string& KeyOf(const v1::Request& request);

int PartitionOf(std::string_view key, const std::string& partitioner, int partitions);

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_TOPICS_H_
