#include "learn/shared_table.h"

#include <cstring>
#include <utility>

#include "gibbs/random.h"
#include "learn/prefetch.h"

namespace priorstream::learn {
namespace {

// A stored entry is this, and then its name, its features and its state.
struct StoredEntry {
  std::uint64_t hash;
  double precision;
  double pull;
  std::uint64_t rows;
  std::uint32_t features_bytes;
  std::uint16_t name_bytes;
  std::uint8_t retired;
  std::uint8_t given;
};

}  // namespace

void SharedTable::Encode(const Record& record, std::string& value) const {
  const auto& entry = static_cast<const Entry&>(record);
  const StoredEntry stored{entry.hash,
                           entry.committed.precision,
                           entry.committed.pull,
                           entry.rows,
                           static_cast<std::uint32_t>(entry.features.size()),
                           static_cast<std::uint16_t>(entry.name.size()),
                           entry.retired,
                           entry.given};
  value.assign(reinterpret_cast<const char*>(&stored), sizeof(stored));
  value.append(entry.name).append(entry.features);
  if (!entry.state.empty()) {
    value.append(reinterpret_cast<const char*>(entry.state.data()),
                 entry.state.size() * sizeof(float));
  }
}

SharedTable::Key::Key(std::string_view name) : name(name), hash(gibbs::StableHash(name)) {}

const SharedTable::Entry* SharedTable::Find(const Key& key) const {
  const Shard& shard = ShardOf(key.hash);
  const auto found = shard.find(key);
  return found == shard.end() ? nullptr : found->entry;
}

SharedTable::Entry* SharedTable::Find(const Key& key) {
  return const_cast<Entry*>(std::as_const(*this).Find(key));
}

void SharedTable::PrefetchEntry(const Key& key) const {
  const Shard& shard = ShardOf(key.hash);
  const auto found = shard.find(AnyName{key.hash});
  if (found == shard.end()) return;
  Prefetch(&found->entry->checkpoint);
  Prefetch(&found->entry->name);
  Prefetch(&found->entry->rows);
}

SharedTable::Entry& SharedTable::Add(std::uint64_t hash) {
  Entry& entry = entries_.emplace_back();
  entry.hash = hash;
  entry.number = static_cast<std::uint32_t>(size() - 1);
  shards_[hash % shards_.size()].insert(Slot{hash, &entry});
  return entry;
}

void SharedTable::Name(Entry& entry, std::string_view name) {
  entry.name = name;
  named_ += name.empty() ? 0 : 1;
  if (name.size() >= sizeof(entry.name) / 2) heap_bytes_ += name.size() + 16;
}

SharedTable::Entry& SharedTable::Insert(const Key& key) {
  Entry* found = Find(key);
  Entry& entry = found != nullptr ? *found : Add(key.hash);
  if (entry.name.empty()) {
    Touch(entry);
    Name(entry, key.name);
  }
  return entry;
}

void SharedTable::Commit(Entry& entry, const Message& message) {
  Touch(entry);
  entry.committed += message;
}

void SharedTable::Migrate(std::uint64_t hash, const Message& sum) {
  Key key("");
  key.hash = hash;
  Entry& entry = Insert(key);
  Touch(entry);
  entry.committed = entry.working = sum;
}

void SharedTable::Touch(Entry& entry) {
  if (is_indexed_ && !std::exchange(entry.touched, true)) touched_.push_back(&entry);
  MarkChanged(entry, sizeof(StoredEntry) + entry.name.size() + HeapBytes(entry));
}

void SharedTable::TakeTouched(absl::FunctionRef<void(const Entry&)> visit) const {
  is_indexed_ = true;
  for (const Entry* entry : touched_) {
    entry->touched = false;
    visit(*entry);
  }
  touched_.clear();
}

absl::Status SharedTable::Load(std::uint64_t number, std::string_view value) {
  StoredEntry stored{};
  if (value.size() >= sizeof(stored)) std::memcpy(&stored, value.data(), sizeof(stored));
  const std::size_t head = sizeof(stored) + stored.name_bytes + stored.features_bytes;
  if (number != size() || value.size() < head || (value.size() - head) % sizeof(float) != 0) {
    return absl::DataLossError("an item is missing from the checkpoint, or has the wrong size");
  }
  Entry& entry = Add(stored.hash);
  entry.committed = entry.working = {stored.precision, stored.pull};
  entry.rows = stored.rows;
  entry.retired = stored.retired != 0;
  entry.given = stored.given != 0;
  has_given_ = has_given_ || entry.given;
  Name(entry, value.substr(sizeof(stored), stored.name_bytes));
  entry.features = value.substr(head - stored.features_bytes, stored.features_bytes);
  entry.state.resize((value.size() - head) / sizeof(float));
  if (!entry.state.empty())
    value.copy(reinterpret_cast<char*>(entry.state.data()), value.size() - head, head);
  heap_bytes_ += HeapBytes(entry);
  return absl::OkStatus();
}

}  // namespace priorstream::learn
