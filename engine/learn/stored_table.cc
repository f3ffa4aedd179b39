#include "learn/stored_table.h"

namespace priorstream::learn {

void StoredTable::MarkFirstChange(Record& record, std::size_t bytes) {
  constexpr std::size_t kKeyBytes = 32;
  if (std::exchange(record.checkpoint, checkpoint_) == checkpoint_ - 1) {
    const std::lock_guard lock(copying_);
    if (Claim(record)) Encode(record, set_aside_.emplace_back(record.number, "").second);
  }
  changed_.push_back(&record);
  changed_bytes_ += kKeyBytes + bytes;
}

void StoredTable::Export(bool all, Visitor visit) const {
  std::string value;
  for (std::size_t i = 0; i < (all ? records() : changed_.size()); ++i) {
    const Record& record = all ? RecordAt(i) : *changed_[i];
    Encode(record, value);
    visit(record.number, value);
  }
}

void StoredTable::Seal() {
  sealed_.swap(changed_);
  changed_.clear();
  changed_bytes_ = 0;
  ++checkpoint_;
}

void StoredTable::CopySealed(Visitor visit) {
  std::string value;
  for (Record* record : sealed_) {
    std::unique_lock lock(copying_);
    if (!Claim(*record)) continue;
    Encode(*record, value);
    lock.unlock();
    visit(record->number, value);
  }
  // With all claimed, no more are added.
  for (const auto& [number, aside] : std::exchange(set_aside_, {})) visit(number, aside);
}

}  // namespace priorstream::learn
