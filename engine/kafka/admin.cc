#include "kafka/admin.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "server/log.h"

namespace priorstream::kafka {
namespace {

constexpr int kAdminMilliseconds = 3000;
constexpr std::chrono::milliseconds kAdminPatience(3 * kAdminMilliseconds);
// A version of the widest model takes 9 MB, and its leader's state 13.
constexpr std::size_t kCreatedMessageBytes = std::size_t{16} << 20;
// What Kafka adds to a batch of one message, with some to spare.
constexpr std::size_t kFramingBytes = 512;

void TakeSettings(const rd_kafka_ConfigResource_t* result, Topic& topic) {
  std::size_t count = 0;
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
  topic.in_sync = static_cast<int>(number("min.insync.replicas", 1));
  topic.unclean = settings["unclean.leader.election.enable"] == "true";
  topic.compacted = absl::StrContains(settings["cleanup.policy"], "compact");
  topic.expires = absl::StrContains(settings["cleanup.policy"], "delete");
  topic.tombstone_life = std::chrono::milliseconds(number("delete.retention.ms", 86'400'000));
}

}  // namespace

absl::StatusOr<Admin> Admin::Make(const Cluster& cluster, const std::stop_token& stop, Ends ends) {
  const Properties required = {
      {"transactional.id", ""},
      {"isolation.level", ends == Ends::kDecided ? "read_committed" : "read_uncommitted"}};
  ASSIGN_OR_RETURN(auto client, Client::Make(cluster, {.required = required}));
  return Admin(std::move(client), stop);
}

absl::StatusOr<Topic> Admin::Find(const std::string& name) {
  Topic topic{name};
  RETURN_IF_ERROR(Patiently([&] { return Describe(topic); }));
  return topic;
}

absl::StatusOr<Topic> Admin::FindOrCreate(const std::string& name, const Shape& shape) {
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

absl::Status Admin::Patiently(absl::FunctionRef<absl::Status()> attempt) {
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

absl::StatusOr<Admin::Answer> Admin::Ask(
    const std::string& doing, std::chrono::milliseconds patience,
    absl::FunctionRef<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)> request) {
  const Owned<rd_kafka_queue_t, rd_kafka_queue_destroy> queue(rd_kafka_queue_new(client_->get()));
  const Owned<rd_kafka_AdminOptions_t, rd_kafka_AdminOptions_destroy> options(
      rd_kafka_AdminOptions_new(client_->get(), RD_KAFKA_ADMIN_OP_ANY));
  rd_kafka_AdminOptions_set_request_timeout(options.get(), static_cast<int>(patience.count()),
                                            nullptr, 0);
  request(options.get(), queue.get());
  // librdkafka does not always keep to its own limit.
  Answer event(rd_kafka_queue_poll(queue.get(), static_cast<int>(patience.count()) + 500));
  if (event == nullptr) return Failure(RD_KAFKA_RESP_ERR__TIMED_OUT, doing);
  // The client's own events would pile up.
  rd_kafka_poll(client_->get(), 0);
  const rd_kafka_resp_err_t code = rd_kafka_event_error(event.get());
  if (code != 0) return Failure(code, doing, rd_kafka_event_error_string(event.get()));
  return event;
}

absl::Status Admin::Describe(Topic& topic) {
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
  const absl::Status read = ReadSettings({&topic, 1}, kAdminPatience);
  // Another broker may not have heard of it yet.
  return absl::IsNotFound(read) ? absl::AbortedError("") : read;
}

absl::Status Admin::DeleteBefore(const Place& place, std::int64_t offset) {
  const std::string doing = "delete the old messages of " + place.Name();
  const Owned<rd_kafka_DeleteRecords_t, rd_kafka_DeleteRecords_destroy> before(
      rd_kafka_DeleteRecords_new(ListOf({{place, offset}}).get()));
  const std::chrono::milliseconds patience(kAdminMilliseconds);
  ASSIGN_OR_RETURN(const Answer event, Ask(doing, patience, [&](auto* options, auto* queue) {
                     rd_kafka_DeleteRecords_t* one = before.get();
                     rd_kafka_DeleteRecords(client_->get(), &one, 1, options, queue);
                   }));
  const rd_kafka_resp_err_t code =
      rd_kafka_DeleteRecords_result_offsets(rd_kafka_event_DeleteRecords_result(event.get()))
          ->elems[0]
          .err;
  return code == 0 ? absl::OkStatus() : Failure(code, doing);
}

absl::StatusOr<Admin::Bounds> Admin::BoundsOf(const Place& place,
                                              std::chrono::milliseconds patience) {
  Bounds bounds;
  const rd_kafka_resp_err_t code = rd_kafka_query_watermark_offsets(
      client_->get(), place.topic.c_str(), place.partition, &bounds.begin, &bounds.end,
      static_cast<int>(patience.count()));
  rd_kafka_poll(client_->get(), 0);
  if (code == 0) return bounds;
  // librdkafka would go on asking the leader that it knows, though that is dead.
  const Owned<rd_kafka_topic_t, rd_kafka_topic_destroy> topic(
      rd_kafka_topic_new(client_->get(), place.topic.c_str(), nullptr));
  const rd_kafka_metadata_t* answer = nullptr;
  if (topic != nullptr && rd_kafka_metadata(client_->get(), 0, topic.get(), &answer,
                                            static_cast<int>(patience.count())) == 0) {
    rd_kafka_metadata_destroy(answer);
  }
  return Failure(code, "find the end of " + place.Name());
}

absl::StatusOr<std::optional<std::string>> Admin::HolderOf(const std::string& group,
                                                           const std::string& topic) {
  const std::string doing = "describe the group " + Quote(group);
  const std::chrono::milliseconds patience(kAdminMilliseconds);
  ASSIGN_OR_RETURN(const Answer event, Ask(doing, patience, [&](auto* options, auto* queue) {
                     const char* name = group.c_str();
                     rd_kafka_DescribeConsumerGroups(client_->get(), &name, 1, options, queue);
                   }));
  std::size_t count = 0;
  const auto* const* groups = rd_kafka_DescribeConsumerGroups_result_groups(
      rd_kafka_event_DescribeConsumerGroups_result(event.get()), &count);
  if (count != 1) return Failure(RD_KAFKA_RESP_ERR__BAD_MSG, doing);
  if (const rd_kafka_error_t* error = rd_kafka_ConsumerGroupDescription_error(*groups)) {
    return Failure(rd_kafka_error_code(error), doing);
  }
  if (rd_kafka_ConsumerGroupDescription_state(*groups) != RD_KAFKA_CONSUMER_GROUP_STATE_STABLE) {
    return absl::AbortedError("");
  }
  for (std::size_t i = 0; i < rd_kafka_ConsumerGroupDescription_member_count(*groups); ++i) {
    const rd_kafka_MemberDescription_t* member =
        rd_kafka_ConsumerGroupDescription_member(*groups, i);
    const rd_kafka_topic_partition_list_t* given =
        rd_kafka_MemberAssignment_partitions(rd_kafka_MemberDescription_assignment(member));
    if (given == nullptr) continue;
    for (const rd_kafka_topic_partition_t& partition : std::span(given->elems, given->cnt)) {
      if (partition.topic == topic) return std::string(rd_kafka_MemberDescription_host(member));
    }
  }
  return std::nullopt;
}

absl::Status Admin::ReadSettings(std::span<Topic> topics, std::chrono::milliseconds patience) {
  const auto doing = [](const Topic& topic) {
    return "describe the settings of topic " + Quote(topic.name);
  };
  std::vector<Owned<rd_kafka_ConfigResource_t, rd_kafka_ConfigResource_destroy>> owned;
  std::vector<rd_kafka_ConfigResource_t*> resources;
  for (const Topic& topic : topics) {
    owned.emplace_back(rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topic.name.c_str()));
    resources.push_back(owned.back().get());
  }
  const auto request = [&](auto* options, auto* queue) {
    rd_kafka_DescribeConfigs(client_->get(), resources.data(), resources.size(), options, queue);
  };
  ASSIGN_OR_RETURN(const Answer event, Ask(doing(topics.front()), patience, request));
  std::size_t count = 0;
  const rd_kafka_ConfigResource_t** first = rd_kafka_DescribeConfigs_result_resources(
      rd_kafka_event_DescribeConfigs_result(event.get()), &count);
  const std::span results(first, count);
  for (Topic& topic : topics) {
    const auto result = std::ranges::find(results, topic.name, rd_kafka_ConfigResource_name);
    const rd_kafka_resp_err_t code = result == results.end()
                                         ? RD_KAFKA_RESP_ERR__BAD_MSG
                                         : rd_kafka_ConfigResource_error(*result);
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) {
      return Failure(code, doing(topic), "the right DescribeConfigs is missing");
    }
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
      return absl::NotFoundError("topic " + Quote(topic.name) + " has been deleted");
    }
    if (code != 0) return Failure(code, doing(topic));
    TakeSettings(*result, topic);
  }
  return absl::OkStatus();
}

