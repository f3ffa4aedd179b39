#include "replay/run.h"

#include <algorithm>
#include <array>
#include <future>
#include <span>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "replay/producer.h"
#include "replay/rows.h"
#include "replay/run_auditor.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

// Requests and replies are kept from batch to batch, for their memory.
struct Batch {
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
  std::span<const v1::Request> sent() const { return std::span(requests).first(size); }
};

// Roughly what a request touches, with its reply and its task's cache.
std::size_t BytesOf(const v1::Rows& rows, int count) {
  const std::size_t numbers = rows.features_size() + rows.losses_size() + 8 * count;
  return 2048 + sizeof(double) * numbers + std::size_t{256} * rows.named_size();
}

class Runner {
 public:
  Runner(FileSource& file, Service& service, const RunOptions& options)
      : file_(file),
        service_(service),
        options_(options),
        model_(file.model().empty() ? "default" : file.model()),
        experts_(file.options().loss().experts().names_size()),
        scoreboard_(file.options().loss(), options.detailed),
        auditor_(file, options.delay.microseconds > 0) {}

  absl::StatusOr<Outcome> Go() {
    RETURN_IF_ERROR(Start());
    RETURN_IF_ERROR(options_.overlap ? SendOverlapped() : SendInTurn());
    RETURN_IF_ERROR(WithRowsApplied(read_status_));
    return Finish();
  }

