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

// One that an earlier release or an operator has made may be less safe than the input.
absl::StatusOr<Topic> SafeTopic(Admin& admin, const std::string& name, const Admin::Shape& shape) {
  ASSIGN_OR_RETURN(Topic topic, admin.FindOrCreate(name, shape));
  const Topic& input = shape.as_safe_as;
  const int wanted = std::min(input.in_sync, input.replicas);
  if (const int least = std::min(topic.in_sync, topic.replicas); least < wanted) {
    server::Log(server::Level::kWarning,
                absl::StrCat("a commit to topic ", Quote(name), " may rest on ", least,
                             " of its replicas, where an event rests on ", wanted,
                             "; give it the replicas and min.insync.replicas of the input"));
  }
  return topic;
}

// One of the topics that only the workers use.
absl::StatusOr<Topic> OwnTopic(Admin& admin, const std::string& name, const Admin::Shape& shape) {
  const auto& [partitions, input, compacted, trimmed] = shape;
  ASSIGN_OR_RETURN(Topic topic, SafeTopic(admin, name, shape));
  if (topic.partitions != partitions) {
    return absl::FailedPreconditionError(absl::StrCat(
        "topic ", Quote(name), " has ", topic.partitions, " partitions and needs ", partitions,
        ". A group's tasks cannot move to other partitions: if the input topic has grown, start "
        "a new group on a new topic"));
  }
  RETURN_IF_ERROR(CheckOwnCleanup(topic, compacted));
  return topic;
}

auto NamesOf(const WorkerOptions& options) {
  const std::string& group = options.group;
  const auto named = [&](const std::string& given, const char* suffix) {
    return given.empty() ? group + suffix : given;
  };
  return std::array{options.input.topic,
                    named(options.output_topic, ".predictions"),
                    named(options.dead_letter_topic, ".dead-letters"),
                    group + ".tasks",
                    group + ".leader",
                    group + ".sums",
                    PriorsTopic(group)};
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

absl::Status CheckTopicUses(const WorkerOptions& options) {
  const auto names = NamesOf(options);
  for (const std::string& name : names) {
    if (std::ranges::count(names, name) == 1) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("topic ", Quote(name), " would have two uses; give each a topic of its own"));
  }
  return absl::OkStatus();
}

absl::StatusOr<Topic> FindTopic(const Cluster& cluster, const std::string& name,
                                const std::stop_token& stop) {
  ASSIGN_OR_RETURN(Admin admin, Admin::Make(cluster, stop));
  return admin.Find(name);
}

absl::StatusOr<Topics> PrepareTopics(const WorkerOptions& options, const std::stop_token& stop,
                                     bool shares) {
  const auto names = NamesOf(options);
  const auto& [input, output, dead_letters, tasks, leader, sums, priors] = names;
  ASSIGN_OR_RETURN(Admin admin, Admin::Make(options.cluster, stop));
  Topics topics;
  ASSIGN_OR_RETURN(topics.input, admin.Find(input));
  RETURN_IF_ERROR(CheckInputCleanup(topics.input));
  // The state is as safe as the events. The brokers' default is often one replica.
  const Topic& like = topics.input;
  const int partitions = topics.input.partitions;
  ASSIGN_OR_RETURN(topics.tasks, OwnTopic(admin, tasks, {partitions, like, true}));
  ASSIGN_OR_RETURN(topics.leader, OwnTopic(admin, leader, {1, like, true}));
  if (shares) {
    ASSIGN_OR_RETURN(topics.sums, OwnTopic(admin, sums, {1, like, false, /*trimmed=*/true}));
  }
  ASSIGN_OR_RETURN(topics.priors, OwnTopic(admin, priors, {1, like, true}));
  ASSIGN_OR_RETURN(topics.output, SafeTopic(admin, output, {partitions, like, false}));
  ASSIGN_OR_RETURN(topics.dead_letters, SafeTopic(admin, dead_letters, {1, like, false}));
  for (const Topic* topic : {&topics.output, &topics.dead_letters}) {
    if (!topic->compacted) continue;
    server::Log(server::Level::kWarning,
                absl::StrCat("topic ", Quote(topic->name),
                             " is compacted, so it keeps only the last message of each task"));
  }
  return topics;
}

absl::Status NotOneGroup(const Topics& topics) {
  return absl::DataLossError(absl::StrCat(
      "topics ", Quote(topics.tasks.name), ", ", Quote(topics.leader.name), " and ",
      Quote(topics.priors.name),
      " are not of one group, as when one has been deleted; start a group of another name"));
}

const std::string& KeyOf(const v1::Request& request) {
  if (request.has_observe()) return request.observe().task();
  return request.has_retract() ? request.retract().task() : request.forget_task().task();
}

int PartitionOf(std::string_view key, const std::string& partitioner, int partitions) {
  const auto function = partitioner == "crc32"   ? rd_kafka_msg_partitioner_consistent
                        : partitioner == "fnv1a" ? rd_kafka_msg_partitioner_fnv1a
                                                 : rd_kafka_msg_partitioner_murmur2;
  return function(nullptr, key.data(), key.size(), partitions, nullptr, nullptr);
}

}  // namespace priorstream::kafka
