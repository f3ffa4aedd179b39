#include "replay/run.h"

#include <algorithm>
#include <array>
#include <span>

#include "absl/strings/str_cat.h"
#include "api/defaults.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "replay/block.h"
#include "replay/overlap.h"
#include "replay/producer.h"
#include "replay/rows.h"
#include "replay/run_auditor.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

// What one call takes to the service and brings back: a block of rows, or else `size`
// requests. It is used again and again, for its memory.
struct RoundTrip {
  BlockBuffer block;
  std::vector<v1::Request> requests;
  std::vector<v1::Reply> replies;
  std::vector<Origin> origins;
  std::size_t size = 0;

  void ReserveOne() {
    if (size < requests.size()) return;
    requests.emplace_back();
    replies.emplace_back();
    origins.emplace_back();
  }
  void Clear() {
    block.Clear();
    size = 0;
  }
  std::span<const v1::Request> sent() const { return std::span(requests).first(size); }
};

// Roughly what a request touches, with its reply and its task's cache.
std::size_t BytesOf(const v1::Rows& rows, int count) {
  const std::size_t numbers = rows.features_size() + rows.losses_size() + 8 * count;
  return 2048 + sizeof(double) * numbers + std::size_t{256} * rows.named_size() +
         std::size_t{64} * rows.shared_size();
}

std::span<const double> WrittenLevels(const RunOptions& options) {
  return options.predictions == nullptr ? std::span<const double>() : options.predictions->levels();
}

void NoteSharedLater(const v1::GetPriorReply& prior, TableUse& table) {
  for (const v1::SharedGroup& group : prior.shared()) {
    for (ColumnUse& column : table.columns) {
      if (column.kind == ColumnUse::Kind::kOwn && group.columns_size() == 1 &&
          group.columns(0) == column.name)
        column.kind = ColumnUse::Kind::kSharedLater;
    }
  }
}

class Runner {
 public:
  Runner(FileSource& file, Service& service, const RunOptions& options)
      : file_(file),
        service_(service),
        options_(options),
        model_(file.model().empty() ? "default" : file.model()),
        experts_(file.options().loss().experts().names_size()),
        scoreboard_(file.options().loss(), options.detailed, WrittenLevels(options)),
        auditor_(file, options.delay.microseconds > 0) {}

  absl::StatusOr<Outcome> Go() {
    RETURN_IF_ERROR(Start());
    RETURN_IF_ERROR(SendAll());
    RETURN_IF_ERROR(WithRowsApplied(read_status_));
    return Finish();
  }

 private:
  absl::Status Start() {
    const bool ranks = options_.rank.value_or(file_.options().loss().has_choice());
    if (ranks && !HasItems(file_.options())) {
      return absl::InvalidArgumentError("--rank needs a log with items; give --item COLUMN");
    }
    v1::Request create;
    create.mutable_create_model()->set_model(model_);
    *create.mutable_create_model()->mutable_options() = file_.options();
    const v1::Reply reply = service_.Call(create);
    if (absl::IsAlreadyExists(StatusOf(reply))) {
      return absl::AlreadyExistsError(
          reply.message() + "; give the same columns and model flags, or another --model");
    }
    RETURN_IF_ERROR(StatusOf(reply));
    if (!reply.create_model().created()) {
      ASSIGN_OR_RETURN(stats_before_, StatsOf(service_, model_));
    }
    if (!options_.producer.empty()) {
      ASSIGN_OR_RETURN(producer_, Producer::Resume(options_.producer, model_, service_, file_));
      outcome_.already_applied = file_.bookmark().count;
      if (auto rest = producer_->TakeRest()) schedules_.push_back(std::move(rest));
    }
    // The baselines have the model's noise and tails, whatever their own defaults would be.
    FillDefaultsFrom(reply.create_model().options(),
                     *create.mutable_create_model()->mutable_options());
    if (options_.scratch != nullptr && !file_.options().loss().has_choice()) {
      StartBaselines(create, reply.create_model().created());
    }
    if (options_.predictions != nullptr) options_.predictions->FindAmong(scoreboard_.levels());
    if (options_.shots) schedules_.push_back(WithShots(source(), experts_, *options_.shots));
    if (options_.delay.rows > 0 || options_.delay.microseconds > 0) {
      schedules_.push_back(WithDelay(source(), experts_, options_.delay));
    }
    if (ranks) RETURN_IF_ERROR(StartRanking(reply.create_model().options()));
    // Whatever numbers, copies, rewrites or stores requests needs them as such.
    if (!producer_ && baselines_.empty() && schedules_.empty() && !options_.detailed &&
        !options_.lasting) {
      block_service_ = dynamic_cast<BlockService*>(&service_);
      if (block_service_ != nullptr) block_source_ = dynamic_cast<BlockSource*>(&file_);
    }
    return absl::OkStatus();
  }

