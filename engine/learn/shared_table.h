#ifndef PRIORSTREAM_LEARN_SHARED_TABLE_H_
#define PRIORSTREAM_LEARN_SHARED_TABLE_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "learn/stored_table.h"

namespace priorstream::learn {

// What all tasks of a model share, by name: its items. Each has a Gaussian effect, kept
// as the sum of the messages that rows have sent it, without its prior.
//
// Const methods may run concurrently with each other, and with changes to `working`.
class SharedTable final : public StoredTable {
 public:
  static constexpr std::size_t kLimit = std::size_t{1} << 25;

  // exp(pull effect - precision effect^2 / 2).
  struct Message {
    double precision = 0;
    double pull = 0;

    void operator+=(const Message& other) {
      precision += other.precision;
      pull += other.pull;
    }
    Message Times(double weight) const { return {weight * precision, weight * pull}; }
  };

  struct Entry : Record {
    // What readers see, and what is stored.
    Message committed;
    // The writer's own: the same with the rows that are solved and not yet committed,
    // and the last of those to name the entry.
    Message working;
    std::uint64_t last_step = 0;
    // Empty for one from format 1, which knew only the hash, until a row names it.
    std::string name;
    std::uint64_t hash = 0;
    mutable bool touched = false;

    // The rest is changed through `Edit`, with readers kept out.
    bool retired = false;
    // Whether `UpdateItems` has named it.
    bool given = false;
    // Learned, less those taken back.
    std::uint64_t rows = 0;
    // Only its learner knows the layout. It is stored bit for bit.
    std::vector<float> state;
    // A serialised `v1::NamedFeatures`.
    std::string features;

    bool IsInCatalogue() const { return rows > 0 || given; }
    bool IsOffered() const { return IsInCatalogue() && !retired; }
  };

  // A name with its hash.
  struct Key {
    explicit Key(std::string_view name);

    std::string_view name;
    std::uint64_t hash;
  };

  std::size_t size() const { return entries_.size(); }
  std::size_t MemoryBytes() const override { return BytesOf(size()) + heap_bytes_; }

  // The entries from format 1 that have no name yet, unless `UpdateItems` has ever been used.
  std::size_t unnamed() const { return has_given_ ? 0 : size() - named_; }

  // Null if there is none. Entries never move.
  const Entry* Find(const Key& key) const;
  Entry* Find(const Key& key);
  // Numbers the writer's steps, from 1.
  std::uint64_t NextStep() { return ++steps_; }
  Entry& At(std::size_t number) { return entries_[number]; }
  const Entry& At(std::size_t number) const { return entries_[number]; }
  // These two, in this order and each a while before the next, make a `Find` quicker.
  void PrefetchIndex(const Key& key) const { ShardOf(key.hash).prefetch(key); }
  void PrefetchEntry(const Key& key) const;
  // Finds the entry, or makes one.
  Entry& Insert(const Key& key);
  void Commit(Entry& entry, const Message& message);
  template <class Change>
  void Edit(Entry& entry, Change change) {
    Touch(entry);
    const std::size_t before = HeapBytes(entry);
    change(entry);
    has_given_ = has_given_ || entry.given;
    // The difference may wrap around, and still adds up.
    heap_bytes_ += HeapBytes(entry) - before;
    CountGrowth(HeapBytes(entry) - std::min(before, HeapBytes(entry)));
  }
  // For an index that readers bring up to date, one at a time: visits the entries that have
  // changed since the last call. The first call visits none.
  void TakeTouched(absl::FunctionRef<void(const Entry&)> visit) const;
  // Sets the entry that format 1 stored under this hash.
  void Migrate(std::uint64_t hash, const Message& sum);

  absl::Status Load(std::uint64_t number, std::string_view value) override;

 private:
  // With its hash beside it, so that the index grows without touching an entry.
  struct Slot {
    std::uint64_t hash;
    Entry* entry;
  };
  // Finds a slot without touching its entry.
  struct AnyName {
    std::uint64_t hash;
  };
  struct Hash {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
    template <class Hashed>
    std::size_t operator()(const Hashed& hashed) const {
      return Scramble(hashed.hash);
    }
  };
  struct Equal {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
    bool operator()(const Slot& a, const Slot& b) const { return a.entry == b.entry; }
    bool operator()(const Slot& slot, const Key& key) const {
      const std::string& name = slot.entry->name;
      return slot.hash == key.hash && (name == key.name || name.empty() || key.name.empty());
    }
    bool operator()(const Key& key, const Slot& slot) const { return (*this)(slot, key); }
    bool operator()(const Slot& slot, AnyName any) const { return slot.hash == any.hash; }
    bool operator()(AnyName any, const Slot& slot) const { return slot.hash == any.hash; }
  };
  using Shard = absl::flat_hash_set<Slot, Hash, Equal>;

  // Salted for each process: names are the users' to choose, and the hash is public.
  static std::size_t Scramble(std::uint64_t hash) { return absl::Hash<std::uint64_t>()(hash); }
  static std::size_t BytesOf(std::size_t entries) { return entries * (sizeof(Entry) + 32); }
  static std::size_t HeapBytes(const Entry& entry) {
    return entry.state.capacity() * sizeof(float) + entry.features.size();
  }
  const Shard& ShardOf(std::uint64_t hash) const { return shards_[hash % shards_.size()]; }
  Entry& Add(std::uint64_t hash);
  void Name(Entry& entry, std::string_view name);
  // Before it changes.
  void Touch(Entry& entry);
  std::size_t records() const override { return size(); }
  const Record& RecordAt(std::size_t number) const override { return At(number); }
  void Encode(const Record& record, std::string& value) const override;

  std::deque<Entry> entries_;
  // In parts, so that no one write waits for the whole index to grow.
  std::array<Shard, 64> shards_;
  mutable bool is_indexed_ = false;
  mutable std::vector<const Entry*> touched_;
  std::size_t heap_bytes_ = 0;
  std::size_t named_ = 0;
  bool has_given_ = false;
  std::uint64_t steps_ = 0;
};

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_SHARED_TABLE_H_
