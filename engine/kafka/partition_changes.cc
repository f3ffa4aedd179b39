#include "kafka/partition_changes.h"

#include "api/status_macros.h"

namespace priorstream::kafka {

absl::Status PartitionChanges::Read(std::string_view key, learn::TaskRecord& numbers) const {
  absl::Status status = copies_.GetNumbers(number_, key, numbers);
  failure_.Update(status);
  return status;
}

absl::Status PartitionChanges::ReadPage(std::string_view task, std::uint64_t number,
                                        learn::TaskRecord& page) const {
  const std::string key = PageKey(task, number);
  const auto found = changes_.find(key);
  if (found == changes_.end()) return Read(key, page);
  page = found->second.numbers;
  return absl::OkStatus();
}

void PartitionChanges::WritePage(std::string_view task, std::uint64_t number,
                                 const learn::TaskRecord& page) {
  const auto [entry, first] = changes_.try_emplace(PageKey(task, number));
  entry->second.numbers = page;
  if (first) bytes_ += page.size() * sizeof(double);
}

absl::StatusOr<learn::TaskRecord*> PartitionChanges::Revisit(std::string_view task) {
  const auto [entry, first] = changes_.try_emplace(RecordKey(task));
  Change& change = entry->second;
  if (!first) return &change.numbers;
  RETURN_IF_ERROR(Read(entry->first, change.numbers));
  change.is_new = change.numbers.empty();
  bytes_ += change.numbers.size() * sizeof(double);
  return &change.numbers;
}

void PartitionChanges::Finish(const learn::Member& member) {
  for (auto& [key, change] : changes_) {
    if (key.starts_with(kRecordPrefix)) member.Shorten(change.numbers);
  }
}

absl::Status PartitionChanges::ForEach(
    absl::FunctionRef<absl::Status(std::string_view, std::string_view)> visit) const {
  for (const auto& [key, change] : changes_) {
    const learn::TaskRecord& numbers = change.numbers;
    if (change.is_new && numbers.empty()) continue;
    RETURN_IF_ERROR(visit(
        key, {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(double)}));
  }
  return absl::OkStatus();
}

}  // namespace priorstream::kafka