  void StartBaselines(const v1::Request& create, bool model_is_new) {
    for (const Baseline baseline : {Baseline::kPooled, Baseline::kIsolation}) {
      baselines_.emplace_back(baseline, model_, *options_.scratch).Follow({&create, 1});
    }
    if (model_is_new) return;
    options_.listeners.Warn("the model " + Show(model_) +
                            " existed already, and the baselines start from nothing");
  }

  absl::Status StartRanking(const v1::ModelOptions& options) {
    const absl::Status status = rank_board_.emplace(model_, options).Start(service_);
    if (!status.ok()) {
      return {status.code(), absl::StrCat("the model cannot be ranked: ", status.message())};
    }
    // A table's bookmark can then stand after any row.
    file_.SplitRuns();
    schedules_.push_back(WithRanking(source(), *rank_board_));
    if (stats_before_.rows() == 0) return absl::OkStatus();
    options_.listeners.Warn(
        "the model " + Show(model_) +
        " existed already, and this run does not know which items its tasks had had: a repeat of "
        "one is a miss for the model, and popularity's lists may hold them. If it had learned "
        "these "
        "same rows, they now count twice and the scores mean nothing: take them back with "
        "--retract, and use --producer NAME to send only a log's new rows");
    return absl::OkStatus();
  }

  Source& source() { return schedules_.empty() ? static_cast<Source&>(file_) : *schedules_.back(); }

  // A trip is scored just before it is filled again, on the thread that reads.
  absl::Status SendAll() {
    std::vector<RoundTrip> trips(!options_.overlap ? 1 : options_.lasting ? 2 : 4);
    absl::Status scored;
    absl::Status refusal;
    std::size_t last = 0;
    Overlap(
        trips.size(),
        [&](std::size_t slot) {
          last = slot;
          scored = Score(trips[slot]);
          return scored.ok() && Fill(trips[slot]);
        },
        [&](std::size_t slot) {
          refusal = Send(trips[slot]);
          return refusal.ok();
        });
    for (std::size_t i = 1; i < trips.size() && scored.ok() && refusal.ok(); ++i) {
      scored = Score(trips[(last + i) % trips.size()]);
    }
    return WithRowsApplied(scored.ok() ? refusal : scored);
  }

  // On one thread a trip stays in the core's cache from parsing to scoring. A
  // hand-over between threads, a socket and a sync each want more work.
  std::size_t TripBytes() const {
    return std::size_t{1} << (options_.lasting ? 23 : options_.overlap ? 21 : 19);
  }

  // False if nothing is left.
  bool Fill(RoundTrip& trip) {
    trip.Clear();
    if (block_source_ == nullptr) {
      FillRequests(trip);
    } else if (read_status_.ok()) {
      // The other half is for the tasks and items that the rows name.
      read_status_ = block_source_->ReadBlock(TripBytes() / 2, trip.block);
    }
    return trip.size > 0 || !trip.block.runs.empty();
  }

  void FillRequests(RoundTrip& trip) {
    for (std::size_t bytes = 0; bytes < TripBytes() && !exhausted_;) {
      trip.ReserveOne();
      v1::Request& request = trip.requests[trip.size];
      Origin& origin = trip.origins[trip.size];
      const absl::StatusOr<bool> more = source().Next(request, origin);
      read_status_ = more.status();
      exhausted_ = !more.value_or(false);
      if (exhausted_) break;
      ++trip.size;
      const int count = RowCount(RowsOf(request), experts_);
      bytes += BytesOf(RowsOf(request), count);
      if (!request.has_observe() && !request.has_predict()) bytes += request.ByteSizeLong();
      Prepare(request, origin, count);
      if (origin.use != Origin::Use::kNone) rows_read_ += count;
      if (options_.detailed && rows_read_ >= next_look_) AskForWeights(trip);
    }
  }

