// The leader of a group with a linear learner. It gives its trainer what the members' would have
// made a version from.

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "learn/checks.h"
#include "learn/linear/linear_peer.h"
#include "learn/linear/task_caches.h"
#include "meta/stored.h"

namespace priorstream::learn::linear {

// One candidate's scores under one version.
struct Scored {
  gibbs::FactoredPrior prior;
  meta::Sums sums;
};

namespace {

using Reported = exchange::Report;

// The state is saved as this part, and one for each task of the sample and of the residuals.
constexpr std::string_view kLearnerPart = "learner";
// Far more than a transaction can have. The count of rows must not overflow.
constexpr std::uint64_t kMostRows = std::uint64_t{1} << 32;

TaskRecord RecordOf(const google::protobuf::RepeatedField<double>& numbers) {
  return {numbers.begin(), numbers.end()};
}

// Whether it is a mixture over at most these columns. Restoring it takes that for granted.
bool IsMixture(const meta::state::Prior& prior, Index columns) {
  const auto has_shape = [](const meta::state::Matrix& matrix, Index rows, Index width) {
    return std::cmp_equal(matrix.rows(), rows) && matrix.values_size() == rows * width;
  };
  const Index d = prior.units().scale().values_size() - 1;
  return d >= 1 && d < columns && has_shape(prior.units().scale(), d + 1, 1) &&
         has_shape(prior.units().center(), d + 1, 1) && !prior.components().empty() &&
         std::ranges::all_of(prior.components(), [&](const auto& component) {
           return has_shape(component.mean(), d, 1) && has_shape(component.covariance(), d, d);
         });
}

std::optional<Scored> ReadScores(const Reported::Candidate& scores, Index columns) {
  if (!IsMixture(scores.prior(), columns)) return std::nullopt;
  gibbs::FactoredPrior prior(meta::Restored(scores.prior().units()),
                             meta::Restored(scores.prior()));
  meta::Sums sums(prior);
  if (std::ssize(sums.values()) != scores.sums_size()) return std::nullopt;
  std::ranges::copy(scores.sums(), sums.values().begin());
  return Scored{std::move(prior), std::move(sums)};
}

}  // namespace

// The tasks of a map that are saved one to a part, so that a commit has only those that changed.
class TaskParts {
 public:
  explicit TaskParts(const char* prefix) : prefix_(prefix) {}

  void Touch(std::uint64_t hash) { touched_.insert(hash); }

  template <class Tasks, class Describe>
  void SaveChanges(const Tasks& tasks, bool all, Describe describe, Leader::PartVisitor save) {
    for (const std::uint64_t hash : std::exchange(saved_, {})) {
      if (!tasks.contains(hash)) save(KeyOf(hash), "");
    }
    for (const auto& [hash, task] : tasks) {
      saved_.insert(saved_.end(), hash);
      if (!all && !touched_.contains(hash)) continue;
      state::Learner part;
      describe(task, part).set_hash(hash);
      save(KeyOf(hash), part.SerializeAsString());
    }
    touched_.clear();
  }

  template <class Tasks>
  void Loaded(const Tasks& tasks) {
    for (const auto& [hash, task] : tasks) saved_.insert(hash);
  }

 private:
  std::string KeyOf(std::uint64_t hash) const {
    return absl::StrCat(prefix_, absl::Hex(hash, absl::kZeroPad16));
  }

  const char* prefix_;
  std::set<std::uint64_t> saved_;
  std::set<std::uint64_t> touched_;
};

class LinearLead final : public Lead {
 public:
  LinearLead(Trainer& trainer, const exchange::Lead& lead)
      : trainer_(trainer),
        steady_epoch_(lead.steady_epoch()),
        mixture_epoch_(lead.mixture_epoch()),
        saved_generation_(trainer.snapshot().generation) {
    sample_parts_.Loaded(trainer.sample_.tasks());
    residual_parts_.Loaded(trainer.residuals_.tasks());
  }

