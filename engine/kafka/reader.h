#ifndef PRIORSTREAM_KAFKA_READER_H_
#define PRIORSTREAM_KAFKA_READER_H_

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "kafka/client.h"

namespace priorstream::kafka {

// An event, by which a topic is told from a later one of the same name. With no `hash`, none.
struct Mark {
  std::int64_t offset = 0;
  std::uint64_t hash = 0;

  bool operator==(const Mark&) const = default;
};

// A message, or news of its partition. It must not outlive its reader.
class Message {
 public:
  explicit Message(rd_kafka_message_t* message) : message_(message) {}

  // All that is committed has been read, up to `offset`.
  bool is_end() const { return message_->err == RD_KAFKA_RESP_ERR__PARTITION_EOF; }
  // The partition no longer has the offset that was asked for. Reading it has stopped.
  bool is_gap() const { return message_->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET; }

  std::string_view topic() const { return rd_kafka_topic_name(message_->rkt); }
  int partition() const { return message_->partition; }
  std::int64_t offset() const { return message_->offset; }
  // In milliseconds, or -1.
  std::int64_t timestamp() const { return rd_kafka_message_timestamp(message_.get(), nullptr); }
  // Where to go on after this.
  std::int64_t next_offset() const { return offset() + (is_end() ? 0 : 1); }
  std::string_view key() const { return {static_cast<char*>(message_->key), message_->key_len}; }
  std::string_view value() const { return {static_cast<char*>(message_->payload), message_->len}; }
  Mark mark() const;
  Properties headers() const;
  std::optional<std::string_view> header(const char* name) const;
  // Frees what those two have unpacked, which costs least while it is in the processor's cache.
  // They can be called again.
  void PackHeaders();

 private:
  Owned<rd_kafka_message_t, rd_kafka_message_destroy> message_;
};

// Reads what is committed in chosen partitions, apart from any group's membership.
class Reader {
 public:
  // librdkafka wants a group's name even so. A reader of `events` reads one topic, and fails if
  // that is made anew. For it alone, the user's auto.offset.reset may close a gap.
  static absl::StatusOr<Reader> Make(const Cluster& cluster, const std::string& group, bool events);

  // Offset 0 means whatever the partition begins with.
  absl::Status Start(const Place& place, std::int64_t offset);
  // Offset 0 is a gap too, if the partition no longer has it. `last` is the last event before it.
  absl::Status StartExactly(const Place& place, std::int64_t offset, Mark last = {});
  // Nothing more of the partition is returned, though it may have been fetched.
  absl::Status Stop(const Place& place);
  // After a gap, from the beginning.
  absl::Status Restart(const Place& place);

  // Fails only if waiting would not help.
  absl::StatusOr<std::optional<Message>> Next(std::chrono::milliseconds wait);

  // The partition's first offset and its end, as of the last fetch.
  std::optional<std::int64_t> Begin(const Place& place) const { return Bounds(place).first; }
  std::optional<std::int64_t> End(const Place& place) const { return Bounds(place).second; }

 private:
  // How far a partition of events has been read. After a pause, its last event is read again.
  struct Trail {
    std::int64_t next = 0;
    Mark last;
    std::chrono::steady_clock::time_point time;
    bool retracing = false;
  };

  Reader(std::unique_ptr<Client> client, bool events)
      : client_(std::move(client)), events_(events) {}
  absl::Status Assign(const Place& place, std::int64_t offset);
  // Whether the message is one for the caller.
  absl::StatusOr<bool> Track(const Message& message);
  std::pair<std::optional<std::int64_t>, std::optional<std::int64_t>> Bounds(
      const Place& place) const;

  std::unique_ptr<Client> client_;
  bool events_;
  std::map<int, Trail> trails_;
};

// Whether the property lets a reader of events go on past a gap.
bool SkipsGaps(const Properties::value_type& property);
// The errors for a gap at `offset`, and for a partition that does not have what it had there.
absl::Status LostEvents(const Place& place, std::int64_t offset);
absl::Status MadeAnew(const Place& place, std::int64_t offset);

// OK for an error of a consumer's that it gets over by itself, which is logged.
absl::Status ConsumerFailure(rd_kafka_t* consumer, const rd_kafka_message_t& error);

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_READER_H_
