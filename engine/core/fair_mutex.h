#ifndef PRIORSTREAM_CORE_FAIR_MUTEX_H_
#define PRIORSTREAM_CORE_FAIR_MUTEX_H_

#include <mutex>
#include <shared_mutex>

namespace priorstream::core {

// A shared mutex that starves neither side. Whoever is next in line holds the
// turnstile, so a busy writer cannot lock again ahead of a waiting reader, nor a
// stream of readers ahead of a waiting writer. Not recursive, even for readers.
class FairMutex {
 public:
  // NOLINTBEGIN(readability-identifier-naming): the standard's names for a lock.
  void lock() {
    const std::lock_guard turn(turnstile_);
    mutex_.lock();
  }
  void unlock() { mutex_.unlock(); }
  void lock_shared() {
    const std::lock_guard turn(turnstile_);
    mutex_.lock_shared();
  }
  void unlock_shared() { mutex_.unlock_shared(); }
  // NOLINTEND(readability-identifier-naming)

 private:
  std::mutex turnstile_;
  std::shared_mutex mutex_;
};

}  // namespace priorstream::core

#endif  // PRIORSTREAM_CORE_FAIR_MUTEX_H_
