#include "learn/linear/task_caches.h"

#include "learn/linear/solve.h"

namespace priorstream::learn::linear {

double Freshness(const Snapshot& snapshot, const Schedule& schedule, const Task& task) {
  return schedule.Left(snapshot, task.stamp, task.time);
}

void VisitTask(const Snapshot& snapshot, const Schedule& schedule, const TaskRecord& record,
               meta::Caches::Visitor visit) {
  thread_local Task task;
  task.Unpack(record);
  const auto [potential, share] = TaskSolver::Local().EvidenceOf(snapshot, task);
  visit(potential, share * snapshot.ensemble.TaskWeight(potential.tally().weight) *
                       Freshness(snapshot, schedule, task));
}

meta::CacheList CachesOf(const Snapshot& snapshot, const Schedule& schedule,
                         const std::vector<TaskRecord>& records, gibbs::Threads& threads) {
  meta::CacheList caches(records.size());
  threads.ParallelFor(records.size(), [&](std::size_t i) {
    VisitTask(snapshot, schedule, records[i],
              [&](const gibbs::Potential& potential, double weight) {
                caches.Set(i, potential, weight);
              });
  });
  return caches;
}

TaskCaches::TaskCaches(const Snapshot& snapshot, const Schedule& schedule, TaskScan tasks)
    : snapshot_(snapshot), schedule_(schedule), tasks_(tasks) {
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
    VisitTask(snapshot_, schedule_, record, visit);
  });
}

}  // namespace priorstream::learn::linear