  void Prepare(v1::Request& request, const Origin& origin, int count) {
    constexpr int kMostRowsWithQuantiles = 1 << 18;  // Keeps the reply within its limit.
    request.clear_producer();
    if (producer_ && IsChange(request))
      producer_->Stamp(file_.bookmark(), origin.rows_left, request);
    if (!request.has_observe() && !request.has_predict()) return;
    auto& quantiles = request.has_observe() ? *request.mutable_observe()->mutable_quantiles()
                                            : *request.mutable_predict()->mutable_quantiles();
    quantiles.Clear();
    const bool written = origin.use != Origin::Use::kNone && !WrittenLevels(options_).empty();
    if (written || (origin.use == Origin::Use::kScored && count <= kMostRowsWithQuantiles)) {
      quantiles.Add(scoreboard_.levels().begin(), scoreboard_.levels().end());
    }
  }

  // In place of a line, its origin has the number of rows before it.
  void AskForWeights(RoundTrip& trip) {
    next_look_ = rows_read_ + rows_read_ / 6 + 1;
    trip.ReserveOne();
    trip.origins[trip.size] = {rows_read_, Origin::Use::kNone};
    v1::Request& request = trip.requests[trip.size++];
    request.Clear();
    request.mutable_get_prior()->set_model(model_);
  }

  absl::Status Send(RoundTrip& trip) {
    BlockBuffer& block = trip.block;
    if (block.runs.empty()) return SendRequests(trip);
    if (block.SendTo(*block_service_, model_, scoreboard_.levels())) {
      for (std::size_t i = 0; i < block.runs.size(); ++i) {
        const RowBlock::Run& run = block.runs[i];
        if (!run.status.ok()) return Refusal(block.places[i], run.task, run.status);
      }
      return absl::OkStatus();
    }
    for (; trip.size < block.runs.size(); ++trip.size) {
      const RowBlock::Run& run = block.runs[trip.size];
      trip.ReserveOne();
      trip.origins[trip.size] = {block.places[trip.size], Origin::Use::kScored};
      block.ToRequest(run, model_, trip.requests[trip.size]);
      Prepare(trip.requests[trip.size], trip.origins[trip.size], run.end - run.begin);
    }
    block.Clear();
    return SendRequests(trip);
  }

  absl::Status SendRequests(RoundTrip& trip) {
    service_.CallMany(trip.sent(), std::span(trip.replies).first(trip.size));
    absl::Status refusal;
    for (std::size_t i = 0; i < trip.size; ++i) {
      const v1::Request& request = trip.requests[i];
      const v1::Reply& reply = trip.replies[i];
      if (reply.code() == 0 && request.has_observe()) {
        rows_applied_ += RowCount(request.observe().rows(), experts_);
      }
      if (reply.code() == 0 || !refusal.ok() || request.has_get_prior()) continue;
      if (trip.origins[i].may_miss && absl::IsNotFound(StatusOf(reply))) continue;
      refusal = Refusal(trip.origins[i].place, TaskOf(request), StatusOf(reply));
    }
    return refusal;
  }

  absl::Status Refusal(std::uint64_t place, std::string_view task, const absl::Status& why) const {
    return {why.code(),
            absl::StrCat("from ", file_.Describe(place), task.empty() ? "" : ", task " + Show(task),
                         ": ", why.message())};
  }

  absl::Status WithRowsApplied(const absl::Status& status) const {
    if (status.ok() || !options_.lasting) return status;
    return {status.code(), absl::StrCat(status.message(), " (this run has applied ",
                                        Counted(rows_applied_, "row"), ")")};
  }

  absl::Status Score(const RoundTrip& trip) {
    const BlockBuffer& block = trip.block;
    for (std::size_t i = 0; i < block.runs.size(); ++i) {
      const RowBlock::Run& run = block.runs[i];
      RETURN_IF_ERROR(ScoreRun({run.task, run.history, /*learned=*/true, block.rows,
                                block.predictions, run.begin, run.end},
                               {block.places[i], Origin::Use::kScored}, {}));
    }
    for (BaselineRun& baseline : baselines_) baseline.Follow(trip.sent());
    for (std::size_t i = 0; i < trip.size; ++i) RETURN_IF_ERROR(ScoreRequest(trip, i));
    if (options_.on_progress) options_.on_progress(outcome_.rows);
    return absl::OkStatus();
  }

