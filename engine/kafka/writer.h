#ifndef PRIORSTREAM_KAFKA_WRITER_H_
#define PRIORSTREAM_KAFKA_WRITER_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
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

using Header = std::pair<std::string_view, std::string_view>;

// Writes records in order, each once however often it has to be sent.
class Writer {
 public:
  // `room` is the least of the topics'. `defaults` and `required` are as in `Client`.
  static absl::StatusOr<std::unique_ptr<Writer>> Make(const Cluster& cluster, std::size_t room,
                                                      Properties defaults, Properties required);
  ~Writer();

  // Waits while the queue is full. It may report the failure of an earlier record.
  absl::Status Send(const Record& record);
  absl::Status Send(const Topic& topic, int partition, std::string_view key, std::string_view value,
                    std::span<const Header> headers = {});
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
  std::map<std::string, Owned<rd_kafka_topic_t, rd_kafka_topic_destroy>> topics_;
};

// Writes records and a group's offsets, all or none.
class Transactor {
 public:
  // Its transactional id is `id` after `prefix`, or after the user's transactional.id.
  Transactor(Cluster cluster, std::string prefix, std::uint64_t id, std::size_t room);

  // Fences every earlier user of the id, and ends its open transaction. A commit does so too.
  absl::Status Prepare();

  // `generation` is needed with offsets. After Unavailable the transaction may have
  // committed or not, but it is decided before any later one. Other failures last.
  absl::Status Commit(std::span<const Record> records, const Offsets& offsets = {},
                      const rd_kafka_consumer_group_metadata_t* generation = nullptr);
  // The same, of all that `write` sends.
  absl::Status Commit(absl::FunctionRef<absl::Status(Writer&)> write, const Offsets& offsets = {},
                      const rd_kafka_consumer_group_metadata_t* generation = nullptr);

  // After a commit that wrote there: the offset after its last record.
  std::int64_t End(const Place& place) const { return writer_->End(place); }

 private:
  // Makes a call of librdkafka's, which can outstay its own time limit for good when a broker has
  // died. The writer is then left to it, and the next one fences that.
  Error Call(int milliseconds, std::function<rd_kafka_error_t*(rd_kafka_t*, int)> call);
  absl::Status Begin();
  absl::Status Finish(const Offsets& offsets, const rd_kafka_consumer_group_metadata_t* generation);

  const Cluster cluster_;
  std::string id_;
  const std::size_t room_;
  std::shared_ptr<Writer> writer_;
  bool initialised_ = false;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_WRITER_H_
