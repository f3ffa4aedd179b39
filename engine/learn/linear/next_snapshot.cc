#include "learn/linear/next_snapshot.h"

#include "learn/linear/survey.h"
#include "learn/linear/task_caches.h"

namespace priorstream::learn::linear {
namespace {

// A feature that first varies after warm-up is scaled as if it were binary.
gibbs::Units WithNovelty(const Snapshot& snapshot, const std::vector<double>& deviations) {
  gibbs::Units units = snapshot.units;
  for (gibbs::Vector* vector : {&units.center, &units.scale}) {
    vector->conservativeResizeLike(gibbs::Vector::Zero(snapshot.features.columns()));
  }
  for (const Index j : snapshot.idle) {
    if (deviations[j] > 0) units.scale[j] = 1 / deviations[j];
  }
  return units;
}

void FollowTheData(const Evidence& evidence, const meta::Caches& caches, Snapshot& next) {
  next.fences.tasks = static_cast<double>(evidence.tasks);
  next.fences.items = static_cast<double>(evidence.item_count);
  next.fences.settled = next.fences.settled || !evidence.warm;
  if (next.bounded() && !evidence.warm) {
    Survey(evidence.sample, Fences::Change::kAdd, /*centers=*/false, next);
    const gibbs::Units now = meta::Standardise(next.standardisation(), caches);
    next.fences.Follow({&now, 1}, 1, next.first_followed());
  }
  if (!evidence.residuals) return;
  if (next.counts != nullptr) {
    next.SetDispersion(FitDispersion(*evidence.residuals, next.dispersion));
  } else {
    next.noise.Fit(*evidence.residuals, next.reference().user_noise(), next.by_task(),
                   next.bounded());
  }
}

}  // namespace

Snapshot NextSnapshot(const Snapshot& snapshot, const Evidence& evidence, gibbs::Threads& threads) {
  const Schedule& schedule = evidence.schedule;
  const meta::CacheList caches = CachesOf(snapshot, schedule, evidence.sample, threads);
  const auto tasks = static_cast<double>(evidence.tasks);
  Snapshot next = snapshot;
  next.units = evidence.warm ? meta::Standardise(snapshot.standardisation(), caches)
                             : WithNovelty(snapshot, evidence.deviations);
  std::optional<meta::Accumulator> empty;
  if (evidence.afresh) {
    next.ensemble = snapshot.ensemble.Afresh(Snapshot::First(snapshot.options())->ensemble);
    empty.emplace(next.ensemble.candidates());
  }
  next.ensemble =
      next.ensemble.Next({next.units, empty ? *empty : evidence.accumulator, caches, evidence.warm,
                          schedule.Keep(snapshot), tasks, schedule.sleepers()},
                         threads);
  if (snapshot.extended()) FollowTheData(evidence, caches, next);
  if (next.items) {
    next.items->Step(evidence.items, snapshot.reference().user_noise(),
                     static_cast<double>(schedule.age()) / (tasks + 1));
  }
  return next;
}

Snapshot SearchFurther(const Snapshot& snapshot, const std::vector<TaskRecord>& sample,
                       const Schedule& schedule, gibbs::Threads& threads) {
  Snapshot next = snapshot;
  next.ensemble.Slice(CachesOf(snapshot, schedule, sample, threads), threads);
  return next;
}

}  // namespace priorstream::learn::linear
