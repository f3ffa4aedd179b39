#include "learn/linear/trainer.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "api/status_macros.h"
#include "gibbs/random.h"
#include "learn/checks.h"
#include "learn/linear/state.pb.h"
#include "learn/linear/task_caches.h"
#include "meta/stored.h"

namespace priorstream::learn::linear {
namespace {

// Warm-up lasts for this many tasks, and longer while they have few rows in all.
constexpr std::uint64_t kWarmTasks = 256;
constexpr std::uint64_t kWarmRows = 8192;
// Until then every candidate predicts every row.
constexpr std::uint64_t kMatureRows = 1 << 18;
// Consecutive rows share a lane of scores, and so a thread and its cache.
constexpr std::uint64_t kLaneRows = 128;
// Before this the label's units are too uncertain for a message to an item.
constexpr std::uint64_t kFirstItemRow = 8;

}  // namespace

Trainer::Trainer(Model model) : model_(std::move(model)) { Survey(); }

std::uint64_t Trainer::Room(const v1::ObserveRequest& request) const {
  const bool named = request.has_attributes() || !request.rows().named().empty();
  return schedule_.Room(model_, named || !idle_.empty());
}

Scoring Trainer::ScoringAt(std::uint64_t rows, std::uint64_t task_hash) {
  return {model_.ensemble, static_cast<int>(rows / kLaneRows % model_.ensemble.lanes()), task_hash};
}

void Trainer::AddFeatures(const std::vector<std::string>& names) {
  if (names.empty()) return;
  model_.features.Add(names);
  Survey();
}

// Works out what follows from the features and their units.
void Trainer::Survey() {
  const gibbs::Vector& scale = model_.units.scale;
  deviations_.resize(model_.features.columns());
  sample_capacity_ =
      model_.ensemble.Searches(model_.units) ? meta::ComponentSearch::kSample : kWarmTasks;
  // One such row would outweigh a quarter of the labels' variation so far.
  const double rows = std::max(static_cast<double>(schedule_.version_rows()), 16.0);
  model_.wild_variance = warm_ ? 0.25 * rows * model_.units.LabelVariance() : HUGE_VAL;
  idle_.clear();
  for (Index j = gibbs::kFirstFeature; model_.learns() && j < model_.features.columns(); ++j) {
    if (j >= scale.size() || scale[j] == 0) idle_.push_back(j);
  }
}

void Trainer::Commit(const RowRange& range, const Chunk& chunk, std::uint64_t task_hash, bool first,
                     const std::vector<double>& attributes, const TaskRecord& record) {
  thread_local gibbs::Potential rows;
  if (!idle_.empty()) model_.features.Encode(range.rows, range.begin, range.end, attributes, rows);
  for (int i = 0; !idle_.empty() && i < range.size(); ++i) {
    double* row = rows.row(i);
    if (const Index slope = model_.features.slope_column(); slope > 0) {
      row[slope] += model_.items->Effect(chunk.news.item).mean;
    }
    for (const Index j : idle_) {
      const double center = j < model_.units.center.size() ? model_.units.center[j] : 0;
      const double deviation = std::abs(row[j] - center);
      if (deviation <= std::max(1e-10 * std::abs(center), 1e-20)) continue;
      // To a power of 2, so that no row's value outlives its task.
      deviations_[j] = std::max(deviations_[j], std::exp2(std::round(std::log2(deviation))));
    }
  }
  model_.ensemble.Credit(chunk.gains);
  if (model_.items && schedule_.rows() >= kFirstItemRow) model_.items->Learn(chunk.news);
  if (model_.learns() && (!following_ || task_hash <= following_->ceiling)) {
    sample_.Offer(task_hash, record, sample_capacity_);
  }
  if (first) ++tasks_;
  schedule_.Count(range);
}

bool Trainer::HasNovelty() const {
  return std::ranges::any_of(idle_, [&](Index j) { return deviations_[j] > 0; });
}

// A feature that first varies after warm-up is scaled as if it were binary.
gibbs::Units Trainer::WithNovelty() const {
  gibbs::Units units = model_.units;
  for (gibbs::Vector* vector : {&units.center, &units.scale}) {
    vector->conservativeResizeLike(gibbs::Vector::Zero(model_.features.columns()));
  }
  for (const Index j : idle_) {
    if (deviations_[j] > 0) units.scale[j] = 1 / deviations_[j];
  }
  return units;
}

meta::CacheList Trainer::Sampled(std::size_t most, gibbs::Threads& threads) const {
  return SampledCaches(model_, schedule_, sample_, most, threads);
}

bool Trainer::Advance(Host& host) {
  if (following_) return false;
  if (schedule_.IsSliceDue()) {
    std::optional<meta::ComponentSearch> search;
    host.WithReaders(
        [&] { search = model_.ensemble.NextSlice(Sampled(sample_capacity_, host), host); });
    if (search) model_.ensemble.set_search(*std::move(search));
    schedule_.Sliced(model_);
  }
  if (!schedule_.IsVersionDue(model_, HasNovelty()) && !model_.ensemble.HasFound()) return false;
  Publish(host);
  return true;
}

void Trainer::Publish(Host& host) {
  warm_ = warm_ && sample_.complete() && (tasks_ <= kWarmTasks || schedule_.rows() <= kWarmRows);
  std::optional<meta::Ensemble> next;
  gibbs::Units units;
  host.WithReaders([&] {
    const meta::CacheList caches = Sampled(warm_ ? sample_capacity_ : kWarmTasks, host);
    units = warm_ ? meta::Standardise(model_.standardisation(), caches) : WithNovelty();
    next = model_.ensemble.Next({units, caches, warm_, schedule_.Keep(model_),
                                 static_cast<double>(tasks_), schedule_.rows() >= kMatureRows},
                                host);
  });
  if (model_.items) {
    model_.items->Step(model_.reference().user_noise(),
                       static_cast<double>(schedule_.rows()) / static_cast<double>(tasks_ + 1));
  }
  if (next) Install(*std::move(next), std::move(units), HasNovelty());
}

void Trainer::Install(meta::Ensemble ensemble, gibbs::Units units, bool novel) {
  model_.ensemble = std::move(ensemble);
  model_.units = std::move(units);
  deviations_.clear();
  schedule_.Published(model_, novel && schedule_.rows() > kWarmRows);
  Survey();
  if (!model_.options.family().has_fixed() && !model_.ensemble.frozen()) ++version_;
}

void Trainer::Forget(std::uint64_t task_hash, const TaskRecord& record, Host& host) {
  Task task;
  task.Unpack(record);
  Chunk chunk;
  TaskSolver::Local().Rescore(model_, ScoringAt(0, task_hash), task,
                              -Freshness(model_, schedule_, task), chunk);
  // Shared sites are too coarse to weigh learned candidates, which go by their predictions.
  if (model_.likelihood == nullptr || !model_.learns()) model_.ensemble.Credit(chunk.gains);
  sample_.Remove(task_hash);
  --tasks_;
  if (!following_) Publish(host);
}

// A warm-up fit would lose the task's evidence with its cache, so warm-up ends
// here, unless it has hardly begun.
void Trainer::Expire(std::uint64_t task_hash) {
  constexpr std::uint64_t kFewestTasks = 16;
  sample_.Remove(task_hash);
  if (tasks_ >= kFewestTasks) sample_.MarkIncomplete();
}

absl::Status Trainer::SetPrior(const v1::SetPriorRequest& request, TaskScan tasks) {
  const v1::Family& family = model_.options.family();
  const v1::SetPriorRequest::Mode mode = request.mode();
  const bool adds = mode == v1::SetPriorRequest::MODE_ADD;
  const bool starts = mode == v1::SetPriorRequest::MODE_START;
  RETURN_IF_ERROR(CheckPriorMode(model_.options, request, model_.ensemble.frozen(),
                                 model_.ensemble.candidates().size(), !family.has_finite()));
  meta::FamilyPtr given;
  if (request.has_prior()) {
    ASSIGN_OR_RETURN(given, model_.Adopt(request.prior(), "prior"));
    Survey();
  } else if (!starts) {
    const auto& current = *model_.ensemble.candidates()[model_.ensemble.Leader()].published;
    given = meta::MakeFixedFamily(current.units(), current.prior());
  }

  const std::uint64_t version = version_;
  Host host;
  Publish(host);
  version_ = version + 1;
  if (family.has_fixed()) {
    model_.ensemble.Replace(given);
  } else if (adds) {
    const TaskCaches all(model_, schedule_, tasks);
    meta::Ensemble next = model_.ensemble;
    next.Add(given, all);
    model_.ensemble = std::move(next);
    return all.status();
  } else if (starts) {
    model_.ensemble.Start(given);
  } else {
    model_.ensemble.Freeze(given);
  }
  return absl::OkStatus();
}

absl::Status Trainer::Refit(TaskScan tasks, v1::RefitReply& reply) {
  RETURN_IF_ERROR(RefuseFrozenRefit(model_.ensemble.frozen()));
  sample_ = {};
  tasks_ = 0;
  RETURN_IF_ERROR(tasks([&](std::string_view id, const TaskRecord& record) {
    ++tasks_;
    if (model_.learns()) sample_.Offer(gibbs::StableHash(id), record, sample_capacity_);
  }));
  warm_ = sample_.complete();

  // Sites, and w_t under a learned alpha, depend on the prior that is being fitted.
  const bool circular = model_.likelihood != nullptr || model_.options.has_beta();
  const std::uint64_t version = version_;
  gibbs::Threads alone;
  for (int round = 0; round < (circular && model_.learns() ? 8 : 1); ++round) {
    const TaskCaches all(model_, schedule_, tasks);
    gibbs::Units units = meta::Standardise(model_.standardisation(), all);
    meta::Ensemble next = model_.ensemble.Refitted(units, all, Sampled(sample_capacity_, alone));
    RETURN_IF_ERROR(all.status());
    Install(std::move(next), std::move(units), false);
  }
  version_ = std::min(version_, version + 1);

  const meta::Family& leader = *model_.ensemble.candidates()[model_.ensemble.Leader()].family;
  const gibbs::FactoredPrior mode(leader.units(), leader.Mode());
  gibbs::MixtureSolver solver;
  reply.set_prior_version(version_);
  reply.set_tasks(tasks_);
  return tasks([&](std::string_view, const TaskRecord& record) {
    VisitTask(model_, schedule_, record, [&](const gibbs::Potential& potential, double) {
      solver.Solve(mode, potential);
      reply.set_log_likelihood(reply.log_likelihood() + solver.LogPartition(potential.extent()));
    });
  });
}

state::Learner Trainer::WithoutSample() const {
  state::Learner stored;
  for (const std::string& name : model_.features.Joined()) stored.add_features(name);
  model_.ensemble.Save(*stored.mutable_ensemble());
  *stored.mutable_units() = meta::Stored(model_.units);
  schedule_.Save(*stored.mutable_schedule());
  stored.mutable_sample()->set_complete(sample_.complete());
  if (model_.items) model_.items->Save(*stored.mutable_items());
  stored.mutable_deviations()->Assign(deviations_.begin(), deviations_.end());
  stored.set_tasks(tasks_);
  stored.set_version(version_);
  stored.set_warm(warm_);
  return stored;
}

std::string Trainer::Save() const {
  state::Learner stored = WithoutSample();
  sample_.Save(*stored.mutable_sample());
  return stored.SerializeAsString();
}

absl::Status Trainer::Load(std::string_view saved) {
  state::Learner stored;
  if (!stored.ParseFromArray(saved.data(), static_cast<int>(saved.size())) ||
      !model_.ensemble.Load(stored.ensemble()) ||
      (model_.items && !model_.items->Load(stored.items()))) {
    return absl::DataLossError("the model's stored state does not fit its options");
  }
  model_.features.Add({stored.features().begin(), stored.features().end()});
  model_.units = meta::Restored(stored.units());
  schedule_.Load(stored.schedule());
  sample_.Load(stored.sample());
  deviations_.assign(stored.deviations().begin(), stored.deviations().end());
  tasks_ = stored.tasks();
  version_ = stored.version();
  warm_ = stored.warm();
  Survey();
  return absl::OkStatus();
}

std::size_t Trainer::MemoryBytes() const {
  return model_.ensemble.MemoryBytes() + sample_.MemoryBytes() +
         (model_.items ? model_.items->MemoryBytes() : 0);
}

}  // namespace priorstream::learn::linear