  absl::Status Check(const Reported& report) const override {
    const auto fits = [&](const Reported::Task& task) { return Fits(task); };
    if (!std::ranges::all_of(report.changed(), fits) ||
        !std::ranges::all_of(report.sampled(), fits)) {
      return Invalid("the report has a task that does not fit the model");
    }
    if (report.scores().rows() > kMostRows) return Invalid("the report has too many rows");
    if (report.scores().epoch() > snapshot().ensemble.epoch()) {
      return Invalid("the report's scores are under a version that this group did not publish");
    }
    for (const Reported::Candidate& scores : CandidatesOf(report.scores())) {
      if ((scores.has_prior() || !scores.sums().empty()) &&
          !ReadScores(scores, snapshot().features.columns())) {
        return Invalid("the report's scores do not fit the model");
      }
    }
    for (const v1::ObserveRequest& asking : report.newcomers()) {
      RETURN_IF_ERROR(CheckNamed("attributes", asking.attributes()));
      for (const auto& named : asking.rows().named()) RETURN_IF_ERROR(CheckNamed("named", named));
    }
    return absl::OkStatus();
  }

  void Absorb(const Reported& report) override {
    for (const v1::ObserveRequest& asking : report.newcomers()) Admit(asking);
    if (report.has_scores()) AddScores(report.scores());
    for (const Reported::Task& task : report.sampled()) Resample(task);
    for (const Reported::Task& task : report.changed()) {
      Replace(task);
      // Warm-up's fits are short, and each starts from the last: none may be left out.
      if (trainer_.warm() && IsVersionDue()) NextVersion();
    }
  }

  bool Step() override {
    const std::uint64_t start = trainer_.schedule_.rows() - trainer_.schedule_.age();
    trainer_.HeedAlarm(host_);
    const bool restarted = trainer_.schedule_.rows() - trainer_.schedule_.age() != start;
    if (restarted) late_.clear();
    trainer_.FindNarrowColumns();
    StepLate();
    if (IsVersionDue() || (urgent_ && !trainer_.schedule_.is_restarting())) NextVersion();
    Simplify();
    // Between versions the members still want the candidates' weights, the factors' trust and the
    // variances of shared columns. And none may use up its allowance in vain.
    const Schedule& schedule = trainer_.schedule_;
    const std::uint64_t rows = std::min(schedule.Allowance(snapshot()), allowance_) / 2;
    return restarted || std::exchange(admitted_, false) || trainer_.version() != published_ ||
           schedule.rows() >=
               published_rows_ + std::clamp<std::uint64_t>(schedule.rows() / 256, 1, rows);
  }

  void Publish(exchange::Version& version) override {
    state::Learner learner = trainer_.Summary();
    for (auto& candidate : *learner.mutable_ensemble()->mutable_candidates()) {
      for (meta::state::Sums& lane : *candidate.mutable_lanes()) lane.Clear();
    }
    learner.SerializeToString(version.mutable_learner());
    version.set_allowance(allowance_ = trainer_.schedule_.Allowance(snapshot()));
    // Forgotten tasks leave room, which is filled only once half of it is empty.
    const Sample& sample = trainer_.sample_;
    const bool full = !sample.complete() && 2 * sample.tasks().size() >= trainer_.sample_capacity_;
    version.set_ceiling(full ? sample.tasks().rbegin()->first : UINT64_MAX);
    published_ = trainer_.version();
    published_rows_ = trainer_.schedule_.rows();
  }

  void SaveChanges(exchange::Lead& lead, Leader::PartVisitor save) override {
    lead.set_steady_epoch(steady_epoch_);
    lead.set_mixture_epoch(mixture_epoch_);
    // With two lanes, the widest model's would not fit a message.
    trainer_.accumulator_.JoinLanes();
    save(kLearnerPart, trainer_.Summary().SerializeAsString());
    // A survey learns the whole sample again.
    const bool all =
        std::exchange(saved_generation_, snapshot().generation) != snapshot().generation;
    const auto sampled = [](const TaskRecord& record, state::Learner& part) -> auto& {
      state::Sample::Task& task = *part.mutable_sample()->add_tasks();
      task.mutable_record()->Assign(record.begin(), record.end());
      return task;
    };
    sample_parts_.SaveChanges(trainer_.sample_.tasks(), all, sampled, save);
    const auto residual = [](const std::vector<Residual>& rows, state::Learner& part) -> auto& {
      state::Sample::Task& task = *part.mutable_residuals()->add_tasks();
      for (const auto& [label, score] : rows) {
        for (const double number : {label, score.mean, score.variance}) task.add_record(number);
      }
      return task;
    };
    residual_parts_.SaveChanges(trainer_.residuals_.tasks(), /*all=*/false, residual, save);
  }

 private:
  const Snapshot& snapshot() const { return trainer_.snapshot(); }

