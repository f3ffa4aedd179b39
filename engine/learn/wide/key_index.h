#ifndef PRIORSTREAM_LEARN_WIDE_KEY_INDEX_H_
#define PRIORSTREAM_LEARN_WIDE_KEY_INDEX_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "learn/prefetch.h"

namespace priorstream::learn::wide {

// From hashed keys to numbers, by linear probing. It takes at most 18 bytes a key, and a search
// reads one place in memory, where a general hash map reads two. No result depends on its layout.
class KeyIndex {
 public:
  static constexpr std::uint32_t kNone = UINT32_MAX;

  KeyIndex();

  std::size_t MemoryBytes() const { return slots_ * sizeof(Slot); }

  void PrefetchHome(std::uint64_t key) const {
    const Shard& shard = shards_[key % kShards];
    Prefetch(shard.slots.data() + shard.Home(TagOf(key)));
  }
  // The first number that may be the key's and that `is_it` accepts, or `kNone`.
  template <class IsIt>
  std::uint32_t Find(std::uint64_t key, IsIt is_it) const {
    const Shard& shard = shards_[key % kShards];
    if (shard.size == 0) return kNone;
    const std::uint32_t tag = TagOf(key);
    for (std::size_t at = shard.Home(tag);; at = shard.Next(at)) {
      const Slot& slot = shard.slots[at];
      if (slot.number == kNone || (slot.tag == tag && is_it(slot.number))) return slot.number;
    }
  }
  void Insert(std::uint64_t key, std::uint32_t number);
  // It must be there.
  void Erase(std::uint64_t key, std::uint32_t number);

 private:
  // So that no one write waits for the whole index to grow.
  static constexpr std::size_t kShards = 64;

  struct Slot {
    std::uint32_t tag = 0;
    std::uint32_t number = kNone;
  };
  struct Shard {
    std::vector<Slot> slots;
    std::size_t size = 0;

    std::size_t Home(std::uint32_t tag) const { return tag * slots.size() >> 32; }
    std::size_t Next(std::size_t at) const { return at + 1 == slots.size() ? 0 : at + 1; }
    void Place(const Slot& slot);
  };

  std::uint32_t TagOf(std::uint64_t key) const { return key * salt_ >> 32; }

  // Another for each process: values are the users' to choose, and their hash is public.
  std::uint64_t salt_;
  std::array<Shard, kShards> shards_;
  std::size_t slots_ = 0;
};

}  // namespace priorstream::learn::wide

#endif  // PRIORSTREAM_LEARN_WIDE_KEY_INDEX_H_
