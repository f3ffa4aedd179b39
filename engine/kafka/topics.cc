#include "kafka/topics.h"

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "kafka/client.h"
#include "server/log.h"

namespace priorstream::kafka {
namespace {

constexpr int kAdminMilliseconds = 3000;
// A version of the widest model takes 9 MB, and its leader's state 13.
constexpr std::size_t kCreatedMessageBytes = std::size_t{16} << 20;
// What Kafka adds to a batch of one message, with some to spare.
constexpr std::size_t kFramingBytes = 512;

using Event = Owned<rd_kafka_event_t, rd_kafka_event_destroy>;

struct Shape {
  int partitions;
  int replicas;
  bool compacted;
};

class Admin {
 public:
  static absl::StatusOr<Admin> Make(const Cluster& cluster, const std::stop_token& stop) {
    ASSIGN_OR_RETURN(auto client, Client::Make(cluster, {.required = {{"transactional.id", ""}}}));
    return Admin(std::move(client), stop);
  }

  absl::StatusOr<Topic> Find(const std::string& name) {
    Topic topic{name};
    RETURN_IF_ERROR(Patiently([&] { return Describe(topic); }));
    return topic;
  }

  absl::StatusOr<Topic> FindOrCreate(const std::string& name, const Shape& shape) {
    Topic topic{name};
    RETURN_IF_ERROR(Patiently([&] {
      absl::Status found = Describe(topic);
      if (!absl::IsNotFound(found)) return found;
      RETURN_IF_ERROR(Create(name, shape));
      // A broker hears of a new topic a moment after the controller.
      return Describe(topic).ok() ? absl::OkStatus() : absl::AbortedError("");
    }));
    return topic;
  }

 private:
  Admin(std::unique_ptr<Client> client, std::stop_token stop)
      : client_(std::move(client)), stop_(std::move(stop)) {}

  absl::Status Patiently(absl::FunctionRef<absl::Status()> attempt) {
    while (!stop_.stop_requested()) {
      absl::Status status = attempt();
      if (!absl::IsUnavailable(status) && !absl::IsAborted(status)) return status;
      rd_kafka_poll(client_->get(), 50);
      RETURN_IF_ERROR(client_->refusal());
      if (absl::IsUnavailable(status)) {
        WarnSparingly(Concern::kBroker, absl::StrCat("waiting for Kafka: ", status.message()));
      }
    }
    return Stopped();
  }

  absl::StatusOr<Event> Ask(
      const std::string& doing,
      absl::FunctionRef<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)> request) {
    const Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> queue(rd_kafka_queue_new(client_->get()));
    const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
        rd_kafka_AdminOptions_new(client_->get(), RD_KAFKA_ADMIN_OP_ANY));
    rd_kafka_AdminOptions_set_request_timeout(options.get(), 3 * kAdminMilliseconds, nullptr, 0);
    request(options.get(), queue.get());
    Event event(rd_kafka_queue_poll(queue.get(), -1));
    const rd_kafka_resp_err_t code = rd_kafka_event_error(event.get());
    if (code != 0) return Failure(code, doing, rd_kafka_event_error_string(event.get()));
    return event;
  }

