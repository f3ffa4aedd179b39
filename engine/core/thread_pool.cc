#include "core/thread_pool.h"

#include <chrono>
#include <exception>

namespace priorstream::core {
namespace {

// For no longer than a sleep and a waking would take.
void SpinWhile(absl::FunctionRef<bool()> condition) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point bedtime = Clock::now() + std::chrono::microseconds(100);
  while (condition() && Clock::now() < bedtime) std::this_thread::yield();
}

}  // namespace

struct ThreadPool::Loop {
  void Drain() {
    try {
      for (std::size_t i = next++; i < count; i = next++) work(i);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }

  std::size_t count;
  absl::FunctionRef<void(std::size_t)> work;
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure = nullptr;
};

ThreadPool::ThreadPool(int threads) {
  for (int i = 1; i < threads; ++i) workers_.emplace_back([this] { Work(); });
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++generation_;
  generation_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::ParallelFor(std::size_t count, absl::FunctionRef<void(std::size_t)> work) {
  if (workers_.empty() || count < 2 || taken_.exchange(true)) {
    for (std::size_t i = 0; i < count; ++i) work(i);
    return;
  }
  Loop loop{count, work};
  loop_ = &loop;
  ++generation_;
  generation_.notify_all();
  loop.Drain();
  loop_ = nullptr;
  // A worker that has lost its core in mid-loop gets this one only if it falls idle.
  SpinWhile([&] { return joined_ != 0; });
  for (int joined = joined_; joined != 0; joined = joined_) joined_.wait(joined);
  taken_ = false;
  if (loop.failure) std::rethrow_exception(loop.failure);
}

void ThreadPool::Work() {
  for (std::uint32_t seen = 0; !stopping_;) {
    SpinWhile([&] { return generation_ == seen; });
    generation_.wait(seen);
    seen = generation_;
    ++joined_;
    if (Loop* loop = loop_) loop->Drain();
    if (--joined_ == 0) joined_.notify_one();
  }
}

}  // namespace priorstream::core
