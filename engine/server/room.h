#ifndef PRIORSTREAM_SERVER_ROOM_H_
#define PRIORSTREAM_SERVER_ROOM_H_

#include <array>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <memory>
#include <mutex>
#include <set>

namespace priorstream::server {

using Clock = std::chrono::steady_clock;

// Makes workers take turns over memory that a few bytes of request can call for. Those that
// need little never wait. The others go in order of arrival while any room is left, the very
// large in a lane of their own, and in a third those that most likely need little. A lane overflows
// by one lease, and up to twice its capacity for one that arrived before all its holders: their
// client may be reading that reply first. Thread-safe.
class Room {
 private:
  struct Lane;
  struct Hold;

 public:
  static constexpr std::size_t kLittle = std::size_t{256} << 10;
  static constexpr std::size_t kVeryLarge = std::size_t{32} << 20;

  // Bytes that are taken, until it is destroyed or replaced. For one thread at a time.
  class Lease {
   public:
    Lease();
    Lease(Lease&&) noexcept;
    Lease& operator=(Lease&&) noexcept;
    ~Lease();

    // Keeps no more than `bytes`.
    void Shrink(std::size_t bytes);

   private:
    friend Room;
    std::unique_ptr<Hold> hold_;
  };

  // Of each lane.
  explicit Room(std::size_t capacity) : capacity_(capacity) {}

  // Blocks. The caller must hold no lease of this room.
  Lease Await(std::size_t bytes, Clock::time_point arrival, bool likely_little = false);
  // Makes `lease` cover `bytes`, if that leaves half of the lane to others.
  bool TryGrow(Lease& lease, std::size_t bytes, Clock::time_point arrival);

 private:
  using Arrivals = std::multiset<Clock::time_point>;

  struct Lane {
    std::size_t used = 0;
    Arrivals holders;
    Arrivals waiters;
  };

  const std::size_t capacity_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::array<Lane, 3> lanes_;
};

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_ROOM_H_
