#ifndef PRIORSTREAM_KAFKA_WRITER_H_
#define PRIORSTREAM_KAFKA_WRITER_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "kafka/client.h"
#include "kafka/topics.h"

namespace priorstream::kafka {

// A message to write.
struct Record {
  const Topic* topic;
  int partition;
  std::string key;
  // Empty deletes the key from a compacted topic.
  std::string value;
  Properties headers = {};

  std::size_t bytes() const;
};

// Writes records in order, each once however often it has to be sent.
class Writer {
 public:
  // `room` is the least of the topics'. `defaults` and `required` are as in `Client`.
  static absl::StatusOr<std::unique_ptr<Writer>> Make(const Cluster& cluster, std::size_t room,
                                                      Properties defaults, Properties required);
  ~Writer();

  // Waits while the queue is full. It may report the failure of an earlier record.
  absl::Status Send(const Record& record);
  // Returns once every record is written, or one has failed.
  absl::Status Flush();

  rd_kafka_t* get() const { return client_->get(); }
  void ForgetFailure() { failure_ = {}; }
  // The offset after the last record that was written there.
  std::int64_t End(const Place& place) const;
  std::uint64_t written() const { return written_; }

 private:
  Writer() = default;
  void Delivered(const rd_kafka_message_t& message);

  absl::Status failure_;
  std::uint64_t written_ = 0;
  std::map<std::string, std::map<int, std::int64_t>, std::less<>> ends_;
  std::unique_ptr<Client> client_;
};

// Writes records and a group's offsets, all or none.
class Transactor {
 public:
  // Its transactional id is `id` after `prefix`, or after the user's transactional.id.
  Transactor(Cluster cluster, std::string prefix, std::uint64_t id, std::size_t room);

  // `generation` is needed with offsets. After Unavailable the transaction may have
  // committed or not, but it is decided before any later one. Other failures last.
  absl::Status Commit(std::span<const Record> records, const Offsets& offsets = {},
                      const rd_kafka_consumer_group_metadata_t* generation = nullptr);

  // After a commit that wrote there: the offset after its last record.
  std::int64_t End(const Place& place) const { return writer_->End(place); }

 private:
  absl::Status Begin();
  absl::Status Finish(std::span<const Record> records, const Offsets& offsets,
                      const rd_kafka_consumer_group_metadata_t* generation);

  const Cluster cluster_;
  std::string id_;
  const std::size_t room_;
  std::unique_ptr<Writer> writer_;
  bool initialised_ = false;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_WRITER_H_
