#include "kafka/reader.h"

#include <xxhash.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "api/messages.h"
#include "api/status_macros.h"

namespace priorstream::kafka {
namespace {

// No broker takes part in a change of assignment, so waiting would not help.
absl::Status Lasting(const Error& error, const Place& place) {
  if (error == nullptr) return absl::OkStatus();
  return absl::InternalError(Failure(error, "start or stop reading " + place.Name()).message());
}

}  // namespace

Mark Message::mark() const {
  const auto time = static_cast<std::uint64_t>(rd_kafka_message_timestamp(message_.get(), nullptr));
  return {offset(), XXH3_64bits_withSeed(message_->payload, message_->len, time) | 1};
}

Properties Message::headers() const {
  Properties all;
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(message_.get(), &headers) != 0) return all;
  const char* name = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  while (rd_kafka_header_get_all(headers, all.size(), &name, &value, &size) == 0) {
    all.emplace_back(name, std::string_view(static_cast<const char*>(value), size));
  }
  return all;
}

std::optional<std::string_view> Message::header(const char* name) const {
  rd_kafka_headers_t* headers = nullptr;
  const void* value = nullptr;
  std::size_t size = 0;
  if (rd_kafka_message_headers(message_.get(), &headers) != 0 ||
      rd_kafka_header_get_last(headers, name, &value, &size) != 0) {
    return std::nullopt;
  }
  return std::string_view(static_cast<const char*>(value), size);
}

void Message::PackHeaders() {
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_detach_headers(message_.get(), &headers) == 0) {
    rd_kafka_headers_destroy(headers);
  }
}

absl::StatusOr<Reader> Reader::Make(const Cluster& cluster, const std::string& group, bool events) {
  for (const auto& [name, value] : cluster.properties) {
    // librdkafka takes a topic's property with that prefix too.
    if (absl::StripPrefix(name, "topic.") != "auto.offset.reset") continue;
    if (value == "earliest" || value == "error") continue;
    return absl::InvalidArgumentError(absl::StrCat("auto.offset.reset = ", Quote(value),
                                                   " would skip events; give earliest or error"));
  }
  // A partition that is started waits for the fetch that is under way.
  Client::Setup setup{RD_KAFKA_CONSUMER,
                      {{"fetch.wait.max.ms", "50"}, {"check.crcs", "true"}},
                      {{"group.id", group},
                       {"enable.auto.commit", "false"},
                       {"transactional.id", ""},
                       {"enable.partition.eof", "true"},
                       {"isolation.level", "read_committed"}}};
  // It would pause for a second whenever it is well ahead. Older releases cannot be told not to.
  constexpr int kHasQueueBackoff = 0x020200ff;
  if (rd_kafka_version() >= kHasQueueBackoff) {
    setup.defaults.emplace_back("fetch.queue.backoff.ms", "20");
  }
  (events ? setup.defaults : setup.required).emplace_back("auto.offset.reset", "error");
  ASSIGN_OR_RETURN(auto client, Client::Make(cluster, std::move(setup)));
  return Reader(std::move(client), events);
}

absl::Status Reader::Start(const Place& place, std::int64_t offset) {
  return StartExactly(place, offset == 0 ? RD_KAFKA_OFFSET_BEGINNING : offset);
}

absl::Status Reader::StartExactly(const Place& place, std::int64_t offset, Mark last) {
  const bool retraces = events_ && last.hash != 0;
  if (events_) trails_[place.partition] = {offset, last, {}, retraces};
  return Assign(place, retraces ? last.offset : offset);
}

absl::Status Reader::Assign(const Place& place, std::int64_t offset) {
  const PartitionList list = ListOf({{place, offset}});
  return Lasting(Error(rd_kafka_incremental_assign(client_->get(), list.get())), place);
}

absl::Status Reader::Stop(const Place& place) {
  const PartitionList list = ListOf({{place, RD_KAFKA_OFFSET_INVALID}});
  return Lasting(Error(rd_kafka_incremental_unassign(client_->get(), list.get())), place);
}

absl::Status Reader::Restart(const Place& place) {
  RETURN_IF_ERROR(Stop(place));
  return Start(place, 0);
}

