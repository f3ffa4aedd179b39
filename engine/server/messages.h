#ifndef PRIORSTREAM_SERVER_MESSAGES_H_
#define PRIORSTREAM_SERVER_MESSAGES_H_

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <utility>
#include <vector>

#include "priorstream/v1/service.pb.h"

namespace priorstream::server {

// Places for a batch's requests and replies, which keep their memory from use to use.
class Messages {
 public:
  // Makes place i if it is the next, and notes that it is about to hold so many bytes.
  void Expect(std::size_t i, std::size_t bytes) {
    if (i == requests.size()) {
      requests.emplace_back();
      replies.emplace_back();
      most_.push_back(0);
    }
    bytes_ += std::max(most_[i], bytes) - most_[i];
    most_[i] = std::max(most_[i], bytes);
  }
  // Roughly what they hold.
  std::size_t bytes() const { return bytes_; }

  std::vector<v1::Request> requests;
  std::vector<v1::Reply> replies;

 private:
  std::vector<std::size_t> most_;
  std::size_t bytes_ = 0;
};

// Keeps one such set between batches, for whichever connection comes next. Making and
// freeing them costs as much as learning does. Thread-safe.
class SpareMessages {
 public:
  Messages Take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(spare_, {});
  }

  void Return(Messages messages) {
    constexpr std::size_t kMostBytes = std::size_t{16} << 20;
    const std::lock_guard lock(mutex_);
    if (messages.bytes() <= kMostBytes && messages.bytes() > spare_.bytes()) {
      std::swap(spare_, messages);
    }
  }

 private:
  std::mutex mutex_;
  Messages spare_;
};

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_MESSAGES_H_
