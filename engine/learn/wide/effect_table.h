#ifndef PRIORSTREAM_LEARN_WIDE_EFFECT_TABLE_H_
#define PRIORSTREAM_LEARN_WIDE_EFFECT_TABLE_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "learn/prefetch.h"
#include "learn/shared_table.h"
#include "learn/stored_table.h"
#include "learn/wide/key_index.h"

namespace priorstream::learn::wide {

// The effects of shared columns' values and of their pairs. As with items, each is the sum of its
// rows' messages. But a row has dozens, so an entry has a hash for its name and little else.
class EffectTable final : public StoredTable {
 public:
  static constexpr int kHashBits = 48;
  static constexpr std::uint32_t kNone = KeyIndex::kNone;
  // The most that an entry takes, with its share of the index.
  static constexpr std::size_t kEntryBytes = 56;
  static constexpr int kRowsBits = 24;

  struct alignas(32) Entry {
    // Its group, above its hash.
    std::uint64_t key;
    SharedTable::Message sum;
    // The count of learned rows at its first.
    std::uint64_t birth : 64 - kRowsBits;
    // Less those taken back. At its largest it stays.
    std::uint64_t rows : kRowsBits;

    bool IsFree() const { return rows == 0; }
    int group() const { return GroupOf(key); }
    // From 0 for a free entry; each class has twice the rows of the last.
    int rarity() const { return static_cast<int>(std::bit_width(std::uint64_t{rows})); }
  };

  static std::uint64_t KeyOf(int group, std::uint64_t hash) {
    return static_cast<std::uint64_t>(group) << kHashBits | hash >> (64 - kHashBits);
  }
  static int GroupOf(std::uint64_t key) { return static_cast<int>(key >> kHashBits); }

  // Free ones included.
  std::uint32_t size() const { return size_; }
  std::size_t MemoryBytes() const override {
    return chunks_.size() * sizeof(Chunk) + index_.MemoryBytes();
  }
  std::uint64_t CountOfGroup(int group) const {
    return group < std::ssize(by_group_) ? by_group_[group] : 0;
  }
  std::uint64_t CountOfRarity(int rarity) const { return by_rarity_[rarity]; }

  const Entry& At(std::uint32_t number) const {
    return chunks_[number / kChunk]->entries[number % kChunk];
  }
  // A search in three steps, so that the misses of the processor's cache can overlap those of
  // other keys. `Find` gives `kNone` if there is no such entry, however old the guess.
  void PrefetchIndex(std::uint64_t key) const { index_.PrefetchHome(key); }
  std::uint32_t Guess(std::uint64_t key) const {
    const std::uint32_t number = index_.Find(key, [](std::uint32_t) { return true; });
    if (number != kNone) Prefetch(&At(number));
    return number;
  }
  std::uint32_t Find(std::uint64_t key, std::uint32_t guess) const {
    if (guess != kNone && At(guess).key == key) return guess;
    return index_.Find(key, [&](std::uint32_t number) { return At(number).key == key; });
  }

  // Gives a new key its first row, in place of an entry or, at `size()`, after the last.
  void Put(std::uint32_t number, std::uint64_t key, std::uint64_t birth,
           const SharedTable::Message& message);
  // For a further row.
  void Add(std::uint32_t number, const SharedTable::Message& message) {
    Entry& entry = Change(number);
    entry.sum += message;
    if (entry.rows == kMostRows) return;
    // std::has_single_bit is a call, on processors at large.
    if (const std::uint64_t before = entry.rows++; (before & (before + 1)) != 0) return;
    --by_rarity_[entry.rarity() - 1];
    ++by_rarity_[entry.rarity()];
  }
  // It has had a message from before the one that made it.
  void Predate(std::uint32_t number, std::uint64_t birth) {
    if (birth < At(number).birth) Change(number).birth = birth;
  }
  // With its last row, the entry is freed.
  void Subtract(std::uint32_t number, std::uint64_t rows, const SharedTable::Message& message);
  // Multiplies every sum, and frees the entries that then have less than `least` precision.
  void Scale(double factor, double least);

  absl::Status Load(std::uint64_t number, std::string_view value) override;

 private:
  static constexpr std::uint32_t kMostRows = (1 << kRowsBits) - 1;
  // Entries in a record, and in one piece of memory.
  static constexpr std::uint32_t kBlock = 8;
  static constexpr std::uint32_t kChunk = 512;

  struct Block : Record {
    std::uint32_t size = 0;
    const Entry* entries = nullptr;
  };
  struct Chunk {
    std::array<Entry, kChunk> entries;
    std::array<Block, kChunk / kBlock> blocks;
    std::uint32_t in_use = 0;
  };

  std::size_t records() const override { return (size_ + kBlock - 1) / kBlock; }
  const Record& RecordAt(std::size_t number) const override { return BlockOf(number * kBlock); }
  void Encode(const Record& record, std::string& value) const override;

  Block& BlockOf(std::size_t number) const {
    return chunks_[number / kChunk]->blocks[number % kChunk / kBlock];
  }
  Entry& Change(std::uint32_t number) {
    // Until then every block has been marked since it was made, and need not be read.
    if (was_sealed() || was_loaded_) MarkChanged(BlockOf(number), kBlock * sizeof(Entry));
    return chunks_[number / kChunk]->entries[number % kChunk];
  }
  // The block that the next entry joins.
  Block& OpenBlock();
  // Between the entry and the index and counts.
  void Enter(std::uint32_t number);
  void Leave(std::uint32_t number);

  std::vector<std::unique_ptr<Chunk>> chunks_;
  std::uint32_t size_ = 0;
  KeyIndex index_;
  std::vector<std::uint64_t> by_group_;
  std::array<std::uint64_t, kRowsBits + 1> by_rarity_ = {};
  bool was_loaded_ = false;
};

}  // namespace priorstream::learn::wide

#endif  // PRIORSTREAM_LEARN_WIDE_EFFECT_TABLE_H_
