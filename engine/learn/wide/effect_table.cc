#include "learn/wide/effect_table.h"

#include <algorithm>
#include <cstring>

namespace priorstream::learn::wide {

EffectTable::Block& EffectTable::OpenBlock() {
  if (size_ == chunks_.size() * kChunk) chunks_.push_back(std::make_unique<Chunk>());
  Block& block = BlockOf(size_);
  if (size_ % kBlock == 0) {
    block.number = size_ / kBlock;
    block.entries = &At(size_);
  }
  return block;
}

void EffectTable::Enter(std::uint32_t number) {
  const Entry& entry = At(number);
  ++by_rarity_[entry.rarity()];
  if (entry.IsFree()) return;
  if (entry.group() >= std::ssize(by_group_)) by_group_.resize(entry.group() + 1);
  ++by_group_[entry.group()];
  ++chunks_[number / kChunk]->in_use;
  index_.Insert(entry.key, number);
}

void EffectTable::Leave(std::uint32_t number) {
  const Entry& entry = At(number);
  --by_rarity_[entry.rarity()];
  if (entry.IsFree()) return;
  --by_group_[entry.group()];
  --chunks_[number / kChunk]->in_use;
  index_.Erase(entry.key, number);
}

void EffectTable::Put(std::uint32_t number, std::uint64_t key, std::uint64_t birth,
                      const SharedTable::Message& message) {
  if (number == size_) {
    Block& block = OpenBlock();
    MarkChanged(block, kBlock * sizeof(Entry));
    ++block.size;
    ++size_;
  } else {
    Leave(number);
  }
  Change(number) = {key, message, birth, 1};
  Enter(number);
}

void EffectTable::Subtract(std::uint32_t number, std::uint64_t rows,
                           const SharedTable::Message& message) {
  Leave(number);
  Entry& entry = Change(number);
  entry.sum = {std::max(entry.sum.precision - message.precision, 0.0),
               entry.sum.pull - message.pull};
  if (entry.rows < kMostRows) entry.rows -= std::min<std::uint64_t>(rows, entry.rows);
  if (entry.IsFree()) entry = {};
  Enter(number);
}

void EffectTable::Scale(double factor, double least) {
  for (std::uint32_t number = 0; number < size_; ++number) {
    if (chunks_[number / kChunk]->in_use == 0) number |= kChunk - 1;
    if (At(number).IsFree()) continue;
    Entry& entry = Change(number);
    entry.sum = entry.sum.Times(factor);
    if (entry.sum.precision >= least) continue;
    Leave(number);
    entry = {};
    Enter(number);
  }
}

void EffectTable::Encode(const Record& record, std::string& value) const {
  const auto& block = static_cast<const Block&>(record);
  value.assign(reinterpret_cast<const char*>(block.entries), block.size * sizeof(Entry));
}

absl::Status EffectTable::Load(std::uint64_t number, std::string_view value) {
  const std::size_t count = value.size() / sizeof(Entry);
  if (number * kBlock != size_ || count == 0 || count > kBlock ||
      value.size() % sizeof(Entry) != 0) {
    return absl::DataLossError(
        "shared columns' effects are missing from the checkpoint, or have the wrong size");
  }
  was_loaded_ = true;
  OpenBlock().size = static_cast<std::uint32_t>(count);
  std::memcpy(&chunks_.back()->entries[size_ % kChunk], value.data(), value.size());
  for (std::size_t i = 0; i < count; ++i) Enter(size_++);
  return absl::OkStatus();
}

}  // namespace priorstream::learn::wide
