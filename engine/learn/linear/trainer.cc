#include "learn/linear/trainer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "api/defaults.h"
#include "api/status_macros.h"
#include "gibbs/random.h"
#include "learn/checks.h"
#include "learn/linear/next_snapshot.h"
#include "learn/linear/survey.h"
#include "learn/linear/task_caches.h"

namespace priorstream::learn::linear {
namespace {

// Warm-up lasts longer while its tasks have fewer rows than this in all.
constexpr std::uint64_t kWarmRows = 8192;
// Until then only the fences tell what is wild.
constexpr std::uint64_t kSettlingRows = 256;

// Where no thread can be had, the work is done by whoever first needs its result.
template <class Make>
std::shared_future<Snapshot> Beside(Make make) {
  return std::async(std::launch::async | std::launch::deferred, [make = std::move(make)]() mutable {
    // Moved out, so that its copies of tasks go when it ends.
    const Make once = std::move(make);
    gibbs::Threads alone;
    return once(alone);
  });
}

}  // namespace

Trainer::Trainer(Snapshot first, const Tables& tables)
    : accumulator_(first.ensemble.candidates()), items_(first.items ? tables.items : nullptr) {
  if (items_ != nullptr) sweep_.emplace(first.options(), *items_);
  if (CanShare(first.options())) effects_.emplace(first.options(), *tables.effects);
  Install(std::move(first));
}

void Trainer::Install(Snapshot snapshot) {
  const gibbs::Vector& scale = snapshot.units.scale;
  snapshot.idle.clear();
  for (Index j = gibbs::kFirstFeature; snapshot.learns() && j < snapshot.features.columns(); ++j) {
    if (j >= scale.size() || scale[j] == 0) snapshot.idle.push_back(j);
  }
  // One such row would outweigh a quarter of the labels' variation so far.
  const double rows = std::max(static_cast<double>(schedule_.version_age()), 16.0);
  snapshot.wild_variance = warm_ ? 0.25 * rows * snapshot.units.LabelVariance() : HUGE_VAL;
  deviations_.resize(snapshot.features.columns());
  sample_capacity_ =
      snapshot.ensemble.Searches(snapshot.units) ? meta::ComponentSearch::kSample : kWarmTasks;
  snapshot_ = std::make_shared<const Snapshot>(std::move(snapshot));
}

void Trainer::Admit(const Newcomers& newcomers) {
  Snapshot wider = *snapshot_;
  wider.features.Add(newcomers.features);
  for (const std::string& name : newcomers.shared) wider.features.shared().Add(name);
  if (effects_) effects_->Widen(wider.features.shared().size());
  Install(std::move(wider));
}

void Trainer::FindNarrowColumns() {
  constexpr std::uint64_t kRowsForAValue = 16;
  const std::uint64_t most = snapshot_->options().shared().own_values();
  for (int column = snapshot_->features.shared().declared();
       column < snapshot_->features.shared().size(); ++column) {
    const wide::Group& group = effects_->groups()[effects_->GroupOf(column)];
    if (snapshot_->features.shared().IsNarrow(column) || group.values > most ||
        group.messages < kRowsForAValue * most || most == 0) {
      continue;
    }
    Snapshot next = *snapshot_;
    next.features.shared().MarkNarrow(column);
    Install(std::move(next));
  }
}

void Trainer::Commit(std::uint64_t task_hash, const Solved& solved, bool new_task, bool has_news,
                     SharedTable::Entry* item) {
  accumulator_.Credit(solved.gains, snapshot_->ensemble.reference());
  for (const auto& [j, size] : solved.deviations) deviations_[j] = std::max(deviations_[j], size);
  if (has_news && items_ != nullptr) item_sums_.Add(solved.news, item);
  if (item != nullptr) items_->Commit(*item, solved.news.message);
  if (new_task) ++tasks_;
  residuals_.Add(task_hash, solved.residuals);
  alarm_ = std::max(alarm_ + solved.alarm, 0.0);
}

void Trainer::Tell(std::int32_t item_number, SharedTable::Message message) {
  if (item_number < 0 || message.precision == 0 || !snapshot_->items->has_effects()) return;
  if (items_->outbox() != nullptr) NoteItem(item_number, 0, message, {}, *items_);
  SharedTable::Entry& item = items_->At(item_number);
  // Or the rounding of its last message would stay.
  if (item.committed.precision + message.precision < -1e-9 * message.precision) {
    message = {-item.committed.precision, -item.committed.pull};
  }
  item_sums_.Add({message}, &item);
  items_->Commit(item, message);
  item.working = item.committed;
}

void Trainer::Offer(std::uint64_t task_hash, const Task& task) {
  if (!sample_.Takes(task_hash, sample_capacity_)) return sample_.MarkIncomplete();
  if (!snapshot_->learns() || task_hash > ceiling_) return;
  thread_local TaskRecord record;
  task.Pack(record, /*with_filters=*/false);
  sample_.Offer(task_hash, record, sample_capacity_);
}

bool Trainer::HasNovelty() const {
  return std::ranges::any_of(snapshot_->idle, [&](Index j) { return deviations_[j] > 0; });
}

std::uint64_t Trainer::FittedTasks() const {
  return schedule_.has_restarted() && warm_ ? sample_.tasks().size() : tasks_;
}

// Else one long task at the start would leave the others to wait for their first version.
bool Trainer::HasManyMoreTasks() const {
  return WatchesTasks() && schedule_.version_age() > 0 &&
         static_cast<double>(FittedTasks()) > 1.25 * snapshot_->fences.tasks;
}

Trainer::Doubts Trainer::DoubtsOfTheSample() const {
  if (!warm_ || !snapshot_->bounded()) return {};
  double idle = 0;
  std::size_t jumped = 0;
  std::size_t silent = 0;
  std::size_t widened = 0;
  Task task;
  for (const auto& [hash, record] : sample_.tasks()) {
    task.Unpack(record);
    const auto rows = static_cast<double>(task.rows);
    idle += rows * (1 - MeanInfluence(rows, snapshot_->fences.TaskRows()));
    jumped += task.guard.on_probation() ? 1 : 0;
    silent += task.guard.on_probation() || task.guard.Share(*snapshot_, task.rows) == 0 ? 1 : 0;
    widened += !task.guard.on_probation() && task.guard.widening() > 1 ? 1 : 0;
  }
  const std::uint64_t most = schedule_.age() - std::min(schedule_.age(), kSettlingRows);
  const std::size_t all = sample_.tasks().size();
  return {std::min(static_cast<std::uint64_t>(idle), most),
          jumped > 2 + all / 8 || 4 * silent > 3 * all, 4 * widened > 3 * all};
}

void Trainer::Advance(Host& host) {
  if (following_) return;
  HeedAlarm(host);
  FindNarrowColumns();
  const auto version_is_due = [&] {
    return schedule_.IsVersionDue(*snapshot_, HasNovelty()) || HasManyMoreTasks();
  };
  if (warm_ && !work_ && schedule_.IsSliceDue()) BeginSlice();
  if (warm_ || schedule_.IsWorkDue() || version_is_due()) EndWork(host);
  if (!work_ && (version_is_due() || snapshot_->ensemble.HasFound())) {
    BeginVersion(/*at_once=*/false, host);
  }
  if (!warm_ && !work_ && schedule_.IsSliceDue()) BeginSlice();
}

// A bad day is left out row by row. What lasts for a good part of the stream is no mistake.
void Trainer::HeedAlarm(Host& host) {
  constexpr double kLeastAlarm = 128;
  if (alarm_ < std::max(kLeastAlarm, 0.25 * static_cast<double>(schedule_.age()))) return;
  alarm_ = 0;
  if (!snapshot_->learns() || snapshot_->ensemble.frozen()) return;
  EndWork(host);
  schedule_.Restart(kSettlingRows);
  sample_ = {};
  residuals_ = {};
  surveyed_age_ = 0;
  warm_ = true;
  Snapshot doubted = *snapshot_;
  doubted.noise = {};
  doubted.fences.settled = false;
  if (!doubted.fences.reach.empty()) doubted.fences.reach[gibbs::kTarget] = HUGE_VAL;
  Install(std::move(doubted));
}

void Trainer::Resurvey(Host& host) {
  const std::uint64_t age = surveyed_age_ = schedule_.age();
  Snapshot surveyed = *snapshot_;
  Fences& fences = surveyed.fences;
  const bool anew = !fences.settled || fences.tasks < Fences::kFewTasks;
  fences.settled = fences.settled || (age > kSettlingRows && schedule_.version_age() > 0);
  ++surveyed.generation;
  host.WithReaders([&] {
    std::vector<TaskRecord> records = sample_.Records(sample_capacity_);
    Survey(records, anew ? Fences::Change::kAnew : Fences::Change::kWiden, /*centers=*/true,
           surveyed);
    host.ParallelFor(records.size(), [&](std::size_t i) {
      Task task;
      task.Unpack(records[i]);
      TaskSolver::Local().Refresh(surveyed, task);
      task.Pack(records[i], /*with_filters=*/false);
    });
    sample_.Replace(records);
  });
  Install(std::move(surveyed));
}

void Trainer::Publish(Host& host) {
  EndWork(host);
  BeginVersion(/*at_once=*/true, host);
}

void Trainer::BeginVersion(bool at_once, Host& host) {
  const std::uint64_t age = schedule_.age();
  const std::uint64_t tasks = FittedTasks();
  const bool afresh = schedule_.is_restarting();
  const auto [idle_rows, shaken, outgrown] = DoubtsOfTheSample();
  // A few tasks have too few wild rows between them to raise it.
  if (outgrown && !afresh) alarm_ = HUGE_VAL;
  const bool stays_warm = afresh || (warm_ && sample_.complete() &&
                                     (tasks <= kWarmTasks || age - idle_rows <= kWarmRows));
  // A fit to the sample would take in what probation keeps out of the scores.
  const bool warm = afresh || (stays_warm && !shaken);
  if (warm && snapshot_->extended() && snapshot_->learns() &&
      (at_once || HasManyMoreTasks() || 4 * age > 5 * surveyed_age_)) {
    Resurvey(host);
  }
  std::optional<Residuals> residuals;
  if (residuals_.IsFresh()) residuals = residuals_.Take();
  const bool novel = HasNovelty() && schedule_.rows() > kWarmRows;
  auto make = [snapshot = snapshot_,
               evidence =
                   Evidence{accumulator_.Take(), item_sums_.Take(),
                            std::exchange(deviations_, std::vector<double>(deviations_.size())),
                            sample_.Records(warm ? sample_capacity_ : kWarmTasks), schedule_, tasks,
                            items_ == nullptr ? 0 : items_->size(), warm, afresh,
                            std::move(residuals)}](gibbs::Threads& threads) {
    return NextSnapshot(*snapshot, evidence, threads);
  };
  if (std::exchange(warm_, stays_warm) != stays_warm) {
    Install(*snapshot_);
    schedule_.Discount(idle_rows);
  }
  schedule_.BeginVersion(*snapshot_, novel, warm_);
  // In warm-up the units change, and the scores of rows that came meanwhile would be lost.
  if (!at_once && !warm_ && snapshot_->learns()) {
    work_ = {Beside(std::move(make)), true};
    return;
  }
  std::optional<Snapshot> next;
  host.WithReaders([&] { next = make(host); });
  meta::Accumulator empty(next->ensemble.candidates());
  InstallVersion(*std::move(next), std::move(empty));
  unsettled_ = false;
}

void Trainer::BeginSlice() {
  work_ = {Beside([snapshot = snapshot_, sample = sample_.Records(sample_capacity_),
                   schedule = schedule_](gibbs::Threads& threads) {
             return SearchFurther(*snapshot, sample, schedule, threads);
           }),
           false};
  schedule_.BeginSlice(*snapshot_);
}

void Trainer::EndWork(Host& host) {
  if (!work_) return;
  std::optional<Snapshot> next;
  host.WithReaders([&] { next = work_->result.get(); });
  // Names may have joined meanwhile.
  next->features = snapshot_->features;
  if (std::exchange(work_, std::nullopt)->version) {
    meta::Accumulator carried = snapshot_->ensemble.CarryOver(accumulator_, next->ensemble);
    return InstallVersion(*std::move(next), std::move(carried));
  }
  Install(*std::move(next));
  schedule_.EndWork(*snapshot_, /*sliced=*/true);
}

void Trainer::InstallVersion(Snapshot next, meta::Accumulator accumulator) {
  accumulator_ = std::move(accumulator);
  Install(std::move(next));
  schedule_.EndWork(*snapshot_, /*sliced=*/false);
  if (!snapshot_->options().family().has_fixed() && !snapshot_->ensemble.frozen()) ++version_;
}

void Trainer::Rescore(std::uint64_t task_hash, const Task& task, double sign) {
  Solved solved;
  TaskSolver::Local().Rescore(*snapshot_, ScoringOf(task_hash), task,
                              sign * Freshness(*snapshot_, schedule_, task), solved);
  // Learned candidates' weights have a floor. To take away more than that would put a loser first.
  if (!snapshot_->learns()) accumulator_.Credit(solved.gains, snapshot_->ensemble.reference());
}

void Trainer::Revise(std::uint64_t task_hash, const Task& before, const Task& after,
                     std::span<const Residual> residuals, Host& host) {
  // The prior has a task on probation as it was before its jump.
  if (!before.guard.on_probation()) {
    Rescore(task_hash, before, -1);
    Rescore(task_hash, after, 1);
  }
  Offer(task_hash, after);
  residuals_.Remove(task_hash);
  residuals_.Add(task_hash, residuals);
  unsettled_ = true;
  schedule_.CountForgotten(before.rows - after.rows);
  Advance(host);
}

void Trainer::Forget(std::uint64_t task_hash, const TaskRecord& record, Host& host) {
  Task task;
  task.Unpack(record);
  Rescore(task_hash, task, -1);
  sample_.Remove(task_hash);
  residuals_.Remove(task_hash);
  --tasks_;
  if (following_) return;
  // In warm-up the units themselves may show the task's rows.
  if ((warm_ && !schedule_.is_restarting()) || !snapshot_->learns()) return Publish(host);
  unsettled_ = true;
  schedule_.CountForgotten(task.rows);
  Advance(host);
}

void Trainer::Settle(Host& host) {
  if (unsettled_) Publish(host);
}

// A warm-up fit would lose the task's evidence with its cache, so warm-up ends
// here, unless it has hardly begun.
void Trainer::Expire(std::uint64_t task_hash) {
  constexpr std::uint64_t kFewestTasks = 16;
  sample_.Remove(task_hash);
  residuals_.Remove(task_hash);
  if (tasks_ >= kFewestTasks) sample_.MarkIncomplete();
}

absl::Status Trainer::SetPrior(const v1::SetPriorRequest& request, TaskScan tasks) {
  const v1::Family& family = snapshot_->options().family();
  const v1::SetPriorRequest::Mode mode = request.mode();
  const bool starts = mode == v1::SetPriorRequest::MODE_START;
  Snapshot next = *snapshot_;
  RETURN_IF_ERROR(CheckPriorMode(next.options(), request, next.ensemble.frozen(),
                                 next.ensemble.candidates().size(), !family.has_finite()));
  meta::FamilyPtr given;
  if (request.has_prior()) {
    ASSIGN_OR_RETURN(given, next.Adopt(request.prior(), "prior"));
    Install(next);
  } else if (!starts) {
    const gibbs::FactoredPrior& current = *learned().best().published;
    given = meta::MakeFixedFamily(current.units(), current.prior());
  }

  const std::uint64_t version = version_;
  Host host;
  Publish(host);
  next = *snapshot_;
  if (family.has_fixed()) {
    next.ensemble.Replace(given);
  } else if (mode == v1::SetPriorRequest::MODE_ADD) {
    const TaskCaches all(*snapshot_, schedule_, tasks);
    next.ensemble.Add(given, all);
    RETURN_IF_ERROR(all.status());
  } else if (starts) {
    next.ensemble.Start(given);
  } else {
    next.ensemble.Freeze(given);
  }
  accumulator_ = meta::Accumulator(next.ensemble.candidates());
  Install(std::move(next));
  version_ = version + 1;
  return absl::OkStatus();
}

absl::Status Trainer::Refit(TaskScan tasks, v1::RefitReply& reply) {
  RETURN_IF_ERROR(RefuseFrozenRefit(snapshot_->ensemble.frozen()));
  const std::uint64_t version = version_;
  Host host;
  EndWork(host);
  sample_ = {};
  tasks_ = 0;
  Task task;
  RETURN_IF_ERROR(tasks([&](std::string_view id, const TaskRecord& record) {
    ++tasks_;
    task.Unpack(record);
    Offer(gibbs::StableHash(id), task);
  }));
  warm_ = sample_.complete();
  unsettled_ = false;

  // Sites, and w_t under a learned alpha, depend on the prior that is being fitted.
  const bool circular = snapshot_->likelihood != nullptr || snapshot_->options().has_beta();
  for (int round = 0; round < (circular && snapshot_->learns() ? 8 : 1); ++round) {
    Snapshot next = *snapshot_;
    const TaskCaches all(*snapshot_, schedule_, tasks);
    next.units = meta::Standardise(next.standardisation(), all);
    next.ensemble = next.ensemble.Refitted(
        next.units, accumulator_, all,
        CachesOf(*snapshot_, schedule_, sample_.Records(sample_capacity_), host));
    RETURN_IF_ERROR(all.status());
    deviations_.clear();
    schedule_.BeginVersion(next, /*novel=*/false, warm_);
    meta::Accumulator empty(next.ensemble.candidates());
    InstallVersion(std::move(next), std::move(empty));
  }
  version_ = std::min(version_, version + 1);

  const meta::Family& leader = *learned().best().family;
  const gibbs::FactoredPrior mode(leader.units(), leader.Mode());
  gibbs::MixtureSolver solver;
  reply.set_prior_version(version_);
  reply.set_tasks(tasks_);
  return tasks([&](std::string_view, const TaskRecord& record) {
    VisitTask(*snapshot_, schedule_, record, [&](const gibbs::Potential& potential, double) {
      solver.Solve(mode, potential);
      reply.set_log_likelihood(reply.log_likelihood() + solver.LogPartition(potential.extent()));
    });
  });
}

std::size_t Trainer::MemoryBytes() const {
  return (work_ ? 2 : 1) * snapshot_->ensemble.MemoryBytes() + accumulator_.MemoryBytes() +
         sample_.MemoryBytes() + residuals_.MemoryBytes() + (sweep_ ? sweep_->MemoryBytes() : 0) +
         (effects_ ? effects_->MemoryBytes() : 0);
}

}  // namespace priorstream::learn::linear