  google::protobuf::RepeatedPtrField<Reported::Candidate> CandidatesOf(
      const Reported::Scores& scores) const {
    google::protobuf::RepeatedPtrField<Reported::Candidate> all = scores.candidates();
    if (!scores.has_prior() && scores.sums().empty()) return all;
    Reported::Candidate& only = *all.Add();
    only.set_name(snapshot().ensemble.candidates()[0].name);
    *only.mutable_prior() = scores.prior();
    *only.mutable_sums() = scores.sums();
    only.set_log_evidence(scores.log_evidence());
    return all;
  }

  bool Fits(const Reported::Task& reported) const {
    const Index columns = snapshot().features.columns();
    if (reported.rows() > kMostRows) return false;
    Task task;
    return std::ranges::all_of(
        std::array{&reported.before(), &reported.record()}, [&](auto* record) {
          return task.Unpack(RecordOf(*record)) && task.cache.Fits(columns) &&
                 task.window.Fits(snapshot().likelihood == nullptr ? 0 : columns);
        });
  }

  // All or none. If they do not fit, the member sees as much in the version that filled the room.
  void Admit(const v1::ObserveRequest& asking) {
    v1::Rows rows;
    *rows.mutable_named() = asking.rows().named();
    if (rows.named().empty()) rows.add_named();
    const Newcomers unknown =
        snapshot().features.Unknown(rows, 0, rows.named_size(), &asking.attributes());
    admitted_ = true;
    if (unknown.empty() || !snapshot().features.CheckRoom(unknown.features).ok()) return;
    if (!unknown.shared.empty() && !trainer_.effects_) return;
    trainer_.Admit(unknown);
  }

  void AddScores(const Reported::Scores& scores) {
    for (const Reported::Candidate& one : CandidatesOf(scores)) AddScores(scores.epoch(), one);
    trainer_.tasks_ += scores.tasks();
    for (const Index j : snapshot().idle) {
      if (j >= scores.deviations_size()) break;
      double& deviation = trainer_.deviations_[j];
      deviation = std::max(deviation, scores.deviations(static_cast<int>(j)));
    }
    trainer_.alarm_ = std::max(trainer_.alarm_ + scores.alarm(), 0.0);
    for (const std::uint64_t hash : scores.revised()) trainer_.residuals_.Remove(hash);
    urgent_ = urgent_ || !scores.revised().empty();
    Residuals residuals;
    residuals.Load(scores.residuals());
    for (const auto& [hash, rows] : residuals.tasks()) {
      trainer_.residuals_.Add(hash, rows);
      residual_parts_.Touch(hash);
    }
    trainer_.item_sums_.AddMoods(scores.moods());
    CountRows(scores.rows());
  }

  void AddScores(std::uint64_t epoch, const Reported::Candidate& scores) {
    const std::vector<meta::Candidate>& candidates = snapshot().ensemble.candidates();
    const auto found = std::ranges::find(candidates, scores.name(), &meta::Candidate::name);
    if (found == candidates.end() || (scores.name() == "mixture" && epoch < mixture_epoch_)) return;
    const Index c = found - candidates.begin();
    trainer_.accumulator_.Credit(c, {scores.log_weight(), scores.log_evidence()});
    if (trainer_.warm() || epoch < steady_epoch_ || !found->family->learns()) return;
    std::optional<Scored> scored = ReadScores(scores, found->published->columns());
    if (!scored || scored->prior.gaussians().size() != found->published->gaussians().size()) return;
    const auto add = [&](meta::Sums& sums) {
      if (sums.values().size() == scored->sums.values().size()) sums += scored->sums;
    };
    if (epoch == snapshot().ensemble.epoch()) return add(*trainer_.accumulator_.Lane(c, 0));
    const auto late = late_.find({epoch, c});
    if (late != late_.end()) return add(late->second.sums);
    late_.emplace(std::pair(epoch, c), *std::move(scored));
  }

  // The search for components takes the slices that one engine's would in so many rows.
  void CountRows(std::uint64_t rows) {
    Schedule& schedule = trainer_.schedule_;
    while (rows > 0) {
      const std::uint64_t some = std::clamp<std::uint64_t>(schedule.RowsToSlice(), 1, rows);
      rows -= schedule.Count(snapshot(), some);
      if (!schedule.IsSliceDue()) continue;
      trainer_.BeginSlice();
      trainer_.EndWork(host_);
    }
  }

