#include "learn/linear/task_caches.h"

namespace priorstream::learn::linear {

double Freshness(const Model& model, const Schedule& schedule, const Task& task) {
  return Fading(model.options.prior_half_life(), static_cast<double>(schedule.rows() - task.stamp),
                schedule.clock() - task.time);
}

void VisitTask(const Model& model, const Schedule& schedule, const TaskRecord& record,
               meta::Caches::Visitor visit) {
  thread_local Task task;
  task.Unpack(record);
  const gibbs::Potential& potential = TaskSolver::Local().PotentialOf(model, task);
  visit(potential,
        model.ensemble.TaskWeight(potential.tally().weight) * Freshness(model, schedule, task));
}

meta::CacheList SampledCaches(const Model& model, const Schedule& schedule, const Sample& sample,
                              std::size_t most, gibbs::Threads& threads) {
  std::vector<const TaskRecord*> records;
  for (const auto& [hash, record] : sample.tasks()) {
    if (records.size() == most) break;
    records.push_back(&record);
  }
  meta::CacheList caches(records.size());
  threads.ParallelFor(records.size(), [&](std::size_t i) {
    VisitTask(model, schedule, *records[i], [&](const gibbs::Potential& potential, double weight) {
      caches.Set(i, potential, weight);
    });
  });
  return caches;
}

TaskCaches::TaskCaches(const Model& model, const Schedule& schedule, TaskScan tasks)
    : model_(model), schedule_(schedule), tasks_(tasks) {
  constexpr Index kMostBytes = Index{48} << 20;
  Index bytes = 0;
  Scan([&](const gibbs::Potential& potential, double weight) {
    bytes += 200 + 8 * potential.rows() * (potential.stride() + 1);
    held_ = bytes <= kMostBytes;
    if (held_) list_.Add(potential, weight);
  });
  if (!held_) list_ = meta::CacheList();
}

void TaskCaches::ForEach(Visitor visit) const { held_ ? list_.ForEach(visit) : Scan(visit); }

void TaskCaches::Scan(Visitor visit) const {
  if (!status_.ok()) return;
  status_ = tasks_([&](std::string_view, const TaskRecord& record) {
    VisitTask(model_, schedule_, record, visit);
  });
}

}  // namespace priorstream::learn::linear
