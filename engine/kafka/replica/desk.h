#ifndef PRIORSTREAM_KAFKA_REPLICA_DESK_H_
#define PRIORSTREAM_KAFKA_REPLICA_DESK_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>

#include "core/fair_mutex.h"
#include "core/replica.h"
#include "kafka/replica/calls.h"
#include "priorstream/service.h"

namespace priorstream::kafka::replica {

// Where a worker stands in the input. Each has one thread that writes it.
struct Progress {
  using Clock = std::chrono::steady_clock;

  // The input's end, as far as is known, or -1.
  std::atomic<std::int64_t> end = -1;
  // All events before this have their outputs.
  std::atomic<std::int64_t> outputs = 0;
  // No caller has been shown a state past this.
  std::atomic<std::int64_t> applied = 0;
  // All that the input had at this time has been applied.
  std::atomic<Clock::time_point> fresh = Clock::time_point();
  // This worker writes the outputs.
  std::atomic<bool> active = false;

  // Infinite until it has once reached the input's end.
  std::chrono::duration<double> staleness() const;
};

// What a worker's callers see: reads go to its replica, and changes through the input.
// Thread-safe.
class Desk final : public Service {
 public:
  Desk(std::string topic, const Progress& progress, Calls& calls)
      : topic_(std::move(topic)), progress_(progress), calls_(calls) {}

  // Null while there is none to show. When this returns, no read of an earlier one is under way.
  void Show(core::Replica* replica);
  // Why nothing is being committed, or empty.
  void Report(std::string trouble);

  void CallMany(std::span<const v1::Request> requests, std::span<v1::Reply> replies) override;

 private:
  void Read(const v1::Request& request, v1::Reply& reply);
  void Describe(v1::StatsReply& stats);

  const std::string topic_;
  const Progress& progress_;
  Calls& calls_;

  core::FairMutex showing_;
  std::atomic<core::Replica*> replica_ = nullptr;
  std::mutex mutex_;
  std::string trouble_;
};

}  // namespace priorstream::kafka::replica

#endif  // PRIORSTREAM_KAFKA_REPLICA_DESK_H_
