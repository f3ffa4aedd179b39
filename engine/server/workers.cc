#include "server/workers.h"

#include <chrono>
#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/log.h"

namespace priorstream::server {
namespace {

bool TryToAnnounce(const Workers::Job& job) {
  try {
    job.announce();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

Workers::~Workers() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Workers::Submit(Job job) {
  std::unique_lock lock(mutex_);
  queue_.push_back(std::move(job));
  const bool all_busy = ++unfinished_ > threads_.size();
  lock.unlock();
  wake_.notify_one();
  if (!all_busy) return;
  try {
    threads_.emplace_back([this] { Serve(); });
  } catch (const std::exception& error) {
    if (threads_.empty()) {
      queue_.clear();
      unfinished_ = 0;
      throw;
    }
    Log(Level::kWarning, absl::StrCat("cannot start another thread (", error.what(),
                                      "), so a request waits; lower --max-connections"));
  }
}

void Workers::Serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    wake_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
    if (queue_.empty()) return;
    Job job = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    job.work();
    lock.lock();
    --unfinished_;
    lock.unlock();
    while (!TryToAnnounce(job)) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    lock.lock();
  }
}

}  // namespace priorstream::server
