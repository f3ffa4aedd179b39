#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "learn/checks.h"
#include "learn/group.h"
#include "learn/group/exchange.pb.h"
#include "learn/linear/state.pb.h"
#include "learn/linear/trainer.h"
#include "meta/stored.h"

namespace priorstream::learn {
namespace {

// The state is saved as this part, and one for each task of the sample.
constexpr std::string_view kLearnerPart = "learner";

std::string SamplePart(std::uint64_t hash) {
  return absl::StrCat("sample/", absl::Hex(hash, absl::kZeroPad16));
}

TaskRecord RecordOf(const google::protobuf::RepeatedField<double>& numbers) {
  return {numbers.begin(), numbers.end()};
}

// Scores under one version.
struct Scored {
  gibbs::FactoredPrior prior;
  meta::Sums sums;
};

// Whether it is one Gaussian, over at most these columns. Restoring it takes that for granted.
bool IsOneGaussian(const meta::state::Prior& prior, gibbs::Index columns) {
  const auto has_shape = [](const meta::state::Matrix& matrix, gibbs::Index rows,
                            gibbs::Index width) {
    return std::cmp_equal(matrix.rows(), rows) && matrix.values_size() == rows * width;
  };
  const gibbs::Index d = prior.units().scale().values_size() - 1;
  return d >= 1 && d < columns && has_shape(prior.units().scale(), d + 1, 1) &&
         has_shape(prior.units().center(), d + 1, 1) && prior.components_size() == 1 &&
         has_shape(prior.components(0).mean(), d, 1) &&
         has_shape(prior.components(0).covariance(), d, d);
}

absl::StatusOr<Scored> ReadScores(const exchange::Report::Scores& scores, gibbs::Index columns) {
  if (IsOneGaussian(scores.prior(), columns)) {
    gibbs::FactoredPrior factored(meta::Restored(scores.prior().units()),
                                  meta::Restored(scores.prior()));
    meta::Sums sums(factored);
    if (std::ssize(sums.values()) == scores.sums_size()) {
      std::ranges::copy(scores.sums(), sums.values().begin());
      return Scored{std::move(factored), std::move(sums)};
    }
  }
  return Invalid("the report's scores do not fit the model");
}

class LinearLeader final : public Leader {
 public:
  explicit LinearLeader(linear::Snapshot snapshot) : trainer_(std::move(snapshot), {}) {}

  absl::Status Load(PartScan saved) {
    // Serialised messages merge when they are joined, and each part is a learner.
    std::string joined;
    RETURN_IF_ERROR(saved([&](std::string_view, std::string_view part) { joined += part; }));
    if (joined.empty()) return absl::OkStatus();
    RETURN_IF_ERROR(trainer_.Load(joined));
    for (const auto& [hash, record] : trainer_.sample().tasks()) saved_.insert(hash);
    return absl::OkStatus();
  }

  absl::Status Absorb(std::string_view bytes) override {
    exchange::Report report;
    if (!report.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      return Invalid("the message is not a worker's report");
    }
    if (!std::ranges::all_of(report.changed(), [&](const auto& task) { return Fits(task); }) ||
        !std::ranges::all_of(report.sampled(), [&](const auto& task) { return Fits(task); })) {
      return Invalid("the report has a task that does not fit the model");
    }
    if (report.has_scores()) RETURN_IF_ERROR(AddScores(report.scores()));
    for (const exchange::Report::Names& names : report.features()) AddFeatures(names);
    for (const exchange::Report::Task& task : report.sampled()) {
      trainer_.Resample(task.hash(), RecordOf(task.record()));
      Touch(task);
    }
    for (const exchange::Report::Task& task : report.changed()) {
      trainer_.Replace(task.hash(), RecordOf(task.before()), RecordOf(task.record()), task.rows());
      Touch(task);
      // Warm-up's fits are short, and each starts from the last: none may be left out.
      if (trainer_.warm() && trainer_.IsVersionDue()) trainer_.Publish(host_);
    }
    return absl::OkStatus();
  }

  void Repeat() override { taken_.reset(); }

