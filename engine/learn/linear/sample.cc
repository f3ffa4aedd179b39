#include "learn/linear/sample.h"

#include "learn/linear/state.pb.h"

namespace priorstream::learn::linear {

void Sample::Offer(std::uint64_t hash, const TaskRecord& record, std::size_t capacity) {
  if (tasks_.size() >= capacity && hash > tasks_.rbegin()->first) {
    complete_ = false;
    return;
  }
  TaskRecord& copy = tasks_[hash];
  numbers_ += record.size() - copy.size();
  copy = record;
  while (tasks_.size() > capacity) {
    Remove(tasks_.rbegin()->first);
    complete_ = false;
  }
}

void Sample::Remove(std::uint64_t hash) {
  if (const auto task = tasks_.extract(hash)) numbers_ -= task.mapped().size();
}

void Sample::Save(state::Sample& stored) const {
  stored.set_complete(complete_);
  for (const auto& [hash, record] : tasks_) {
    state::Sample::Task& task = *stored.add_tasks();
    task.set_hash(hash);
    task.mutable_record()->Assign(record.begin(), record.end());
  }
}

void Sample::Load(const state::Sample& stored) {
  complete_ = stored.complete();
  for (const state::Sample::Task& task : stored.tasks()) {
    tasks_[task.hash()].assign(task.record().begin(), task.record().end());
    numbers_ += task.record_size();
  }
}

}  // namespace priorstream::learn::linear
