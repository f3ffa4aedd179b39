// A model's part in a checkpoint.

#include <utility>

#include "core/model.h"

namespace priorstream::core {

void Model::ExportShared(std::string_view learner, std::uint64_t tasks,
                         store::Changes& changes) const {
  stored::Model stored;
  stored.set_number(number_);
  stored.set_name(name_);
  *stored.mutable_options() = options_;
  if (first_options_) *stored.mutable_first_options() = *first_options_;
  stored.set_tasks(tasks);
  *stored.mutable_totals() = totals_;
  if (watch_.has_sums()) *stored.mutable_watch() = watch_;
  stored.set_newest(newest_);
  time_guard_.Export(stored);
  producers_.Export(stored);
  changes.Put(Key(Table::kModel, number_), stored.SerializeAsString());
  changes.Put(Key(Table::kLearner, number_), learner);
}

void Model::ExportRecord(Table table, std::uint64_t record, std::string_view value,
                         store::Changes& changes) const {
  std::string key = Key(table, number_);
  AppendBigEndian(record, key);
  changes.Put(key, value);
}

void Model::Export(store::Changes& changes) const {
  if (!changed_) return;
  ExportShared(learner_->Save(), tasks_.size(), changes);
  for (const auto& stored : tables_) {
    stored.second->Export(/*all=*/commons_.database == nullptr,
                          [&](std::uint64_t record, std::string_view value) {
                            ExportRecord(stored.first, record, value, changes);
                          });
  }
  tasks_.Export(changes);
  pages_.Export(changes);
}

bool Model::Seal() {
  if (!std::exchange(changed_, false)) return false;
  uncopied_ = true;
  learner_bytes_ = learner_->MemoryBytes();
  changed_table_bytes_ = 0;
  sealed_bytes_ = tasks_.changed_bytes();
  sealed_tasks_ = tasks_.size();
  for (const auto& [key, table] : tables_) table->Seal();
  tasks_.Seal();
  pages_.Seal();
  if (expiry_) expiry_->Seal();
  Account();
  return true;
}

// No change begins before this has ended, so it runs beside readers alone.
void Model::CopyShared() {
  if (!uncopied_) return;
  const std::lock_guard once(copying_);
  if (!uncopied_) return;
  const std::string learner = learner_->Save();
  const std::lock_guard lock(commons_.draft.mutex);
  ExportShared(learner, sealed_tasks_, *commons_.draft.changes);
  uncopied_ = false;
}

void Model::CopyTasks() {
  for (const auto& stored : tables_) {
    stored.second->CopySealed([&](std::uint64_t record, std::string_view value) {
      const std::lock_guard lock(commons_.draft.mutex);
      ExportRecord(stored.first, record, value, *commons_.draft.changes);
    });
  }
  tasks_.CopySealed();
  pages_.CopySealed();
}

void Model::Stored() {
  ExpiryQueue::Discarded discarded;
  {
    const std::lock_guard gate(commons_.gate);
    tasks_.Stored();
    pages_.Stored();
    sealed_bytes_ = 0;
    Account();
    if (expiry_) discarded = expiry_->Stored(Horizon(newest_));
  }
  for (bool more = true; more;) {
    const std::shared_lock gate(commons_.gate);
    const std::lock_guard lock(state_);
    more = tasks_.RemoveSomeStored() || pages_.RemoveSomeStored();
    Account();
  }
}

}  // namespace priorstream::core