  absl::Status Describe(Topic& topic) {
    const std::string doing = "describe topic " + Quote(topic.name);
    const Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> handle(
        rd_kafka_topic_new(client_->get(), topic.name.c_str(), nullptr));
    if (handle == nullptr) return Failure(rd_kafka_last_error(), doing);
    const rd_kafka_metadata_t* answer = nullptr;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(client_->get(), 0, handle.get(), &answer, kAdminMilliseconds);
    if (code != 0) return Failure(code, doing);
    const Owned<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(answer);
    code = metadata->topic_cnt == 1 ? metadata->topics[0].err : RD_KAFKA_RESP_ERR__BAD_MSG;
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
      return absl::NotFoundError(absl::StrCat(
          "topic ", Quote(topic.name),
          " does not exist; create it with as many partitions as there will ever be workers"));
    }
    if (code != 0) return Failure(code, doing);
    topic.partitions = metadata->topics[0].partition_cnt;
    if (topic.partitions == 0) return Failure(RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE, doing);
    topic.replicas = metadata->topics[0].partitions[0].replica_cnt;
    return ReadSettings(doing, topic);
  }

  absl::Status ReadSettings(const std::string& doing, Topic& topic) {
    const Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy> resource(
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.name.c_str()));
    ASSIGN_OR_RETURN(const Event event, Ask(doing, [&](auto* options, auto* queue) {
                       rd_kafka_ConfigResource_t* one = resource.get();
                       rd_kafka_DescribeConfigs(client_->get(), &one, 1, options, queue);
                     }));
    std::size_t count = 0;
    const rd_kafka_ConfigResource_t* result = *rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(event.get()), &count);
    if (const rd_kafka_resp_err_t code = rd_kafka_ConfigResource_error(result); code != 0) {
      return Failure(code, "read the settings to " + doing);
    }
    const rd_kafka_ConfigEntry_t** entries = rd_kafka_ConfigResource_configs(result, &count);
    std::map<std::string, std::string> settings;
    for (const rd_kafka_ConfigEntry_t* entry : std::span(entries, count)) {
      settings[rd_kafka_ConfigEntry_name(entry)] =
          std::string(absl::NullSafeStringView(rd_kafka_ConfigEntry_value(entry)));
    }
    const auto number = [&](const char* name, std::int64_t kafkas_default) {
      std::int64_t value = 0;
      return absl::SimpleAtoi(settings[name], &value) ? value : kafkas_default;
    };
    const auto bytes = static_cast<std::size_t>(number("max.message.bytes", 1 << 20));
    topic.room = std::clamp(bytes, 2 * kFramingBytes, kCreatedMessageBytes) - kFramingBytes;
    topic.compacted = absl::StrContains(settings["cleanup.policy"], "compact");
    topic.expires = absl::StrContains(settings["cleanup.policy"], "delete");
    topic.tombstone_life = std::chrono::milliseconds(number("delete.retention.ms", 86'400'000));
    return absl::OkStatus();
  }

  absl::Status Create(const std::string& name, const Shape& shape) {
    const std::string doing = "create topic " + Quote(name);
    const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> topic(
        rd_kafka_NewTopic_new(name.c_str(), shape.partitions, shape.replicas, nullptr, 0));
    const auto set = [&](const char* key, const std::string& value) {
      rd_kafka_NewTopic_set_config(topic.get(), key, value.c_str());
    };
    set("max.message.bytes", absl::StrCat(kCreatedMessageBytes));
    set("cleanup.policy", shape.compacted ? "compact" : "delete");
    if (shape.compacted) {
      // Kafka compacts closed segments only. These bound a restore, and a forgotten task's stay.
      set("segment.bytes", absl::StrCat(128 << 20));
      set("segment.ms", "3600000");
      set("max.compaction.lag.ms", "86400000");
    }
    ASSIGN_OR_RETURN(const Event event, Ask(doing, [&](auto* options, auto* queue) {
                       rd_kafka_NewTopic_t* one = topic.get();
                       rd_kafka_CreateTopics(client_->get(), &one, 1, options, queue);
                     }));
    std::size_t count = 0;
    const rd_kafka_topic_result_t* result = *rd_kafka_CreateTopics_result_topics(
        rd_kafka_event_CreateTopics_result(event.get()), &count);
    const rd_kafka_resp_err_t code = rd_kafka_topic_result_error(result);
    if (code == 0) server::Log(server::Level::kInfo, "created topic " + Quote(name));
    if (code == 0 || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) return absl::OkStatus();
    return Failure(code, doing, rd_kafka_topic_result_error_string(result));
  }

  std::unique_ptr<Client> client_;
  std::stop_token stop_;
};

// One of the topics that only the workers use.
absl::StatusOr<Topic> OwnTopic(Admin& admin, const std::string& name, const Shape& shape) {
  const auto [partitions, replicas, compacted] = shape;
  ASSIGN_OR_RETURN(Topic topic, admin.FindOrCreate(name, shape));
  if (topic.partitions != partitions) {
    return absl::FailedPreconditionError(absl::StrCat(
        "topic ", Quote(name), " has ", topic.partitions, " partitions and needs ", partitions,
        ". A group's tasks cannot move to other partitions: if the input topic has grown, start "
        "a new group on a new topic"));
  }
  if (topic.compacted != compacted || topic.expires == compacted) {
    return absl::FailedPreconditionError(
        absl::StrCat("topic ", Quote(name), " would lose the group's state; set its ",
                     "cleanup.policy to ", compacted ? "compact" : "delete"));
  }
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
  // The state is as safe as the events. The brokers' default is often one replica.
  const int replicas = topics.input.replicas;
  const int partitions = topics.input.partitions;
  ASSIGN_OR_RETURN(topics.tasks, OwnTopic(admin, tasks, {partitions, replicas, true}));
  ASSIGN_OR_RETURN(topics.leader, OwnTopic(admin, leader, {1, replicas, true}));
  ASSIGN_OR_RETURN(topics.sums, OwnTopic(admin, sums, {1, replicas, false}));
  ASSIGN_OR_RETURN(topics.priors, OwnTopic(admin, priors, {1, replicas, true}));
  ASSIGN_OR_RETURN(topics.output, admin.FindOrCreate(output, {partitions, replicas, false}));
  ASSIGN_OR_RETURN(topics.dead_letters, admin.FindOrCreate(dead_letters, {1, replicas, false}));
  return topics;
}

int PartitionOf(std::string_view key, const std::string& partitioner, int partitions) {
  const auto function = partitioner == "crc32"   ? rd_kafka_msg_partitioner_consistent
                        : partitioner == "fnv1a" ? rd_kafka_msg_partitioner_fnv1a
                                                 : rd_kafka_msg_partitioner_murmur2;
  return function(nullptr, key.data(), key.size(), partitions, nullptr, nullptr);
}

}  // namespace priorstream::kafka
