#ifndef PRIORSTREAM_KAFKA_REPLICA_CALLS_H_
#define PRIORSTREAM_KAFKA_REPLICA_CALLS_H_

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>

#include "kafka/client.h"
#include "kafka/topics.h"

namespace priorstream::kafka::replica {

// On an event that a worker has written for a caller: the worker's run, a dot and a number.
inline constexpr char kCallHeader[] = "priorstream-call";
// On one that only stands in for a change that was too large: why.
inline constexpr char kRefusalHeader[] = "priorstream-refusal";

// Makes a change that is refused one that changes nothing, and still uses up its sequence number.
// The engine finds it invalid, unless it is a duplicate, leaves a gap or has no model.
void Disarm(v1::Request& request);

// The changes that callers have asked of this worker. Each is written to the input, and
// answered when this worker has read it back and applied it. Thread-safe.
class Calls {
 public:
  static absl::StatusOr<std::unique_ptr<Calls>> Make(const Cluster& cluster, const Topic& input);

  // Returns when all are answered.
  void Run(std::span<const v1::Request> requests, std::span<v1::Reply> replies);
  // For an event with this `kCallHeader`, whichever worker's it is.
  void Answer(std::string_view call, const v1::Reply& reply);
  // Learns which could not be written. From one thread, often.
  void Poll() { rd_kafka_poll(client_->get(), 0); }
  // No more will be answered.
  void Close();

 private:
  struct Caller {
    std::condition_variable answered;
    std::size_t left;
  };
  struct Waiting {
    const v1::Request* request;
    v1::Reply* reply;
    Caller* caller;
  };
  using Tickets = std::map<std::uint64_t, Waiting>;

  explicit Calls(const Topic& input);
  absl::Status Send(const v1::Request& request, std::uint64_t ticket);
  void Fail(std::uint64_t ticket, const absl::Status& status, bool maybe_written);
  // Needs the lock.
  void Release(Tickets::iterator waiting);

  const Topic& input_;
  const std::string prefix_;
  std::mutex mutex_;
  std::uint64_t next_ticket_ = 0;
  Tickets waiting_;
  bool closed_ = false;
  std::unique_ptr<Client> client_;
};

}  // namespace priorstream::kafka::replica

#endif  // PRIORSTREAM_KAFKA_REPLICA_CALLS_H_
