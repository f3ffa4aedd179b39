#include "learn/linear/residuals.h"

#include "learn/linear/state.pb.h"

namespace priorstream::learn::linear {

void Residuals::Add(std::uint64_t task_hash, std::span<const Residual> residuals) {
  if (task_hash >= ceiling_ || residuals.empty()) return;
  std::vector<Residual>& kept = tasks_[task_hash];
  rows_ -= kept.size();
  kept.insert(kept.end(), residuals.begin(), residuals.end());
  if (kept.size() > kRowsOfATask) kept.erase(kept.begin(), kept.end() - kRowsOfATask);
  rows_ += kept.size();
  changes_ += residuals.size();
  while (rows_ > kRows) {
    ceiling_ = tasks_.rbegin()->first;
    rows_ -= tasks_.extract(ceiling_).mapped().size();
  }
}

void Residuals::Remove(std::uint64_t task_hash) {
  const auto task = tasks_.extract(task_hash);
  if (!task) return;
  rows_ -= task.mapped().size();
  changes_ += task.mapped().size();
  if (2 * rows_ < kRows) ceiling_ = UINT64_MAX;
}

Residuals Residuals::Take() {
  changes_ = 0;
  return *this;
}

void Residuals::Save(state::Residuals& stored) const {
  stored.set_changes(changes_);
  stored.set_ceiling(ceiling_);
}

void Residuals::SaveTasks(state::Residuals& stored) const {
  for (const auto& [hash, residuals] : tasks_) {
    state::Sample::Task& task = *stored.add_tasks();
    task.set_hash(hash);
    for (const auto& [label, score] : residuals) {
      for (const double number : {label, score.mean, score.variance}) task.add_record(number);
    }
  }
}

void Residuals::Load(const state::Residuals& stored) {
  changes_ = stored.changes();
  ceiling_ = stored.ceiling();
  for (const state::Sample::Task& task : stored.tasks()) {
    std::vector<Residual>& kept = tasks_[task.hash()];
    for (int i = 0; i + 2 < task.record_size(); i += 3, ++rows_) {
      kept.push_back({task.record(i), {task.record(i + 1), task.record(i + 2)}});
    }
  }
}

}  // namespace priorstream::learn::linear