 private:
  absl::Status Start() {
    v1::Request create;
    create.mutable_create_model()->set_model(model_);
    *create.mutable_create_model()->mutable_options() = file_.options();
    const v1::Reply reply = service_.Call(create);
    if (absl::IsAlreadyExists(StatusOf(reply))) {
      return absl::AlreadyExistsError(
          reply.message() + "; give the same columns and model flags, or another --model");
    }
    RETURN_IF_ERROR(StatusOf(reply));
    if (!options_.producer.empty()) {
      ASSIGN_OR_RETURN(producer_, Producer::Resume(options_.producer, model_, service_, file_));
      outcome_.already_applied = file_.bookmark().count;
    }
    if (options_.scratch != nullptr) StartBaselines(create, reply.create_model().created());
    if (options_.shots) schedules_.push_back(WithShots(source(), experts_, *options_.shots));
    if (options_.delay.rows > 0 || options_.delay.microseconds > 0) {
      schedules_.push_back(WithDelay(source(), experts_, options_.delay));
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

  Source& source() { return schedules_.empty() ? static_cast<Source&>(file_) : *schedules_.back(); }

  absl::Status SendInTurn() {
    Batch batch;
    for (Fill(batch); batch.size > 0; Fill(batch)) {
      RETURN_IF_ERROR(Send(batch));
      RETURN_IF_ERROR(WithRowsApplied(Score(batch)));
    }
    return absl::OkStatus();
  }

  // While one batch is with the service, the other is scored and filled again.
  absl::Status SendOverlapped() {
    Batch sending;
    Batch other;
    for (Fill(sending); sending.size > 0; std::swap(sending, other)) {
      std::future<absl::Status> scored = std::async(std::launch::async, [&] {
        absl::Status status = Score(other);
        Fill(other);
        return status;
      });
      const absl::Status sent = Send(sending);
      RETURN_IF_ERROR(WithRowsApplied(scored.get()));
      RETURN_IF_ERROR(sent);
    }
    return WithRowsApplied(Score(other));
  }

  // On one thread a batch stays in the core's cache from parsing to scoring. A
  // hand-over between threads, a round trip and a sync each want more work.
  std::size_t BatchBytes() const {
    return std::size_t{1} << (options_.lasting ? 23 : options_.overlap ? 22 : 19);
  }

  void Fill(Batch& batch) {
    batch.size = 0;
    for (std::size_t bytes = 0; bytes < BatchBytes() && !exhausted_;) {
      batch.ReserveOne();
      v1::Request& request = batch.requests[batch.size];
      Origin& origin = batch.origins[batch.size];
      const absl::StatusOr<bool> more = source().Next(request, origin);
      read_status_ = more.status();
      exhausted_ = !more.value_or(false);
      if (exhausted_) break;
      ++batch.size;
      const int count = RowCount(RowsOf(request), experts_);
      bytes += BytesOf(RowsOf(request), count);
      Prepare(request, origin, count);
      if (origin.use != Origin::Use::kNone) rows_read_ += count;
      if (options_.detailed && rows_read_ >= next_look_) AskForWeights(batch);
    }
  }

  void Prepare(v1::Request& request, const Origin& origin, int count) {
    constexpr int kMostRowsWithQuantiles = 1 << 18;  // Keeps the reply within its limit.
    request.clear_producer();
    if (producer_) producer_->Stamp(file_.bookmark(), request);
    if (!request.has_observe() && !request.has_predict()) return;
    auto& quantiles = request.has_observe() ? *request.mutable_observe()->mutable_quantiles()
                                            : *request.mutable_predict()->mutable_quantiles();
    quantiles.Clear();
    if (origin.use == Origin::Use::kScored && count <= kMostRowsWithQuantiles) {
      quantiles.Add(scoreboard_.levels().begin(), scoreboard_.levels().end());
    }
  }

  // In place of a line, its origin has the number of rows before it.
  void AskForWeights(Batch& batch) {
    next_look_ = rows_read_ + rows_read_ / 6 + 1;
    batch.ReserveOne();
    batch.origins[batch.size] = {rows_read_, Origin::Use::kNone};
    v1::Request& request = batch.requests[batch.size++];
    request.Clear();
    request.mutable_get_prior()->set_model(model_);
  }

  absl::Status Send(Batch& batch) {
    service_.CallMany(batch.sent(), std::span(batch.replies).first(batch.size));
    absl::Status refusal;
    for (std::size_t i = 0; i < batch.size; ++i) {
      const v1::Request& request = batch.requests[i];
      const v1::Reply& reply = batch.replies[i];
      if (reply.code() == 0 && request.has_observe()) {
        rows_applied_ += RowCount(request.observe().rows(), experts_);
      }
      if (reply.code() == 0 || !refusal.ok() || request.has_get_prior()) continue;
      const std::string task = TaskOf(request).empty() ? "" : ", task " + Show(TaskOf(request));
      refusal = {StatusOf(reply).code(),
                 absl::StrCat("from ", file_.Describe(batch.origins[i].place), task, ": ",
                              reply.message())};
    }
    return WithRowsApplied(refusal);
  }

  absl::Status WithRowsApplied(const absl::Status& status) const {
    if (status.ok() || !options_.lasting) return status;
    return {status.code(), absl::StrCat(status.message(), " (this run has applied ",
                                        Counted(rows_applied_, "row"), ")")};
  }

  absl::Status Score(const Batch& batch) {
    for (BaselineRun& baseline : baselines_) baseline.Follow(batch.sent());
    for (std::size_t i = 0; i < batch.size; ++i) {
      const v1::Request& request = batch.requests[i];
      const v1::Reply& reply = batch.replies[i];
      if (reply.has_get_prior()) NoteWeights(batch.origins[i].place, reply.get_prior());
      if (batch.origins[i].use == Origin::Use::kNone) continue;
      outcome_.rows +=
          std::max(RowCount(RowsOf(request), experts_), PredictionsOf(reply).mean_size());
      if (reply.duplicate()) unanswered_ += RowCount(RowsOf(request), experts_);
      if (options_.predictions != nullptr)
        RETURN_IF_ERROR(options_.predictions->Add(request, reply));
      if (batch.origins[i].use != Origin::Use::kScored) continue;
      ScoreOne(request, reply, i);
      auditor_.Add(batch.origins[i].place, request, PredictionsOf(reply));
    }
    if (options_.on_progress) options_.on_progress(outcome_.rows);
    return absl::OkStatus();
  }

  void ScoreOne(const v1::Request& request, const v1::Reply& reply, std::size_t index) {
    Scoreboard::Rivals rivals{};
    for (std::size_t b = 0; b < baselines_.size(); ++b) {
      if (baselines_[b].status().ok()) rivals[b] = &baselines_[b].predictions(index);
    }
    const bool learned = request.has_observe();
    scoreboard_.Add(TaskOf(request),
                    learned ? reply.observe().history() : reply.predict().history(), learned,
                    RowsOf(request), PredictionsOf(reply), rivals);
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
    auditor_.Warn(options_.listeners);
    outcome_.scores = scoreboard_.Finish(complete);
    // A recording may end by deleting its model.
    absl::StatusOr<ModelView> view = ViewModel(service_, model_);
    if (!view.ok() && !absl::IsNotFound(view.status())) return view.status();
    outcome_.model = std::move(view).value_or(ModelView{file_.options(), {}, {}});
    outcome_.model.stats.set_name(model_);
    if (options_.detailed) NoteWeights(outcome_.rows, outcome_.model.prior);
    return std::move(outcome_);
  }

  FileSource& file_;
  Service& service_;
  const RunOptions& options_;
  const std::string model_;
  const int experts_;

  // Of the thread that sends.
  std::uint64_t rows_applied_ = 0;

  // Of the thread that reads and scores.
  std::vector<std::unique_ptr<Source>> schedules_;
  std::optional<Producer> producer_;
  bool exhausted_ = false;
  absl::Status read_status_;
  std::uint64_t rows_read_ = 0;
  std::uint64_t next_look_ = 1;
  std::uint64_t unanswered_ = 0;
  std::vector<BaselineRun> baselines_;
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
