// A trainer as it is stored.

#include <utility>

#include "learn/linear/state.pb.h"
#include "learn/linear/trainer.h"
#include "meta/stored.h"

namespace priorstream::learn::linear {
namespace {

// All but the features.
void SaveSnapshot(const Snapshot& snapshot, state::Learner& stored) {
  snapshot.ensemble.Save(*stored.mutable_ensemble());
  *stored.mutable_units() = meta::Stored(snapshot.units);
  if (snapshot.items) snapshot.items->Save(*stored.mutable_items());
  stored.set_dated_from(snapshot.dated_from);
  if (!snapshot.extended()) return;
  state::Extension& more = *stored.mutable_extension();
  const Fences& fences = snapshot.fences;
  more.mutable_fence_centers()->Assign(fences.center.begin(), fences.center.end());
  more.mutable_fence_reaches()->Assign(fences.reach.begin(), fences.reach.end());
  more.set_fence_weight(fences.weight);
  more.set_long_rows(fences.long_rows);
  more.set_items(fences.items);
  more.set_tasks(fences.tasks);
  more.set_settled(fences.settled);
  const NoiseShape& shape = snapshot.noise.shape;
  more.set_noise_center(shape.center);
  more.set_noise_spread(shape.spread);
  more.set_noise_drift(shape.drift);
  more.set_heaviness(shape.heaviness);
  more.set_favoured(snapshot.noise.favoured);
  more.set_dispersion(snapshot.dispersion);
  more.set_score_center(snapshot.score_center);
  more.set_generation(snapshot.generation);
}

void LoadExtension(const state::Extension& more, Snapshot& snapshot) {
  snapshot.fences = {{more.fence_centers().begin(), more.fence_centers().end()},
                     {more.fence_reaches().begin(), more.fence_reaches().end()},
                     more.fence_weight(),
                     more.long_rows(),
                     more.tasks(),
                     more.items(),
                     more.settled()};
  snapshot.noise = {
      {more.noise_center(), more.noise_spread(), more.noise_drift(), more.heaviness()},
      more.favoured()};
  if (snapshot.counts != nullptr) snapshot.SetDispersion(more.dispersion());
  snapshot.score_center = more.score_center();
  snapshot.generation = more.generation();
}

bool LoadSnapshot(const state::Learner& stored, Snapshot& snapshot) {
  snapshot.units = meta::Restored(stored.units());
  snapshot.dated_from = stored.dated_from();
  if (stored.has_extension()) LoadExtension(stored.extension(), snapshot);
  return snapshot.ensemble.Load(stored.ensemble()) &&
         (!snapshot.items || snapshot.items->Load(stored.items()));
}

bool MigrateItems(const state::Items& stored, SharedTable& table) {
  const int count = stored.hashes_size();
  if (stored.precisions_size() != count || stored.pulls_size() != count) return false;
  for (int i = 0; i < count; ++i) {
    table.Migrate(stored.hashes(i), {stored.precisions(i), stored.pulls(i)});
  }
  return true;
}

void SaveShared(const SharedColumns& columns, const wide::Effects& effects, state::Shared& stored) {
  for (int column = columns.declared(); column < columns.size(); ++column) {
    stored.add_columns(columns.Name(column));
    if (columns.IsNarrow(column)) stored.add_narrow(column);
  }
  effects.Save(*stored.mutable_effects());
}

bool LoadShared(const state::Shared& stored, SharedColumns& columns) {
  for (int i = columns.size() - columns.declared(); i < stored.columns_size(); ++i) {
    columns.Add(stored.columns(i));
  }
  for (const int column : stored.narrow()) {
    if (column < 0 || column >= columns.size()) return false;
    columns.MarkNarrow(column);
  }
  return true;
}

absl::Status Misfit() {
  return absl::DataLossError("the model's stored state does not fit its options");
}

std::shared_future<Snapshot> Made(Snapshot snapshot) {
  std::promise<Snapshot> made;
  made.set_value(std::move(snapshot));
  return made.get_future();
}

}  // namespace

state::Learner Trainer::Summary() const {
  state::Learner stored;
  for (const std::string& name : snapshot_->features.Joined()) stored.add_features(name);
  SaveSnapshot(*snapshot_, stored);
  accumulator_.Save(*stored.mutable_ensemble());
  if (snapshot_->items) item_sums_.Save(*stored.mutable_items());
  if (sweep_) sweep_->Save(*stored.mutable_sweep());
  if (snapshot_->features.shares())
    SaveShared(snapshot_->features.shared(), *effects_, *stored.mutable_shared());
  if (work_) {
    SaveSnapshot(work_->result.get(), *stored.mutable_next());
    stored.set_next_is_version(work_->version);
    // A slice only copies the standings, which the accumulator has, and a restart replaces.
    for (auto& candidate : *stored.mutable_next()->mutable_ensemble()->mutable_candidates()) {
      if (work_->version) break;
      candidate.clear_log_weight();
      candidate.clear_log_evidence();
    }
  }
  schedule_.Save(*stored.mutable_schedule());
  stored.mutable_sample()->set_complete(sample_.complete());
  stored.mutable_deviations()->Assign(deviations_.begin(), deviations_.end());
  stored.set_tasks(tasks_);
  stored.set_version(version_);
  stored.set_warm(warm_);
  stored.set_unsettled(unsettled_);
  if (snapshot_->extended()) residuals_.Save(*stored.mutable_residuals());
  stored.set_alarm(alarm_);
  stored.set_surveyed_age(surveyed_age_);
  return stored;
}

std::string Trainer::Save() const {
  state::Learner stored = Summary();
  if (sweep_) sweep_->priors().Save(*stored.mutable_sweep()->mutable_priors());
  if (snapshot_->extended()) residuals_.SaveTasks(*stored.mutable_residuals());
  sample_.Save(*stored.mutable_sample());
  return stored.SerializeAsString();
}

absl::Status Trainer::Load(std::string_view saved) {
  state::Learner stored;
  Snapshot snapshot = *snapshot_;
  if (!stored.ParseFromArray(saved.data(), static_cast<int>(saved.size()))) return Misfit();
  if (items_ != nullptr &&
      !(item_sums_.Load(stored.items()) && MigrateItems(stored.items(), *items_) &&
        sweep_->Load(stored.sweep()))) {
    return Misfit();
  }
  SharedColumns& columns = snapshot.features.shared();
  if (stored.has_shared() && !(effects_ && LoadShared(stored.shared(), columns) &&
                               effects_->Load(stored.shared().effects(), columns.size()))) {
    return Misfit();
  }
  return Restore(stored, std::move(snapshot));
}

absl::Status Trainer::Adopt(const state::Learner& stored) {
  Snapshot snapshot = *snapshot_;
  item_sums_.Take();
  if (items_ != nullptr &&
      !(item_sums_.AddMoods(stored.items()) && sweep_->Adopt(stored.sweep()))) {
    return Misfit();
  }
  SharedColumns& columns = snapshot.features.shared();
  if (stored.has_shared() && !(effects_ && LoadShared(stored.shared(), columns) &&
                               effects_->Adopt(stored.shared().effects(), columns.size()))) {
    return Misfit();
  }
  sample_ = {};
  residuals_ = {};
  return Restore(stored, std::move(snapshot));
}

absl::Status Trainer::Restore(const state::Learner& stored, Snapshot snapshot) {
  if (!LoadSnapshot(stored, snapshot)) return Misfit();
  accumulator_ = meta::Accumulator(snapshot.ensemble.candidates());
  if (!accumulator_.Load(stored.ensemble())) return Misfit();
  if (stored.has_next()) {
    Snapshot next = *snapshot_;
    if (!LoadSnapshot(stored.next(), next)) return Misfit();
    work_ = {Made(std::move(next)), stored.next_is_version()};
  }
  snapshot.features.Add({stored.features().begin(), stored.features().end()});
  schedule_.Load(stored.schedule());
  sample_.Load(stored.sample());
  deviations_.assign(stored.deviations().begin(), stored.deviations().end());
  tasks_ = stored.tasks();
  version_ = stored.version();
  warm_ = stored.warm();
  unsettled_ = stored.unsettled();
  if (stored.has_residuals()) residuals_.Load(stored.residuals());
  alarm_ = stored.alarm();
  surveyed_age_ = stored.surveyed_age();
  Install(std::move(snapshot));
  return absl::OkStatus();
}

void Trainer::Succeed(const v1::ModelOptions& before, std::optional<double> now) {
  schedule_.ChangeHalfLife(*snapshot_, before.prior_half_life(), now);
  if (!now) return;
  const auto dated = [&](Snapshot snapshot) {
    snapshot.dated_from = *now;
    return snapshot;
  };
  snapshot_ = std::make_shared<const Snapshot>(dated(*snapshot_));
  if (work_) work_->result = Made(dated(work_->result.get()));
}

}  // namespace priorstream::learn::linear
