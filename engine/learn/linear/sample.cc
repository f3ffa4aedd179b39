#include "learn/linear/sample.h"

#include <iterator>

#include "learn/linear/state.pb.h"

namespace priorstream::learn::linear {

void Sample::Offer(std::uint64_t hash, const TaskRecord& record, std::size_t capacity) {
  if (tasks_.size() >= capacity && hash > tasks_.rbegin()->first) {
    complete_ = false;
    return;
  }
  tasks_[hash] = record;
  while (tasks_.size() > capacity) {
    tasks_.erase(std::prev(tasks_.end()));
    complete_ = false;
  }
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
  }
}

std::size_t Sample::MemoryBytes() const {
  std::size_t bytes = 0;
  for (const auto& [hash, record] : tasks_) bytes += 80 + record.size() * sizeof(double);
  return bytes;
}

}  // namespace priorstream::learn::linear