  std::string TakeVersion() override {
    for (const auto& [epoch, late] : std::exchange(late_, {})) {
      trainer_.StepLate(late.prior, late.sums);
    }
    if (std::exchange(urgent_, false) || trainer_.IsVersionDue()) trainer_.Publish(host_);
    if (taken_ == trainer_.version()) return "";
    taken_ = trainer_.version();

    linear::state::Learner learner = trainer_.WithoutSample();
    for (auto& candidate : *learner.mutable_ensemble()->mutable_candidates()) {
      for (meta::state::Sums& lane : *candidate.mutable_lanes()) lane.Clear();
    }
    exchange::Version version;
    learner.SerializeToString(version.mutable_learner());
    // Whoever uses it up has made the next version due.
    constexpr std::uint64_t kFewestRows = 256;
    const linear::Schedule& schedule = trainer_.schedule();
    version.set_allowance(std::max({kFewestRows, schedule.rows() / 4, schedule.RowsToVersion()}));
    version.set_ceiling(trainer_.SampleCeiling());
    return version.SerializeAsString();
  }

  void SaveChanges(PartVisitor save) override {
    save(kLearnerPart, trainer_.WithoutSample().SerializeAsString());
    const std::map<std::uint64_t, TaskRecord>& tasks = trainer_.sample().tasks();
    for (const std::uint64_t hash : std::exchange(saved_, {})) {
      if (!tasks.contains(hash)) save(SamplePart(hash), "");
    }
    for (const auto& [hash, record] : tasks) {
      saved_.insert(hash);
      if (!touched_.contains(hash)) continue;
      linear::state::Learner part;
      linear::state::Sample::Task& task = *part.mutable_sample()->add_tasks();
      task.set_hash(hash);
      task.mutable_record()->Assign(record.begin(), record.end());
      save(SamplePart(hash), part.SerializeAsString());
    }
    touched_.clear();
  }

 private:
  bool Fits(const exchange::Report::Task& reported) const {
    const linear::Snapshot& snapshot = trainer_.snapshot();
    const gibbs::Index columns = snapshot.features.columns();
    linear::Task task;
    return std::ranges::all_of(
        std::array{&reported.before(), &reported.record()}, [&](auto* record) {
          return task.Unpack(RecordOf(*record)) && task.cache.Fits(columns) &&
                 task.window.Fits(snapshot.likelihood == nullptr ? 0 : columns);
        });
  }

  absl::Status AddScores(const exchange::Report::Scores& scores) {
    ASSIGN_OR_RETURN(Scored scored, ReadScores(scores, trainer_.snapshot().reference().columns()));
    const meta::Ensemble& ensemble = trainer_.snapshot().ensemble;
    const auto late = late_.find(scores.epoch());
    const bool present = scores.epoch() == ensemble.epoch();
    const gibbs::FactoredPrior& expected = present               ? trainer_.snapshot().reference()
                                           : late != late_.end() ? late->second.prior
                                                                 : scored.prior;
    if (trainer_.warm() || scores.epoch() > ensemble.epoch() ||
        scored.prior.columns() != expected.columns()) {
      return Invalid("the report's scores are under a version that this group did not publish");
    }
    trainer_.AddWork(scores, present ? &scored.sums : nullptr);
    if (late != late_.end()) {
      late->second.sums += scored.sums;
    } else if (!present) {
      late_.emplace(scores.epoch(), std::move(scored));
    }
    return absl::OkStatus();
  }

  // All or none. If they do not fit, the member sees as much in the version that filled the room.
  void AddFeatures(const exchange::Report::Names& wanted) {
    const linear::Features& features = trainer_.snapshot().features;
    std::vector<std::string> unknown(wanted.names().begin(), wanted.names().end());
    std::erase_if(unknown, [&](const std::string& name) { return features.Knows(name); });
    if (unknown.empty() || !features.CheckRoom(unknown).ok()) return;
    trainer_.Admit({unknown, {}});
    urgent_ = true;
  }

  void Touch(const exchange::Report::Task& task) {
    touched_.insert(task.hash());
    urgent_ = urgent_ || task.record().empty();
  }

  linear::Trainer trainer_;
  Host host_;
  // By epoch, the scores under versions that have been replaced since.
  std::map<std::uint64_t, Scored> late_;
  // A task was forgotten or a feature added, which does not wait for more rows.
  bool urgent_ = false;
  std::optional<std::uint64_t> taken_;
  // Of the sample's tasks: those that have a saved part, and those that may have changed.
  std::set<std::uint64_t> saved_;
  std::set<std::uint64_t> touched_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Leader>> Leader::Make(const v1::ModelOptions& options,
                                                     PartScan saved) {
  ASSIGN_OR_RETURN(linear::Snapshot snapshot, linear::Snapshot::First(options));
  auto leader = std::make_unique<LinearLeader>(std::move(snapshot));
  RETURN_IF_ERROR(leader->Load(saved));
  return leader;
}

}  // namespace priorstream::learn
