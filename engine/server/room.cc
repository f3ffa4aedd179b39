#include "server/room.h"

namespace priorstream::server {

// Made under the room's lock.
struct Room::Hold {
  Hold(Room& room, Lane& lane, Clock::time_point arrival)
      : room(room), lane(lane), place(lane.holders.insert(arrival)) {}
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

  ~Hold() {
    const std::scoped_lock lock(room.mutex_);
    lane.holders.erase(place);
    Set(0);
  }

  // Under the lock.
  void Set(std::size_t now) {
    lane.used = lane.used - bytes + now;
    bytes = now;
    room.changed_.notify_all();
  }

  Room& room;
  Lane& lane;
  const Arrivals::iterator place;
  std::size_t bytes = 0;
};

Room::Lease::Lease() = default;
Room::Lease::Lease(Lease&&) noexcept = default;
Room::Lease& Room::Lease::operator=(Lease&&) noexcept = default;
Room::Lease::~Lease() = default;

void Room::Lease::Shrink(std::size_t bytes) {
  if (bytes <= kLittle) hold_.reset();
  if (hold_ == nullptr || bytes >= hold_->bytes) return;
  const std::scoped_lock lock(hold_->room.mutex_);
  hold_->Set(bytes);
}

Room::Lease Room::Await(std::size_t bytes, Clock::time_point arrival, bool likely_little) {
  Lease lease;
  if (bytes <= kLittle) return lease;
  Lane& lane = lanes_[bytes > kVeryLarge ? 1 : likely_little ? 2 : 0];
  std::unique_lock lock(mutex_);
  const auto place = lane.waiters.insert(arrival);
  changed_.wait(lock, [&] {
    if (place != lane.waiters.begin()) return false;
    if (lane.holders.empty() || lane.used < capacity_) return true;
    return arrival < *lane.holders.begin() && lane.used / 2 < capacity_;
  });
  lane.waiters.erase(place);
  changed_.notify_all();
  lease.hold_ = std::make_unique<Hold>(*this, lane, arrival);
  lease.hold_->Set(bytes);
  return lease;
}

bool Room::TryGrow(Lease& lease, std::size_t bytes, Clock::time_point arrival) {
  const std::size_t held = lease.hold_ == nullptr ? 0 : lease.hold_->bytes;
  if (bytes <= kLittle || bytes <= held) return true;
  // With some to spare, so that a stream of small requests seldom takes the lock.
  bytes += kLittle;
  Lane& lane = lease.hold_ == nullptr ? lanes_[0] : lease.hold_->lane;
  const std::scoped_lock lock(mutex_);
  if (lane.used - held + bytes > capacity_ / 2) return false;
  if (lease.hold_ == nullptr) lease.hold_ = std::make_unique<Hold>(*this, lane, arrival);
  lease.hold_->Set(bytes);
  return true;
}

}  // namespace priorstream::server
