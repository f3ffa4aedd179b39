#ifndef PRIORSTREAM_LEARN_LINEAR_OBSERVER_H_
#define PRIORSTREAM_LEARN_LINEAR_OBSERVER_H_

#include <cstdint>
#include <span>
#include <vector>

#include "learn/learner.h"
#include "learn/linear/trainer.h"

namespace priorstream::learn::linear {

// Applies batches of `Observe` requests to a trainer. It holds only scratch memory.
//
// Within a version tasks are independent, so a run of plain requests is solved
// lane by lane, on any threads and with readers let in, and then committed in order.
// The arithmetic is the same as one request at a time.
class Observer {
 public:
  explicit Observer(Trainer& trainer) : trainer_(trainer) {}

  void Observe(std::span<Observation> batch, Host& host);
  // Roughly.
  std::size_t MemoryBytes() const;

 private:
  // A request that is learned as one chunk, after which nothing is due.
  struct Plain {
    Observation* observation = nullptr;
    // The model's row count before it.
    std::uint64_t rows = 0;
    std::uint64_t hash = 0;
    int lane = 0;
    std::uint64_t history = 0;
    Chunk chunk;
    std::vector<double> attributes;
    // The task after it, which readers see only once it is committed.
    TaskRecord record;
  };

  absl::Status CheckRoom(const v1::ObserveRequest& request) const;
  bool IsPlain(const v1::ObserveRequest& request) const;
  void Solve(Plain& plain, bool answer);
  void Answer(const Plain& plain) const;
  void Commit(Plain& plain);
  void Flush(Host& host);
  void ObserveInChunks(Observation& observation, Host& host);

  Trainer& trainer_;
  // The first `waiting_` are in use, and have `waiting_rows_` rows.
  std::vector<Plain> plain_;
  std::size_t waiting_ = 0;
  std::uint64_t waiting_rows_ = 0;
  Task task_;
  TaskRecord record_;
  Chunk chunk_;
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_OBSERVER_H_
