#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "api/status_macros.h"
#include "gibbs/random.h"
#include "learn/checks.h"
#include "learn/group.h"
#include "learn/group/exchange.pb.h"
#include "learn/linear/observer.h"
#include "learn/linear/trainer.h"
#include "priorstream/limits.h"

namespace priorstream::learn {
namespace {

absl::StatusOr<exchange::Version> ParseVersion(std::string_view bytes) {
  exchange::Version version;
  if (version.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return version;
  return absl::DataLossError("a version of the group's prior cannot be read");
}

// Cuts a report's tasks into parts.
class ReportParts {
 public:
  exchange::Report& Fitting(std::size_t numbers) {
    constexpr std::size_t kMostNumbers = 1 << 16;
    if (numbers_ > 0 && numbers_ + numbers > kMostNumbers) Cut();
    numbers_ += numbers + 4;
    return part_;
  }
  std::vector<std::string> Finish() && {
    Cut();
    return std::move(parts_);
  }

 private:
  void Cut() {
    if (part_.ByteSizeLong() > 0) parts_.push_back(part_.SerializeAsString());
    part_.Clear();
    numbers_ = 0;
  }

  std::vector<std::string> parts_;
  exchange::Report part_;
  std::size_t numbers_ = 0;
};

class LinearMember final : public Member {
 public:
  explicit LinearMember(linear::Snapshot snapshot)
      : trainer_(std::move(snapshot), {}), observer_(trainer_) {}

  absl::Status Load(const exchange::Version& version) {
    RETURN_IF_ERROR(trainer_.Load(version.learner()));
    trainer_.Follow(version.ceiling());
    last_row_ = trainer_.schedule().rows() + version.allowance();
    return absl::OkStatus();
  }

  std::vector<std::string> Coefficients() const override {
    return trainer_.snapshot().features.Coefficients();
  }

  bool MustWait(const v1::ObserveRequest& request) override {
    const linear::Snapshot& snapshot = trainer_.snapshot();
    const v1::Rows& rows = request.rows();
    if ((!rows.named().empty() || request.has_attributes()) &&
        CheckRequest(snapshot.options(), request).ok()) {
      const std::vector<std::string> unknown =
          snapshot.features
              .Unknown(rows, 0, rows.labels_size(),
                       request.has_attributes() ? &request.attributes() : nullptr)
              .features;
      if (!unknown.empty() && snapshot.features.CheckRoom(unknown).ok()) {
        if (asked_.size() < kMostAsked && asked_.insert(unknown).second) wanted_.push_back(unknown);
        return true;
      }
    }
    return trainer_.schedule().rows() >= last_row_;
  }

  absl::Status Observe(const v1::ObserveRequest& request, TaskRecord& task,
                       v1::ObserveReply& reply) override {
    const std::uint64_t rows = trainer_.schedule().rows();
    const TaskRecord before = trainer_.warm() ? task : TaskRecord();
    Observation observation{&request, &task, &reply, {}};
    observer_.Observe({&observation, 1}, host_);
    if (trainer_.warm() && trainer_.schedule().rows() > rows) {
      Change& change = ChangeOf(gibbs::StableHash(request.task()), before);
      change.record = task;
      change.rows += trainer_.schedule().rows() - rows;
    }
    // Until a version takes in a feature that has begun to vary, its rows teach the prior nothing.
    constexpr std::uint64_t kRowsWithIdleFeature = 256;
    if (!trainer_.warm() && trainer_.HasNovelty()) {
      last_row_ = std::min(last_row_, rows + kRowsWithIdleFeature);
    }
    return observation.status;
  }

  void Forget(std::string_view id, const TaskRecord& task) override {
    const std::uint64_t hash = gibbs::StableHash(id);
    trainer_.Forget(hash, task, host_);
    if (trainer_.warm()) {
      ChangeOf(hash, task).record.clear();
    } else {
      forgotten_.insert(hash);
    }
  }

  std::vector<std::string> TakeReports() override {
    ReportParts parts;
    for (const std::vector<std::string>& names : std::exchange(wanted_, {})) {
      exchange::Report::Names wanted;
      wanted.mutable_names()->Assign(names.begin(), names.end());
      parts.Fitting(wanted.ByteSizeLong() / sizeof(double)).add_features()->Swap(&wanted);
    }
    for (const auto& [hash, change] : std::exchange(changes_, {})) {
      auto& task = *parts.Fitting(change.before.size() + change.record.size()).add_changed();
      Describe(hash, change.record, task);
      task.mutable_before()->Assign(change.before.begin(), change.before.end());
      task.set_rows(change.rows);
    }
    exchange::Report::Scores scores;
    const linear::Sample sample = trainer_.TakeWork(scores);
    if (trainer_.warm() || (scores.rows() == 0 && forgotten_.empty())) {
      return std::move(parts).Finish();
    }
    // These first: a forgotten task makes a version due, which must be without its evidence.
    parts.Fitting(2 * static_cast<std::size_t>(scores.sums_size())).mutable_scores()->Swap(&scores);
    for (const std::uint64_t hash : std::exchange(forgotten_, {})) {
      parts.Fitting(0).add_sampled()->set_hash(hash);
    }
    for (const auto& [hash, record] : sample.tasks()) {
      Describe(hash, record, *parts.Fitting(record.size()).add_sampled());
    }
    return std::move(parts).Finish();
  }

 private:
  // Under one version. The first request brings about the next in any case.
  static constexpr std::size_t kMostAsked = limits::kFeatures;

  struct Change {
    TaskRecord before;
    TaskRecord record = {};
    std::uint64_t rows = 0;
  };

  static void Describe(std::uint64_t hash, const TaskRecord& record, exchange::Report::Task& task) {
    task.set_hash(hash);
    task.mutable_record()->Assign(record.begin(), record.end());
  }

  Change& ChangeOf(std::uint64_t hash, const TaskRecord& before) {
    return changes_.try_emplace(hash, Change{before}).first->second;
  }

  linear::Trainer trainer_;
  linear::Observer observer_;
  Host host_;
  // The row count at which the allowance is used up.
  std::uint64_t last_row_ = 0;
  // The features asked for under this version, and those of them not yet reported.
  std::set<std::vector<std::string>> asked_;
  std::vector<std::vector<std::string>> wanted_;
  std::map<std::uint64_t, Change> changes_;
  std::set<std::uint64_t> forgotten_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<const Learner>> ReadVersion(const v1::ModelOptions& options,
                                                           std::string_view version) {
  ASSIGN_OR_RETURN(const exchange::Version parsed, ParseVersion(version));
  ASSIGN_OR_RETURN(std::unique_ptr<Learner> learner, MakeLearner(options));
  RETURN_IF_ERROR(learner->Load(parsed.learner()));
  return learner;
}

absl::StatusOr<std::unique_ptr<Member>> Member::Make(const v1::ModelOptions& options,
                                                     std::string_view version) {
  ASSIGN_OR_RETURN(const exchange::Version parsed, ParseVersion(version));
  ASSIGN_OR_RETURN(linear::Snapshot snapshot, linear::Snapshot::First(options));
  auto member = std::make_unique<LinearMember>(std::move(snapshot));
  RETURN_IF_ERROR(member->Load(parsed));
  return member;
}

}  // namespace priorstream::learn
