#include "core/thread_pool.h"

#include <chrono>

namespace priorstream::core {

struct ThreadPool::Loop {
  void Drain() {
    for (std::size_t i = next++; i < count; i = next++) work(i);
  }

  std::size_t count;
  absl::FunctionRef<void(std::size_t)> work;
  std::atomic<std::size_t> next = 0;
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
  while (joined_ != 0) std::this_thread::yield();
  taken_ = false;
}

void ThreadPool::Work() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds kSpin(300);
  for (std::uint32_t seen = 0; !stopping_;) {
    const Clock::time_point bedtime = Clock::now() + kSpin;
    while (generation_ == seen && Clock::now() < bedtime) std::this_thread::yield();
    generation_.wait(seen);
    seen = generation_;
    ++joined_;
    if (Loop* loop = loop_) loop->Drain();
    --joined_;
  }
}

}  // namespace priorstream::core
