#include "kafka/writer.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"

namespace priorstream::kafka {
namespace {

// For a call that is safe to give up or to repeat.
constexpr int kWaitMilliseconds = 2000;
// Without a limit of its own, a commit waits for as long as the broker is away.
constexpr int kCommitMilliseconds = 10'000;
// The lengths of a header's name and value.
constexpr std::size_t kHeaderBytes = 8;

std::shared_ptr<rd_kafka_consumer_group_metadata_t> CopyOf(
    const rd_kafka_consumer_group_metadata_t* generation) {
  void* bytes = nullptr;
  std::size_t size = 0;
  rd_kafka_consumer_group_metadata_t* copy = nullptr;
  const Error unwritten(rd_kafka_consumer_group_metadata_write(generation, &bytes, &size));
  const Error unread(rd_kafka_consumer_group_metadata_read(&copy, bytes, size));
  rd_kafka_mem_free(nullptr, bytes);
  return GroupMetadata(copy);
}

}  // namespace

std::size_t Record::bytes() const {
  std::size_t total = key.size() + value.size();
  for (const auto& [name, text] : headers) total += name.size() + text.size() + kHeaderBytes;
  return total;
}

absl::StatusOr<std::unique_ptr<Writer>> Writer::Make(const Cluster& cluster, std::size_t room,
                                                     Properties defaults, Properties required) {
  std::unique_ptr<Writer> writer(new Writer);
  // A topic's limit holds for a whole batch. A single message is checked in `Send`.
  defaults.insert(defaults.end(),
                  {{"batch.size", absl::StrCat(std::min<std::size_t>(room, 1e6))},
                   // A flush ends the wait. librdkafka spins as a short one runs out.
                   {"linger.ms", "50"},
                   {"queue.buffering.max.kbytes", absl::StrCat(64 << 10)}});
  required.emplace_back("enable.idempotence", "true");
  required.emplace_back("message.max.bytes", absl::StrCat(32 << 20));
  ASSIGN_OR_RETURN(
      writer->client_,
      Client::Make(cluster, {RD_KAFKA_PRODUCER, std::move(defaults), std::move(required),
                             std::bind_front(&Writer::Delivered, writer.get())}));
  return writer;
}

Writer::~Writer() {
  if (client_ == nullptr) return;
  rd_kafka_purge(get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  rd_kafka_poll(get(), 0);
}

absl::Status Writer::Send(const Record& record) {
  const std::vector<Header> headers(record.headers.begin(), record.headers.end());
  return Send(*record.topic, record.partition, record.key, record.value, headers);
}

absl::Status Writer::Send(const Topic& topic, int partition, std::string_view key,
                          std::string_view value, std::span<const Header> named) {
  std::size_t bytes = key.size() + value.size();
  Owned<rd_kafka_headers_t, rd_kafka_headers_destroy> headers(
      named.empty() ? nullptr : rd_kafka_headers_new(named.size()));
  for (const auto& [name, text] : named) {
    bytes += name.size() + text.size() + kHeaderBytes;
    rd_kafka_header_add(headers.get(), name.data(), std::ssize(name), text.data(),
                        std::ssize(text));
  }
  if (bytes > topic.room) {
    return absl::FailedPreconditionError(
        absl::StrCat("a message of ", bytes, " bytes does not fit topic ", Quote(topic.name),
                     "; raise its max.message.bytes"));
  }
  auto& handle = topics_[topic.name];
  if (handle == nullptr) handle.reset(rd_kafka_topic_new(get(), topic.name.c_str(), nullptr));
  if (handle == nullptr) return Failure(rd_kafka_last_error(), "write to " + Quote(topic.name));
  char* payload = value.empty() ? nullptr : const_cast<char*>(value.data());
  while (failure_.ok()) {
    const rd_kafka_resp_err_t code = rd_kafka_producev(
        get(), RD_KAFKA_V_RKT(handle.get()), RD_KAFKA_V_PARTITION(partition),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY(key.data(), key.size()),
        RD_KAFKA_V_VALUE(payload, value.size()), RD_KAFKA_V_HEADERS(headers.get()), RD_KAFKA_V_END);
    if (code == 0) {
      std::ignore = headers.release();  // The message has taken them.
      break;
    }
    if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) {
      return Failure(code, "write to topic " + Quote(topic.name));
    }
    rd_kafka_poll(get(), 100);
  }
  return failure_;
}

absl::Status Writer::Flush() {
  while (failure_.ok() && rd_kafka_flush(get(), kWaitMilliseconds) != 0) {
  }
  return failure_;
}

void Writer::Delivered(const rd_kafka_message_t& message) {
  const std::string_view topic = rd_kafka_topic_name(message.rkt);
  if (message.err != 0) {
    if (failure_.ok()) failure_ = Failure(message.err, "write to topic " + Quote(topic));
    return;
  }
  ++written_;
  auto ends = ends_.find(topic);
  if (ends == ends_.end()) ends = ends_.try_emplace(std::string(topic)).first;
  // A message that had been written by an earlier try comes back without its offset.
  std::int64_t& end = ends->second[message.partition];
  end = std::max(end, message.offset + 1);
}

std::int64_t Writer::End(const Place& place) const {
  const auto ends = ends_.find(place.topic);
  if (ends == ends_.end() || !ends->second.contains(place.partition)) return 0;
  return ends->second.at(place.partition);
}

Transactor::Transactor(Cluster cluster, std::string prefix, std::uint64_t id, std::size_t room)
    : cluster_(std::move(cluster)), room_(room) {
  // Workers that share their properties must not share an id: each would fence the other.
  for (const auto& [name, value] : cluster_.properties) {
    if (name == "transactional.id") prefix = value;
  }
  id_ = absl::StrCat(prefix, ".", absl::Hex(id));
}

absl::Status Transactor::Commit(std::span<const Record> records, const Offsets& offsets,
                                const rd_kafka_consumer_group_metadata_t* generation) {
  const auto write = [&](Writer& writer) {
    for (const Record& record : records) RETURN_IF_ERROR(writer.Send(record));
    return absl::OkStatus();
  };
  return Commit(write, offsets, generation);
}

absl::Status Transactor::Commit(absl::FunctionRef<absl::Status(Writer&)> write,
                                const Offsets& offsets,
                                const rd_kafka_consumer_group_metadata_t* generation) {
  if (!offsets.empty() && generation == nullptr) {
    return absl::UnavailableError("cannot commit: this worker has fallen out of the group");
  }
  RETURN_IF_ERROR(Begin());
  absl::Status status = write(*writer_);
  if (status.ok()) status = Finish(offsets, generation);
  if (status.ok()) return status;
  // Where an abort fails, the next producer of this id ends the transaction as it starts.
  if (writer_ != nullptr && Call(kWaitMilliseconds, rd_kafka_abort_transaction) == nullptr) {
    writer_->ForgetFailure();
  } else {
    writer_.reset();
  }
  return status;
}

Error Transactor::Call(int milliseconds, std::function<rd_kafka_error_t*(rd_kafka_t*, int)> call) {
  std::packaged_task<Error()> task([handle = writer_->get(), milliseconds, call = std::move(call)] {
    return Error(call(handle, milliseconds));
  });
  std::future<Error> result = task.get_future();
  std::thread thread([task = std::move(task), kept = writer_]() mutable { task(); });
  const std::chrono::milliseconds patience(milliseconds + kWaitMilliseconds);
  if (result.wait_for(patience) == std::future_status::ready) {
    thread.join();
    return result.get();
  }
  thread.detach();
  writer_.reset();
  return Error(rd_kafka_error_new(RD_KAFKA_RESP_ERR__TIMED_OUT, "no broker has answered"));
}

absl::Status Transactor::Prepare() {
  if (writer_ == nullptr) {
    // A killed worker's open transaction holds up its readers until it times out.
    ASSIGN_OR_RETURN(writer_, Writer::Make(cluster_, room_, {{"transaction.timeout.ms", "10000"}},
                                           {{"transactional.id", id_}}));
    initialised_ = false;
  }
  if (!initialised_) {
    const Error error = Call(kWaitMilliseconds, rd_kafka_init_transactions);
    if (writer_ != nullptr) rd_kafka_poll(writer_->get(), 0);
    initialised_ = error == nullptr;
    if (!initialised_ && rd_kafka_error_is_retriable(error.get()) == 0) writer_.reset();
    RETURN_IF_ERROR(Failure(error, "prepare for transactions"));
  }
  return absl::OkStatus();
}

absl::Status Transactor::Begin() {
  RETURN_IF_ERROR(Prepare());
  const Error error(rd_kafka_begin_transaction(writer_->get()));
  if (error != nullptr) writer_.reset();
  return Failure(error, "begin a transaction");
}

// The offsets go last. So whoever gets a partition in a later generation finds all
// records of this transaction in the log before any of its own, or else it is refused.
absl::Status Transactor::Finish(const Offsets& offsets,
                                const rd_kafka_consumer_group_metadata_t* generation) {
  RETURN_IF_ERROR(writer_->Flush());
  if (!offsets.empty()) {
    const auto send = [offsets, copy = CopyOf(generation)](rd_kafka_t* handle, int milliseconds) {
      return rd_kafka_send_offsets_to_transaction(handle, ListOf(offsets).get(), copy.get(),
                                                  milliseconds);
    };
    RETURN_IF_ERROR(Failure(Call(kCommitMilliseconds, send), "commit the offsets"));
  }
  return Failure(Call(kCommitMilliseconds, rd_kafka_commit_transaction), "commit a transaction");
}

}  // namespace priorstream::kafka
