#include "learn/linear/linear_peer.h"

#include <algorithm>
#include <utility>

#include "api/status_macros.h"
#include "gibbs/random.h"
#include "learn/checks.h"
#include "learn/factors/state.pb.h"
#include "meta/stored.h"
#include "priorstream/limits.h"

namespace priorstream::learn::linear {
namespace {

void DescribeTask(std::uint64_t hash, const TaskRecord& record, exchange::Report::Task& task) {
  task.set_hash(hash);
  task.mutable_record()->Assign(record.begin(), record.end());
}

}  // namespace

// The leader counts the rows as it takes in their scores.
void LinearPeer::Count(std::uint64_t rows, double clock) {
  const double before = trainer_.schedule_.clock();
  trainer_.schedule_.Overhear(leads_ ? 0 : rows, clock);
  if (wide::Effects* effects = trainer_.effects()) {
    effects->Pass(HalfLives(trainer_.snapshot().options().prior_half_life(),
                            static_cast<double>(rows), trainer_.schedule_.clock() - before));
  }
}

bool LinearPeer::Fits(const exchange::Note& note) const {
  if (note.has_effects() || note.has_untold()) {
    return trainer_.effects() != nullptr && trainer_.effects()->Fits(note);
  }
  return (note.has_item() || note.has_telling() || note.has_update()) &&
         trainer_.sweep() != nullptr && trainer_.sweep()->Fits(note);
}

void LinearPeer::Hear(const exchange::Note& note) {
  if (note.has_effects() || note.has_untold()) return trainer_.effects()->Hear(note, leads_);
  const exchange::Note::Item& told = note.item();
  if (note.has_item()) {
    trainer_.Tell(static_cast<std::int32_t>(told.item()), {told.precision(), told.pull()});
    if (told.rows() == 0) return;
  }
  Host host;
  Sweep& sweep = *trainer_.sweep();
  sweep.Hear(trainer_.snapshot(), note, host);
  if (leads_ && told.rows() > 0 && ++item_rows_ % Sweep::kSliceRows == 0 && rows() > 0) {
    sweep.StepFactors(trainer_.snapshot(), rows(), trainer_.tasks_);
  }
}

absl::Status LinearPeer::Adopt(const exchange::Version& version) {
  state::Learner stored;
  if (!stored.ParseFromString(version.learner())) {
    return absl::DataLossError("a version of the group's prior cannot be read");
  }
  const Schedule heard = trainer_.schedule_;
  RETURN_IF_ERROR(trainer_.Adopt(stored));
  if (heard.rows() > rows()) trainer_.schedule_.Overhear(heard.rows() - rows(), heard.clock());
  trainer_.schedule_.Suspend();
  trainer_.following_ = true;
  trainer_.ceiling_ = version.ceiling();
  last_row_ = rows() + version.allowance();
  residual_ceiling_ = stored.residuals().ceiling();
  asked_.clear();
  Reset();
  return absl::OkStatus();
}

void LinearPeer::Reset() {
  trainer_.accumulator_.Take();
  trainer_.item_sums_.Take();
  trainer_.sample_ = {};
  trainer_.residuals_ = Residuals(residual_ceiling_);
  reported_alarm_ = trainer_.alarm_;
}

// The leader decides what becomes of a name, since that depends on the others that have come.
absl::StatusOr<bool> LinearPeer::AskFor(const v1::ObserveRequest& request) {
  const Snapshot& snapshot = trainer_.snapshot();
  const v1::Rows& rows = request.rows();
  if (rows.named().empty() && !request.has_attributes()) return false;
  RETURN_IF_ERROR(CheckRequest(snapshot.options(), request));
  Newcomers unknown = snapshot.features.Unknown(
      rows, 0, rows.labels_size(), request.has_attributes() ? &request.attributes() : nullptr);
  if (unknown.empty()) return false;
  RETURN_IF_ERROR(snapshot.features.CheckRoom(unknown.features));
  std::vector<std::string>& names = unknown.features;
  names.insert(names.end(), unknown.shared.begin(), unknown.shared.end());
  // The first request brings about the next version in any case.
  if (asked_.size() >= limits::kFeatures || !asked_.insert(std::move(names)).second) return true;
  v1::ObserveRequest& asking = unreported_.newcomers.emplace_back();
  if (request.has_attributes()) *asking.mutable_attributes() = request.attributes();
  for (int i = 0; i < rows.named_size(); ++i) {
    if (WeightOf(rows, i) > 0) *asking.mutable_rows()->add_named() = rows.named(i);
  }
  return true;
}

bool LinearPeer::IsSpent() const {
  return rows() >= last_row_ || trainer_.schedule().IsOverdue(trainer_.snapshot());
}

absl::Status LinearPeer::Enter(const Host& host) {
  return trainer_.sweep() == nullptr ? absl::OkStatus() : trainer_.sweep()->LoadRound(host, rows());
}

void LinearPeer::Leave(Host& host) {
  if (trainer_.sweep() != nullptr) trainer_.sweep()->SaveRound(host, rows());
}

void LinearPeer::BeginChange(const TaskRecord& task) {
  rows_before_ = Task::RowsOf(task);
  if (trainer_.warm()) before_ = task;
}

void LinearPeer::EndChange(std::string_view id, const TaskRecord& task) {
  const std::uint64_t after = Task::RowsOf(task);
  if (after == rows_before_) return;
  const std::uint64_t learned = after - std::min(after, rows_before_);
  unreported_.changed = true;
  if (learned == 0) unreported_.revised.insert(gibbs::StableHash(id));
  if (trainer_.warm()) {
    Change& change =
        unreported_.changes.try_emplace(gibbs::StableHash(id), Change{before_}).first->second;
    change.record = task;
    change.rows += learned;
    return;
  }
  if (after == 0) unreported_.forgotten.insert(gibbs::StableHash(id));
  unreported_.rows += learned;
  unreported_.tasks += (after > 0 ? 1 : 0) - (rows_before_ > 0 ? 1 : 0);
  // Until a version takes in a feature that has begun to vary, its rows teach the prior nothing.
  constexpr std::uint64_t kRowsWithIdleFeature = 256;
  if (trainer_.HasNovelty())
    last_row_ = std::min(last_row_, rows() - learned + kRowsWithIdleFeature);
}

void LinearPeer::Shorten(TaskRecord& task) const {
  thread_local Task unpacked;
  unpacked.Unpack(task);
  task.resize(task.size() - unpacked.filters.size());
}

void LinearPeer::TakeScores(exchange::Report::Scores& scores) {
  const Snapshot& snapshot = trainer_.snapshot();
  scores.set_epoch(snapshot.ensemble.epoch());
  scores.set_rows(unreported_.rows);
  scores.set_tasks(unreported_.tasks);
  for (Index c = 0; const meta::Candidate& candidate : snapshot.ensemble.candidates()) {
    exchange::Report::Candidate& out = *scores.add_candidates();
    out.set_name(candidate.name);
    const meta::Standing gained = trainer_.accumulator_.Gained(c);
    out.set_log_weight(gained.log_weight);
    out.set_log_evidence(gained.log_evidence);
    if (!trainer_.warm() && candidate.family->learns()) {
      const meta::Sums sums = trainer_.accumulator_.Total(c);
      *out.mutable_prior() =
          meta::Stored(candidate.published->units(), candidate.published->prior());
      out.mutable_sums()->Assign(sums.values().begin(), sums.values().end());
    }
    ++c;
  }
  if (trainer_.HasNovelty()) {
    scores.mutable_deviations()->Assign(trainer_.deviations_.begin(), trainer_.deviations_.end());
  }
  scores.set_alarm(trainer_.alarm_ - reported_alarm_);
  scores.mutable_revised()->Assign(unreported_.revised.begin(), unreported_.revised.end());
  if (snapshot.extended()) trainer_.residuals_.SaveTasks(*scores.mutable_residuals());
  if (!snapshot.items) return;
  trainer_.item_sums_.Save(*scores.mutable_moods());
  scores.mutable_moods()->clear_classes();
}

// The scores come before the tasks: one that is forgotten makes a version due, which must be
// without its evidence.
void LinearPeer::Report(Outbox& /*outbox*/, ReportParts& parts) {
  for (v1::ObserveRequest& asking : unreported_.newcomers) {
    parts.Fitting(asking.ByteSizeLong()).add_newcomers()->Swap(&asking);
  }
  if (unreported_.changed) {
    exchange::Report::Scores scores;
    TakeScores(scores);
    parts.Fitting(scores.ByteSizeLong()).mutable_scores()->Swap(&scores);
    for (const auto& [hash, change] : unreported_.changes) {
      const std::size_t numbers = change.before.size() + change.record.size();
      exchange::Report::Task& task = *parts.Fitting(numbers * sizeof(double)).add_changed();
      DescribeTask(hash, change.record, task);
      task.mutable_before()->Assign(change.before.begin(), change.before.end());
      task.set_rows(change.rows);
    }
    for (const std::uint64_t hash : unreported_.forgotten) {
      parts.Fitting(0).add_sampled()->set_hash(hash);
    }
    for (const auto& [hash, record] : trainer_.sample_.tasks()) {
      if (trainer_.warm()) break;
      DescribeTask(hash, record, *parts.Fitting(record.size() * sizeof(double)).add_sampled());
    }
    Reset();
  }
  unreported_ = {};
}

std::string LinearPeer::Save() const {
  state::Learner stored = trainer_.Summary();
  if (trainer_.sweep() != nullptr)
    trainer_.sweep()->priors().Save(*stored.mutable_sweep()->mutable_priors());
  return stored.SerializeAsString();
}

}  // namespace priorstream::learn::linear