  absl::Status ScoreRequest(const RoundTrip& trip, std::size_t index) {
    const v1::Request& request = trip.requests[index];
    const v1::Reply& reply = trip.replies[index];
    const Origin& origin = trip.origins[index];
    if (reply.has_get_prior()) NoteWeights(origin.place, reply.get_prior());
    if (request.has_recommend()) rank_board_->Answer(reply.recommend());
    if (request.has_delete_model() && ModelOf(request) == model_) stats_before_.Clear();
    if (origin.use == Origin::Use::kNone) return absl::OkStatus();
    const v1::Rows& rows = RowsOf(request);
    const v1::Predictions& predictions = PredictionsOf(reply);
    const int count = std::max(RowCount(rows, experts_), predictions.mean_size());
    if (reply.duplicate()) unanswered_ += count;
    Scoreboard::Rivals rivals{};
    for (std::size_t b = 0; b < baselines_.size() && origin.use == Origin::Use::kScored; ++b) {
      if (baselines_[b].status().ok()) rivals[b] = &baselines_[b].predictions(index);
    }
    const bool learned = request.has_observe();
    const std::uint64_t history = learned ? reply.observe().history() : reply.predict().history();
    return ScoreRun({TaskOf(request), history, learned, rows, predictions, 0, count}, origin,
                    rivals);
  }

  absl::Status ScoreRun(PredictedRun run, const Origin& origin, const Scoreboard::Rivals& rivals) {
    outcome_.rows += run.end - run.begin;
    if (options_.predictions != nullptr) RETURN_IF_ERROR(options_.predictions->Add(run));
    if (origin.use != Origin::Use::kScored) return absl::OkStatus();
    run.end = std::min(run.end, run.predictions.loss_size());
    scoreboard_.Add(run, rivals);
    auditor_.Add(origin.place, run);
    return absl::OkStatus();
  }

  void NoteWeights(std::uint64_t rows, const v1::GetPriorReply& prior) {
    if (!outcome_.weights.empty() && outcome_.weights.back().rows == rows) return;
    CandidateWeights& weights = outcome_.weights.emplace_back();
    weights.rows = rows;
    for (const v1::Candidate& candidate : prior.candidates()) {
      weights.by_name[candidate.name()] += candidate.weight();
    }
  }

  absl::StatusOr<Outcome> Finish() {
    std::array<bool, kBaselines> complete{};
    for (std::size_t b = 0; b < baselines_.size(); ++b) {
      complete[b] = baselines_[b].status().ok();
      if (complete[b]) continue;
      options_.listeners.Warn(absl::StrCat(
          "the ", kBaselineNames[b], " baseline is left out: ", baselines_[b].status().message()));
    }
    if (unanswered_ > 0) {
      options_.listeners.Warn(Counted(unanswered_, "row") +
                              " had been applied when sent again, and so have no predictions");
    }
    outcome_.left_out = file_.left_out();
    outcome_.scores = scoreboard_.Finish(complete);
    if (rank_board_) outcome_.ranking = rank_board_->Finish();
    // A recording may end by deleting its model.
    absl::StatusOr<ModelView> view = ViewModel(service_, model_);
    if (!view.ok() && !absl::IsNotFound(view.status())) return view.status();
    outcome_.model = std::move(view).value_or(ModelView{file_.options(), {}, {}});
    outcome_.model.stats.set_name(model_);
    outcome_.table = file_.table_use();
    NoteSharedLater(outcome_.model.prior, outcome_.table);
    DropWildRowsOf(stats_before_, outcome_.model.stats);
    auditor_.Warn(outcome_.model.options, outcome_.scores.by_task, options_.listeners);
    if (options_.detailed) NoteWeights(outcome_.rows, outcome_.model.prior);
    return std::move(outcome_);
  }

  FileSource& file_;
  Service& service_;
  const RunOptions& options_;
  const std::string model_;
  const int experts_;
  // Rows go as blocks if there are both.
  BlockService* block_service_ = nullptr;
  BlockSource* block_source_ = nullptr;

  // Of the thread that sends.
  std::uint64_t rows_applied_ = 0;

  // Of the thread that reads and scores.
  std::optional<RankBoard> rank_board_;
  std::vector<std::unique_ptr<Source>> schedules_;
  std::optional<Producer> producer_;
  bool exhausted_ = false;
  absl::Status read_status_;
  std::uint64_t rows_read_ = 0;
  std::uint64_t next_look_ = 1;
  std::uint64_t unanswered_ = 0;
  std::vector<BaselineRun> baselines_;
  v1::StatsReply::Model stats_before_;
  Scoreboard scoreboard_;
  RunAuditor auditor_;
  Outcome outcome_;
};

}  // namespace

absl::StatusOr<Outcome> Run(FileSource& source, Service& service, const RunOptions& options) {
  return Runner(source, service, options).Go();
}

absl::Status Drain(Source& source, const std::function<void()>& on_progress) {
  v1::Request request;
  Origin origin;
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(more, source.Next(request, origin));
    on_progress();
  }
  return absl::OkStatus();
}

}  // namespace priorstream::replay
