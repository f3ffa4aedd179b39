#ifndef PRIORSTREAM_SERVER_BUDGET_H_
#define PRIORSTREAM_SERVER_BUDGET_H_

#include <atomic>
#include <cstddef>

namespace priorstream::server {

// Decides when to stop reading from a peer, from the bytes held for it and for
// all of them. Two exceptions keep a spent budget from stopping everyone: a peer
// that holds little may always read, and one peer at a time may finish a request.
// Shares are for one thread. The rest is thread-safe, but for `has_room`.
class Budget {
 public:
  static constexpr std::size_t kAlwaysAllowed = std::size_t{64} << 10;

  // What is held for one peer.
  class Share {
   public:
    explicit Share(Budget& budget) : budget_(budget) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { Set(0); }

    void Set(std::size_t bytes) {
      if (bytes < bytes_ && budget_.overdrawn_ == this) budget_.overdrawn_ = nullptr;
      budget_.Replace(bytes_, bytes);
      bytes_ = bytes;
    }

    // `unfinished`: all that is held is part of one request, so that none of it
    // can be freed without reading more.
    bool MayRead(bool unfinished) {
      if (bytes_ == 0) return true;
      if (!unfinished && bytes_ >= budget_.per_peer_) return false;
      if (bytes_ < kAlwaysAllowed || !budget_.spent()) return true;
      if (unfinished && budget_.overdrawn_ == nullptr) budget_.overdrawn_ = this;
      return unfinished && budget_.overdrawn_ == this;
    }

   private:
    Budget& budget_;
    std::size_t bytes_ = 0;
  };

  Budget(std::size_t total, std::size_t per_peer) : total_(total), per_peer_(per_peer) {}

  // For bytes that are held without a share.
  void Replace(std::size_t before, std::size_t now) { used_ += now - before; }

  std::size_t used() const { return used_; }
  bool spent() const { return used_ >= total_; }
  // Whether one more peer could go on with an unfinished request.
  bool has_room() const { return !spent() || overdrawn_ == nullptr; }

 private:
  std::size_t total_;
  std::size_t per_peer_;
  std::atomic<std::size_t> used_ = 0;
  const Share* overdrawn_ = nullptr;
};

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_BUDGET_H_
