#include "kafka/topics.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "kafka/admin.h"
#include "kafka/cleanup.h"
#include "server/log.h"

namespace priorstream::kafka {
namespace {

// One of the topics that only the workers use.
absl::StatusOr<Topic> OwnTopic(Admin& admin, const std::string& name, const Admin::Shape& shape) {
  const auto [partitions, replicas, compacted] = shape;
  ASSIGN_OR_RETURN(Topic topic, admin.FindOrCreate(name, shape));
  if (topic.partitions != partitions) {
    return absl::FailedPreconditionError(absl::StrCat(
        "topic ", Quote(name), " has ", topic.partitions, " partitions and needs ", partitions,
        ". A group's tasks cannot move to other partitions: if the input topic has grown, start "
        "a new group on a new topic"));
  }
  RETURN_IF_ERROR(CheckOwnCleanup(topic, compacted));
  return topic;
}

}  // namespace

std::string PriorsTopic(const std::string& group) { return group + ".priors"; }

absl::Status CheckTopicName(const char* flag, const std::string& name) {
  // Kafka's limit is 249, and a group's topics have names that are longer than its own.
  constexpr std::size_t kLongest = 230;
  const auto allowed = [](unsigned char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-';
  };
  if (name.empty()) return absl::InvalidArgumentError(absl::StrCat(flag, " is missing"));
  if (name.size() <= kLongest && std::ranges::all_of(name, allowed)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(flag, " ", Quote(name), " must be at most ",
                                                 kLongest, " ASCII letters, digits, . _ and -"));
}

absl::StatusOr<Topic> FindTopic(const Cluster& cluster, const std::string& name,
                                const std::stop_token& stop) {
  ASSIGN_OR_RETURN(Admin admin, Admin::Make(cluster, stop));
  return admin.Find(name);
}

absl::StatusOr<Topics> PrepareTopics(const WorkerOptions& options, const std::stop_token& stop) {
  const std::string& group = options.group;
  const auto named = [&](const std::string& given, const char* suffix) {
    return given.empty() ? group + suffix : given;
  };
  const std::array names = {options.input.topic,
                            named(options.output_topic, ".predictions"),
                            named(options.dead_letter_topic, ".dead-letters"),
                            group + ".tasks",
                            group + ".leader",
                            group + ".sums",
                            PriorsTopic(group)};
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) == 1) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("topic ", Quote(name), " would have two uses; give each a topic of its own"));
  }
  const auto& [input, output, dead_letters, tasks, leader, sums, priors] = names;
  ASSIGN_OR_RETURN(Admin admin, Admin::Make(options.cluster, stop));
  Topics topics;
  ASSIGN_OR_RETURN(topics.input, admin.Find(input));
  RETURN_IF_ERROR(CheckInputCleanup(topics.input));
  // The state is as safe as the events. The brokers' default is often one replica.
  const int replicas = topics.input.replicas;
  const int partitions = topics.input.partitions;
  ASSIGN_OR_RETURN(topics.tasks, OwnTopic(admin, tasks, {partitions, replicas, true}));
  ASSIGN_OR_RETURN(topics.leader, OwnTopic(admin, leader, {1, replicas, true}));
  ASSIGN_OR_RETURN(topics.sums, OwnTopic(admin, sums, {1, replicas, false}));
  ASSIGN_OR_RETURN(topics.priors, OwnTopic(admin, priors, {1, replicas, true}));
  ASSIGN_OR_RETURN(topics.output, admin.FindOrCreate(output, {partitions, replicas, false}));
  ASSIGN_OR_RETURN(topics.dead_letters, admin.FindOrCreate(dead_letters, {1, replicas, false}));
  for (const Topic* topic : {&topics.output, &topics.dead_letters}) {
    if (!topic->compacted) continue;
    server::Log(server::Level::kWarning,
                absl::StrCat("topic ", Quote(topic->name),
                             " is compacted, so it keeps only the last message of each task"));
  }
  return topics;
}

int PartitionOf(std::string_view key, const std::string& partitioner, int partitions) {
  const auto function = partitioner == "crc32"   ? rd_kafka_msg_partitioner_consistent
                        : partitioner == "fnv1a" ? rd_kafka_msg_partitioner_fnv1a
                                                 : rd_kafka_msg_partitioner_murmur2;
  return function(nullptr, key.data(), key.size(), partitions, nullptr, nullptr);
}

}  // namespace priorstream::kafka