  void Resample(const Reported::Task& task) {
    if (task.record().empty()) {
      trainer_.sample_.Remove(task.hash());
      urgent_ = true;
    } else {
      trainer_.sample_.Offer(task.hash(), RecordOf(task.record()), trainer_.sample_capacity_);
      sample_parts_.Touch(task.hash());
    }
  }

  // Scores a change of a task, for the first step after warm-up.
  void Replace(const Reported::Task& changed) {
    Task task;
    Solved solved;
    for (const auto& [record, sign] : {std::pair(&changed.before(), -1), {&changed.record(), 1}}) {
      if (record->empty()) continue;
      task.Unpack(RecordOf(*record));
      TaskSolver::Local().Rescore(snapshot(), trainer_.ScoringOf(changed.hash()), task, sign,
                                  solved);
      trainer_.tasks_ += sign;
    }
    Resample(changed);
    CountRows(changed.rows());
  }

  // Scores under a version that has been replaced get a step of their own, from its prior.
  void StepLate() {
    if (late_.empty()) return;
    Snapshot stepped = snapshot();
    const meta::CacheList sample =
        CachesOf(stepped, trainer_.schedule_, trainer_.sample_.Records(Trainer::kWarmTasks), host_);
    for (const auto& [key, late] : std::exchange(late_, {})) {
      stepped.ensemble.StepLate(key.second, late.prior, late.sums, sample);
    }
    trainer_.Install(std::move(stepped));
  }

  // The candidates of a wide `auto` would together outgrow a message, so it keeps the Gaussian.
  void Simplify() {
    constexpr Index kMostColumns = gibbs::kFirstFeature + 128;
    if (snapshot().features.columns() <= kMostColumns) return;
    Snapshot simple = snapshot();
    if (!simple.ensemble.KeepFirst()) return;
    meta::Accumulator kept = snapshot().ensemble.CarryOver(trainer_.accumulator_, simple.ensemble);
    trainer_.InstallVersion(std::move(simple), std::move(kept));
  }

  bool IsVersionDue() const {
    const Schedule& schedule = trainer_.schedule_;
    if (schedule.RowsToVersion() == 0 || schedule.IsStale(snapshot())) return true;
    return (!trainer_.warm() && trainer_.HasNovelty()) || trainer_.HasManyMoreTasks() ||
           snapshot().ensemble.HasFound();
  }

  void NextVersion() {
    StepLate();
    const bool warm = trainer_.warm();
    const bool found = snapshot().ensemble.HasFound();
    trainer_.BeginVersion(/*at_once=*/std::exchange(urgent_, false), host_);
    trainer_.EndWork(host_);
    if (warm) steady_epoch_ = snapshot().ensemble.epoch();
    if (found) mixture_epoch_ = snapshot().ensemble.epoch();
  }

  Trainer& trainer_;
  Host host_;
  // As in `exchange::Lead`.
  std::uint64_t steady_epoch_;
  std::uint64_t mixture_epoch_;
  // By epoch and candidate.
  std::map<std::pair<std::uint64_t, Index>, Scored> late_;
  // Rows were taken back, which does not wait for more rows; and names were asked for.
  bool urgent_ = false;
  bool admitted_ = false;
  // As of the last `Publish`.
  std::uint64_t published_ = 0;
  std::uint64_t published_rows_ = 0;
  std::uint64_t allowance_ = UINT64_MAX;

  std::uint64_t saved_generation_;
  TaskParts sample_parts_{"sample/"};
  TaskParts residual_parts_{"residuals/"};
};

absl::StatusOr<std::unique_ptr<Lead>> LinearPeer::TakeLead(const exchange::Lead& lead,
                                                           Leader::PartScan saved) {
  // Serialised messages merge when they are joined, and each part is a learner.
  std::string joined;
  RETURN_IF_ERROR(saved([&](std::string_view, std::string_view part) { joined += part; }));
  state::Learner stored;
  if (!stored.ParseFromString(joined))
    return absl::DataLossError("the leader's state cannot be read");
  if (!joined.empty()) RETURN_IF_ERROR(trainer_.Adopt(stored));
  trainer_.following_ = false;
  trainer_.ceiling_ = UINT64_MAX;
  leads_ = true;
  return std::make_unique<LinearLead>(trainer_, lead);
}

}  // namespace priorstream::learn::linear
