#include "kafka/membership.h"

#include <array>
#include <span>
#include <utility>

#include "api/messages.h"
#include "api/status_macros.h"
#include "kafka/reader.h"

namespace priorstream::kafka {
namespace {

std::string MemberId(rd_kafka_t* consumer) {
  char* text = rd_kafka_memberid(consumer);
  std::string id(absl::NullSafeStringView(text));
  rd_kafka_mem_free(consumer, text);
  return id;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Membership>> Membership::Join(
    const Cluster& cluster, const std::string& group, const std::vector<std::string>& topics) {
  std::unique_ptr<Membership> membership(new Membership);
  Client::Setup setup{
      RD_KAFKA_CONSUMER,
      {{"partition.assignment.strategy", "cooperative-sticky"},
       {"session.timeout.ms", "10000"},
       {"heartbeat.interval.ms", "500"}},
      {{"group.id", group}, {"enable.auto.commit", "false"}, {"transactional.id", ""}}};
  setup.on_rebalance = std::bind_front(&Membership::Rebalance, membership.get());
  ASSIGN_OR_RETURN(membership->client_, Client::Make(cluster, std::move(setup)));
  Offsets subscription;
  for (const std::string& topic : topics) subscription[{topic, RD_KAFKA_PARTITION_UA}] = 0;
  const rd_kafka_resp_err_t code =
      rd_kafka_subscribe(membership->client_->get(), ListOf(subscription).get());
  if (code != 0) return Failure(code, "join the group " + Quote(group));
  return membership;
}

Membership::~Membership() {
  if (client_ != nullptr) rd_kafka_consumer_close(client_->get());
}

absl::StatusOr<std::vector<Membership::Change>> Membership::Poll() {
  while (rd_kafka_message_t* polled = rd_kafka_consumer_poll(client_->get(), 0)) {
    const Message message(polled);
    if (polled->err != 0) RETURN_IF_ERROR(ConsumerFailure(client_->get(), *polled));
  }
  RETURN_IF_ERROR(failure_);
  return std::exchange(changes_, {});
}

std::chrono::milliseconds Membership::session() const {
  std::array<char, 32> text{};
  std::size_t size = text.size();
  rd_kafka_conf_get(rd_kafka_conf(client_->get()), "session.timeout.ms", text.data(), &size);
  return std::chrono::milliseconds(std::stol(text.data()));
}

// Kafka lets any commit pass that has neither a generation nor a member's id, and
// librdkafka clears both when it falls out of the group. It gets no new id until the
// rebalance callback has returned, so an id that is read second is in the metadata too.
void Membership::NoteGeneration(rd_kafka_t* consumer) {
  generation_.reset(rd_kafka_consumer_group_metadata(consumer));
  const std::string id = MemberId(consumer);
  if (id.empty()) generation_.reset();
  // A static member can expire and join again without being told that it lost anything.
  if (std::exchange(id_, id) == id) return;
  for (const Place& place : held_) changes_.push_back({place, true});
}

void Membership::Rebalance(rd_kafka_t* consumer, rd_kafka_resp_err_t event,
                           rd_kafka_topic_partition_list_t* partitions) {
  const bool gained = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
  if (!gained && event != RD_KAFKA_RESP_ERR__REVOKE_PARTITIONS) {
    failure_.Update(Failure(event, "follow a rebalance"));
    rd_kafka_assign(consumer, nullptr);
    return;
  }
  // Every rebalance that completes ends with a gain, if only of nothing.
  if (gained) NoteGeneration(consumer);
  if (rd_kafka_assignment_lost(consumer) != 0) generation_.reset();
  for (rd_kafka_topic_partition_t& partition : std::span(partitions->elems, partitions->cnt)) {
    const Place place{partition.topic, partition.partition};
    changes_.push_back({place, gained});
    if (gained) {
      held_.insert(place);
    } else {
      held_.erase(place);
    }
    partition.offset = RD_KAFKA_OFFSET_END;
  }
  if (absl::NullSafeStringView(rd_kafka_rebalance_protocol(consumer)) == "COOPERATIVE") {
    const auto change = gained ? rd_kafka_incremental_assign : rd_kafka_incremental_unassign;
    failure_.Update(Failure(Error(change(consumer, partitions)), "follow a rebalance"));
  } else {
    rd_kafka_assign(consumer, gained ? partitions : nullptr);
  }
  if (gained) rd_kafka_pause_partitions(consumer, partitions);
}

}  // namespace priorstream::kafka