absl::Status Admin::Create(const std::string& name, const Shape& shape) {
  const std::string doing = "create topic " + Quote(name);
  const Owned<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> topic(
      rd_kafka_NewTopic_new(name.c_str(), shape.partitions, shape.as_safe_as.replicas, nullptr, 0));
  const auto set = [&](const char* key, const std::string& value) {
    rd_kafka_NewTopic_set_config(topic.get(), key, value.c_str());
  };
  set("max.message.bytes", absl::StrCat(kCreatedMessageBytes));
  set("min.insync.replicas", absl::StrCat(shape.as_safe_as.in_sync));
  set("unclean.leader.election.enable", shape.as_safe_as.unclean ? "true" : "false");
  set("cleanup.policy", shape.compacted ? "compact" : "delete");
  if (shape.trimmed) {
    set("retention.ms", "-1");
    set("retention.bytes", "-1");
    set("segment.bytes", absl::StrCat(128 << 20));
    set("segment.ms", "3600000");
  }
  if (shape.compacted) {
    // Kafka compacts closed segments only. These bound a restore, and a forgotten task's stay.
    set("segment.bytes", absl::StrCat(128 << 20));
    set("segment.ms", "3600000");
    set("max.compaction.lag.ms", "86400000");
  }
  ASSIGN_OR_RETURN(const Answer event, Ask(doing, kAdminPatience, [&](auto* options, auto* queue) {
                     rd_kafka_NewTopic_t* one = topic.get();
                     rd_kafka_CreateTopics(client_->get(), &one, 1, options, queue);
                   }));
  std::size_t count = 0;
  const rd_kafka_topic_result_t* result =
      *rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(event.get()), &count);
  const rd_kafka_resp_err_t code = rd_kafka_topic_result_error(result);
  if (code == 0) server::Log(server::Level::kInfo, "created topic " + Quote(name));
  if (code == 0 || code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) return absl::OkStatus();
  return Failure(code, doing, rd_kafka_topic_result_error_string(result));
}

}  // namespace priorstream::kafka
