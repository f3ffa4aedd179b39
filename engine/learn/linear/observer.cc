#include "learn/linear/observer.h"

#include <algorithm>

#include "api/messages.h"
#include "api/status_macros.h"
#include "gibbs/random.h"
#include "learn/checks.h"
#include "learn/linear/mixer.h"
#include "learn/linear/reading.h"

namespace priorstream::learn::linear {
namespace {

const v1::NamedFeatures* AttributesOf(const v1::ObserveRequest& request) {
  return request.has_attributes() ? &request.attributes() : nullptr;
}

RowRange AllRows(const v1::ObserveRequest& request) {
  return {request.rows(), 0, request.rows().labels_size()};
}

}  // namespace

absl::Status Observer::Check(const v1::ObserveRequest& request) const {
  const Model& model = trainer_.model();
  RETURN_IF_ERROR(CheckRequest(model.options, request));
  const v1::Rows& rows = request.rows();
  if (model.items && model.items->size() + rows.items_size() > Items::kLimit) {
    const auto unknown = std::ranges::count_if(rows.items(), [&](const std::string& item) {
      return !model.items->Knows(gibbs::StableHash(item));
    });
    if (model.items->size() + unknown > Items::kLimit) {
      return absl::ResourceExhaustedError(
          absl::StrCat("rows.items would pass the limit of ", Items::kLimit, " items"));
    }
  }
  if (request.has_attributes() && rows.labels().empty()) {
    return Invalid("attributes is set but rows is empty; a task keeps attributes only with a row");
  }
  if (rows.named().empty() && !request.has_attributes()) return absl::OkStatus();
  const std::vector<std::string> unknown =
      model.features.Unknown(rows, 0, rows.labels_size(), AttributesOf(request));
  if (!unknown.empty() && !model.learns()) {
    return Invalid("feature ", Quote(unknown[0]), " is not among the given prior's features");
  }
  return model.features.CheckRoom(unknown);
}

bool Observer::IsPlain(const v1::ObserveRequest& request) const {
  const Model& model = trainer_.model();
  const v1::Rows& rows = request.rows();
  const int count = rows.labels_size();
  return count > 0 && count <= TaskSolver::MostLearned(model) &&
         waiting_rows_ + count < trainer_.Room(request) && !model.items &&
         !model.options.prior_half_life().has_microseconds() && rows.named().empty() &&
         !request.has_attributes() && !request.want_posterior() && !request.has_queries() &&
         std::ranges::find(rows.weights(), 0) == rows.weights().end();
}

void Observer::Observe(std::span<Observation> batch, Host& host) {
  const bool shared = host.threads() > 1;
  for (Observation& observation : batch) {
    const v1::ObserveRequest& request = *observation.request;
    observation.status = Check(request);
    if (!observation.status.ok()) continue;
    if (!IsPlain(request)) {
      Flush(host);
      ObserveInChunks(observation, host);
      continue;
    }
    if (plain_.size() == waiting_) plain_.emplace_back();
    Plain& plain = plain_[waiting_++];
    plain.observation = &observation;
    plain.rows = trainer_.schedule().rows() + waiting_rows_;
    plain.hash = gibbs::StableHash(request.task());
    plain.lane = trainer_.ScoringAt(plain.rows, plain.hash).lane;
    waiting_rows_ += request.rows().labels_size();
    // Alone, a request is best finished while its rows are in the cache.
    constexpr std::size_t kMostWaiting = 4096;
    if (!shared || waiting_ == kMostWaiting) Flush(host);
  }
  Flush(host);
}

void Observer::Flush(Host& host) {
  const std::span<Plain> waiting = std::span(plain_).first(waiting_);
  // Forecasts that compete are weighed by the rows before them, and so in order.
  const bool in_order = trainer_.model().ensemble.Competes();
  if (waiting.size() == 1) {
    Solve(waiting[0], !in_order);
  } else if (!waiting.empty()) {
    host.ParallelFor(trainer_.model().ensemble.lanes(), [&](std::size_t lane) {
      for (Plain& plain : waiting) {
        if (plain.lane == static_cast<int>(lane)) Solve(plain, !in_order);
      }
    });
  }
  for (Plain& plain : waiting) Commit(plain, in_order);
  waiting_ = waiting_rows_ = 0;
}

void Observer::Solve(Plain& plain, bool mix) {
  const Model& model = trainer_.model();
  const Observation& observation = *plain.observation;
  const RowRange range = AllRows(*observation.request);
  const Scoring scoring = trainer_.ScoringAt(plain.rows, plain.hash);
  thread_local Task task;
  task.Unpack(*observation.task);
  observation.reply->set_history(task.rows);
  TaskSolver::Local().Learn(model, range, &scoring, task, plain.chunk);
  task.stamp = plain.rows + range.size();
  task.Pack(*observation.task);
  plain.attributes = task.attributes;
  if (mix) {
    Mix(model, range, plain.chunk, observation.request->quantiles(),
        *observation.reply->mutable_predictions());
  }
}

void Observer::Commit(Plain& plain, bool mix) {
  const Model& model = trainer_.model();
  const Observation& observation = *plain.observation;
  const RowRange range = AllRows(*observation.request);
  v1::ObserveReply& reply = *observation.reply;
  if (mix) {
    Mix(model, range, plain.chunk, observation.request->quantiles(), *reply.mutable_predictions());
  }
  trainer_.Commit(range, plain.chunk, plain.hash, reply.history() == 0, plain.attributes,
                  *observation.task);
  reply.set_log_partition(plain.chunk.log_partitions[model.ensemble.Leader()]);
  reply.set_prior_version(trainer_.version());
}

// Readers may be let in between chunks, so the task's record changes last.
void Observer::ObserveInChunks(Observation& observation, Host& host) {
  const Model& model = trainer_.model();
  const v1::ObserveRequest& request = *observation.request;
  const v1::Rows& rows = request.rows();
  const v1::NamedFeatures* attributes = AttributesOf(request);
  const std::uint64_t hash = gibbs::StableHash(request.task());
  v1::ObserveReply& reply = *observation.reply;
  task_.Unpack(*observation.task);
  reply.set_history(task_.rows);
  if (attributes != nullptr) model.features.Resolve(*attributes, task_.attributes);

  // Whether `chunk_` has the task's log-partitions under the present version.
  bool current = false;
  for (int begin = 0; begin < rows.labels_size();) {
    const bool learned = WeightOf(rows, begin) > 0;
    const std::uint64_t most =
        learned ? std::min<std::uint64_t>(TaskSolver::MostLearned(model), trainer_.Room(request))
                : TaskSolver::MostQueried(model, rows);
    RowRange range = RunOfRows(rows, begin, static_cast<int>(most));
    if (learned) {
      range.end = begin + trainer_.schedule().RoomInTime(model, range);
      trainer_.AddFeatures(model.features.Unknown(rows, begin, range.end, attributes));
      if (attributes != nullptr) model.features.Resolve(*attributes, task_.attributes);
      attributes = nullptr;
      const bool first = task_.rows == 0;
      const Scoring scoring = trainer_.ScoringAt(trainer_.schedule().rows(), hash);
      TaskSolver::Local().Learn(model, range, &scoring, task_, chunk_);
      task_.stamp = trainer_.schedule().rows() + range.size();
      task_.Pack(record_);
      Mix(model, range, chunk_, request.quantiles(), *reply.mutable_predictions());
      trainer_.Commit(range, chunk_, hash, first, task_.attributes, record_);
      current = !trainer_.Advance(host);
    } else {
      TaskSolver::Local().Query(model, range, task_, chunk_);
      Mix(model, range, chunk_, request.quantiles(), *reply.mutable_predictions());
      current = false;
    }
    begin = range.end;
  }

  if (task_.rows > reply.history()) observation.task->assign(record_.begin(), record_.end());
  reply.set_log_partition(current ? chunk_.log_partitions[model.ensemble.Leader()]
                                  : LogPartitionOf(model, task_));
  reply.set_prior_version(trainer_.version());
  if (request.want_posterior()) DescribePosterior(model, task_, *reply.mutable_posterior());
  if (request.has_queries()) {
    PredictRows(model, task_, request.queries(), request.quantiles(), *reply.mutable_queries());
  }
}

}  // namespace priorstream::learn::linear
