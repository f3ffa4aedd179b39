#include "kafka/membership.h"

#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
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

absl::StatusOr<std::unique_ptr<Membership>> Membership::Join(const Cluster& cluster,
                                                             const std::string& group,
                                                             const std::string& topic,
                                                             std::optional<Place> rider) {
  std::unique_ptr<Membership> membership(new Membership);
  membership->cluster_ = cluster;
  membership->group_ = group;
  membership->rider_ = std::move(rider);
  Client::Setup setup{
      RD_KAFKA_CONSUMER,
      {{"partition.assignment.strategy", "cooperative-sticky"},
       {"session.timeout.ms", "10000"},
       {"heartbeat.interval.ms", "500"}},
      {{"group.id", group}, {"enable.auto.commit", "false"}, {"transactional.id", ""}}};
  setup.on_rebalance = std::bind_front(&Membership::Rebalance, membership.get());
  ASSIGN_OR_RETURN(membership->client_, Client::Make(cluster, std::move(setup)));
  const Offsets subscription = {{{topic, RD_KAFKA_PARTITION_UA}, 0}};
  const rd_kafka_resp_err_t code =
      rd_kafka_subscribe(membership->client_->get(), ListOf(subscription).get());
  if (code != 0) return Failure(code, "join the group " + Quote(group));
  return membership;
}

absl::StatusOr<std::vector<Membership::Change>> Membership::Poll() {
  while (rd_kafka_message_t* polled = rd_kafka_consumer_poll(client_->get(), 0)) {
    const Message message(polled);
    if (polled->err != 0) RETURN_IF_ERROR(ConsumerFailure(client_->get(), *polled));
  }
  RETURN_IF_ERROR(failure_);
  if (rider_ && !vetted_ && generation_ != nullptr) RETURN_IF_ERROR(Vet());
  return std::exchange(changes_, {});
}

std::chrono::milliseconds Membership::session() const {
  return std::chrono::milliseconds(std::stol(PropertyOf(client_->get(), "session.timeout.ms")));
}

// It asks through a client of its own. One that has outlived the group's coordinator may wait for
// that for ever.
absl::Status Membership::Vet() {
  if (!vetting_) {
    ASSIGN_OR_RETURN(vetting_, Admin::Make(cluster_, {}));
  }
  const absl::StatusOr<std::optional<std::string>> host = vetting_->HolderOf(group_, rider_->topic);
  if (absl::IsAborted(host.status())) return absl::OkStatus();
  vetting_.reset();
  if (absl::IsUnavailable(host.status())) {
    WarnSparingly(Concern::kBroker, std::string(host.status().message()));
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(host.status());
  vetted_ = !host->has_value();
  if (vetted_) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "a worker of release 0.1.0 is in the group, at ", Quote(host->value_or("")),
      ", and the two releases cannot run together; stop all of those, then start these"));
}

// Kafka lets any commit pass that has neither a generation nor a member's id, and
// librdkafka clears both when it falls out of the group. It gets no new id until the
// rebalance callback has returned, so an id that is read second is in the metadata too.
void Membership::NoteGeneration(rd_kafka_t* consumer) {
  generation_.reset(rd_kafka_consumer_group_metadata(consumer));
  vetted_ = false;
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
    return;
  }
  // Every rebalance that completes ends with a gain, if only of nothing.
  if (gained) NoteGeneration(consumer);
  if (rd_kafka_assignment_lost(consumer) != 0) generation_.reset();
  for (const auto& partition : std::span(partitions->elems, partitions->cnt)) {
    Note({partition.topic, partition.partition}, gained);
    if (rider_ && partition.partition == 0) Note(*rider_, gained);
  }
}

void Membership::Note(const Place& place, bool gained) {
  changes_.push_back({place, gained});
  if (gained) {
    held_.insert(place);
  } else {
    held_.erase(place);
  }
}

}  // namespace priorstream::kafka
