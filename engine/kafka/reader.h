#ifndef PRIORSTREAM_KAFKA_READER_H_
#define PRIORSTREAM_KAFKA_READER_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "kafka/client.h"

namespace priorstream::kafka {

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
  // Where to go on after this.
  std::int64_t next_offset() const { return offset() + (is_end() ? 0 : 1); }
  std::string_view key() const { return {static_cast<char*>(message_->key), message_->key_len}; }
  std::string_view value() const { return {static_cast<char*>(message_->payload), message_->len}; }
  Properties headers() const;
  std::optional<std::string_view> header(const char* name) const;

 private:
  Owned<rd_kafka_message_t, rd_kafka_message_destroy> message_;
};

// Reads what is committed in chosen partitions, apart from any group's membership.
class Reader {
 public:
  // librdkafka wants a group's name even so. With `resets`, the user's auto.offset.reset
  // may close a gap.
  static absl::StatusOr<Reader> Make(const Cluster& cluster, const std::string& group, bool resets);

  // Offset 0 means whatever the partition begins with.
  absl::Status Start(const Place& place, std::int64_t offset);
  // Offset 0 is a gap too, if the partition no longer has it.
  absl::Status StartExactly(const Place& place, std::int64_t offset);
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
  explicit Reader(std::unique_ptr<Client> client) : client_(std::move(client)) {}
  std::pair<std::optional<std::int64_t>, std::optional<std::int64_t>> Bounds(
      const Place& place) const;

  std::unique_ptr<Client> client_;
};

// OK for an error of a consumer's that it gets over by itself, which is logged.
absl::Status ConsumerFailure(rd_kafka_t* consumer, const rd_kafka_message_t& error);

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_READER_H_