absl::StatusOr<std::optional<Message>> Reader::Next(std::chrono::milliseconds wait) {
  while (rd_kafka_message_t* polled =
             rd_kafka_consumer_poll(client_->get(), static_cast<int>(wait.count()))) {
    Message message(polled);
    if (polled->err != 0 && !message.is_end() && !message.is_gap()) {
      RETURN_IF_ERROR(ConsumerFailure(client_->get(), *polled));
      break;
    }
    if (!events_) return message;
    ASSIGN_OR_RETURN(const bool wanted, Track(message));
    if (wanted) return message;
  }
  return std::nullopt;
}

// Kafka serves an offset of a new topic as if it were the old one's, once it has that many.
absl::StatusOr<bool> Reader::Track(const Message& message) {
  constexpr auto kPause = std::chrono::seconds(2);
  Trail& trail = trails_[message.partition()];
  const auto place = [&] { return Place{std::string(message.topic()), message.partition()}; };
  const auto move_to = [&](std::int64_t offset) -> absl::StatusOr<bool> {
    RETURN_IF_ERROR(Stop(place()));
    RETURN_IF_ERROR(Assign(place(), offset));
    return false;
  };
  const bool retraced = std::exchange(trail.retracing, false);
  if (message.is_gap()) {
    trail.last = {};
    return retraced ? move_to(trail.next) : true;
  }
  const auto now = std::chrono::steady_clock::now();
  const Mark mark = message.is_end() ? trail.last : message.mark();
  if (retraced && !message.is_end() && mark == trail.last) {
    trail.time = now;
    return false;
  }
  if (message.offset() < trail.next && (retraced || !message.is_end())) {
    return MadeAnew(place(), trail.next);
  }
  if (!retraced && trail.last.hash != 0 && now > trail.time + kPause) {
    trail.retracing = true;
    return move_to(trail.last.offset);
  }
  trail = {message.next_offset(), mark, now};
  return true;
}

std::pair<std::optional<std::int64_t>, std::optional<std::int64_t>> Reader::Bounds(
    const Place& place) const {
  std::int64_t low = 0;
  std::int64_t high = 0;
  const rd_kafka_resp_err_t code = rd_kafka_get_watermark_offsets(
      client_->get(), place.topic.c_str(), place.partition, &low, &high);
  const auto known = [&](std::int64_t offset) {
    return code == 0 && offset >= 0 ? std::optional(offset) : std::nullopt;
  };
  return {known(low), known(high)};
}

bool SkipsGaps(const Properties::value_type& property) {
  return absl::StripPrefix(property.first, "topic.") == "auto.offset.reset" &&
         property.second == "earliest";
}

absl::Status LostEvents(const Place& place, std::int64_t offset) {
  return absl::DataLossError(absl::StrCat(
      place.Name(), " no longer has offset ", offset,
      ": events were deleted before they were learned, or the topic was made anew. To go on "
      "without them, give --kafka auto.offset.reset=earliest"));
}

absl::Status MadeAnew(const Place& place, std::int64_t offset) {
  return absl::DataLossError(
      absl::StrCat(place.Name(), " no longer has the events that were learned up to offset ",
                   offset, ", as when a topic is made anew; start a group of another name"));
}

absl::Status ConsumerFailure(rd_kafka_t* consumer, const rd_kafka_message_t& error) {
  std::array<char, 512> text{};
  if (rd_kafka_fatal_error(consumer, text.data(), text.size()) != 0) {
    return absl::FailedPreconditionError(absl::StrCat("cannot read from Kafka: ", text.data()));
  }
  const std::string what =
      error.rkt == nullptr
          ? "from Kafka"
          : absl::StrCat(Place{rd_kafka_topic_name(error.rkt), error.partition}.Name(),
                         " at offset ", error.offset);
  absl::Status status = Failure(error.err, "read " + what, rd_kafka_message_errstr(&error));
  // A whole batch that cannot be unpacked: which events it holds is not known.
  if (error.err == RD_KAFKA_RESP_ERR__BAD_COMPRESSION ||
      error.err == RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED) {
    return absl::DataLossError(absl::StrCat(
        status.message(), "; if it is too large, raise --kafka receive.message.max.bytes"));
  }
  // One that fails its checksum, which librdkafka would step over.
  if (error.err == RD_KAFKA_RESP_ERR__BAD_MSG) return absl::DataLossError(status.message());
  if (!absl::IsUnavailable(status)) return status;
  WarnSparingly(Concern::kBroker, std::string(status.message()));
  return absl::OkStatus();
}

}  // namespace priorstream::kafka
