#include "learn/wide/key_index.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"

namespace priorstream::learn::wide {

KeyIndex::KeyIndex() : salt_(absl::Hash<std::uint64_t>()(kShards) | 1) {}

void KeyIndex::Shard::Place(const Slot& slot) {
  std::size_t at = Home(slot.tag);
  while (slots[at].number != kNone) at = Next(at);
  slots[at] = slot;
}

void KeyIndex::Insert(std::uint64_t key, std::uint32_t number) {
  Shard& shard = shards_[key % kShards];
  if (3 * ++shard.size > 2 * shard.slots.size()) {
    const std::size_t size = std::max<std::size_t>(3 * shard.slots.size() / 2, 4);
    const std::vector<Slot> old = std::exchange(shard.slots, std::vector<Slot>(size));
    slots_ += size - old.size();
    for (const Slot& slot : old) {
      if (slot.number != kNone) shard.Place(slot);
    }
  }
  shard.Place({TagOf(key), number});
}

// The slots that follow move up, unless that would put them before their homes.
void KeyIndex::Erase(std::uint64_t key, std::uint32_t number) {
  Shard& shard = shards_[key % kShards];
  std::vector<Slot>& slots = shard.slots;
  std::size_t hole = shard.Home(TagOf(key));
  while (slots[hole].number != number) hole = shard.Next(hole);
  const auto distance = [&](std::size_t from, std::size_t to) {
    return to >= from ? to - from : to + slots.size() - from;
  };
  for (std::size_t at = shard.Next(hole); slots[at].number != kNone; at = shard.Next(at)) {
    if (distance(shard.Home(slots[at].tag), at) < distance(hole, at)) continue;
    slots[std::exchange(hole, at)] = slots[at];
  }
  slots[hole] = {};
  --shard.size;
}

}  // namespace priorstream::learn::wide
