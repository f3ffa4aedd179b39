#include "learn/linear/observer.h"

#include <algorithm>
#include <ranges>

#include "api/messages.h"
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

// A task's record is seldom in the processor's cache, and a request and its reply
// may be in another core's.
void Prefetch(const Observation& observation) {
  const auto fetch = [](const auto& numbers, std::size_t count) {
    constexpr std::size_t kLine = 8;
    constexpr std::size_t kMost = 512;
    for (std::size_t i = 0; i < std::min(count, kMost); i += kLine) {
      __builtin_prefetch(numbers.data() + i);
      asm volatile("");  // Or GCC takes the loop for one without effect.
    }
  };
  fetch(*observation.task, observation.task->size());
  const auto& features = observation.request->rows().features();
  fetch(features, features.size());
  const v1::Predictions& out = observation.reply->predictions();
  for (const auto* column :
       {&out.mean(), &out.sd(), &out.log_density(), &out.loss(), &out.quantiles()}) {
    fetch(*column, column->Capacity());
  }
}

// One thread does best to finish requests while their rows are in its cache. Several
// want enough for all lanes, within a bound on the records that wait.
std::size_t MostWaiting(const Model& model, const Host& host) {
  constexpr Index kMostNumbers = 1 << 20;
  const Index columns = model.features.columns();
  return std::clamp<Index>(kMostNumbers / (columns * columns), 8, host.threads() > 1 ? 1024 : 32);
}

}  // namespace

// The checks that depend on what the model has learned.
absl::Status Observer::CheckRoom(const v1::ObserveRequest& request) const {
  const Model& model = trainer_.model();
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
  host.WithReaders([&] {
    constexpr std::size_t kPart = 16;
    host.ParallelFor((batch.size() + kPart - 1) / kPart, [&](std::size_t part) {
      for (Observation& observation : batch.subspan(part * kPart) | std::views::take(kPart)) {
        observation.status = CheckRequest(trainer_.model().options, *observation.request);
      }
    });
  });
  for (Observation& observation : batch) {
    const v1::ObserveRequest& request = *observation.request;
    if (observation.status.ok()) observation.status = CheckRoom(request);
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
    if (waiting_ == MostWaiting(trainer_.model(), host)) Flush(host);
  }
  Flush(host);
}

std::size_t Observer::MemoryBytes() const {
  std::size_t numbers = 0;
  for (const Plain& plain : plain_) {
    numbers += plain.record.capacity() +
               (3 * plain.chunk.forecasts.size() + 1) * plain.chunk.weights.capacity();
  }
  return plain_.capacity() * sizeof(Plain) + numbers * sizeof(double);
}

void Observer::Flush(Host& host) {
  if (waiting_ == 0) return;
  const std::span<Plain> waiting = std::span(plain_).first(waiting_);
  const meta::Ensemble& ensemble = trainer_.model().ensemble;
  const bool competes = ensemble.Competes();
  host.WithReaders([&] {
    host.ParallelFor(host.threads() == 1 ? 1 : ensemble.lanes(), [&](std::size_t lane) {
      Plain* previous = nullptr;
      for (Plain& plain : waiting) {
        if (host.threads() > 1 && plain.lane != static_cast<int>(lane)) continue;
        Prefetch(*plain.observation);
        if (previous != nullptr) Solve(*previous, !competes);
        previous = &plain;
      }
      if (previous != nullptr) Solve(*previous, !competes);
    });
  });
  for (Plain& plain : waiting) Commit(plain);
  // Forecasts that compete need the weights that the commits before them left.
  if (competes) {
    host.WithReaders(
        [&] { host.ParallelFor(waiting.size(), [&](std::size_t i) { Answer(waiting[i]); }); });
  }
  waiting_ = waiting_rows_ = 0;
}

void Observer::Solve(Plain& plain, bool answer) {
  const Observation& observation = *plain.observation;
  const RowRange range = AllRows(*observation.request);
  const Scoring scoring = trainer_.ScoringAt(plain.rows, plain.hash);
  thread_local Task task;
  task.Unpack(*observation.task);
  plain.history = task.rows;
  TaskSolver::Local().Learn(trainer_.model(), range, &scoring, task, plain.chunk);
  task.stamp = plain.rows + range.size();
  task.Pack(plain.record);
  plain.attributes = task.attributes;
  if (answer) Answer(plain);
}

void Observer::Answer(const Plain& plain) const {
  const Observation& observation = *plain.observation;
  Mix(trainer_.model(), AllRows(*observation.request), plain.chunk,
      observation.request->quantiles(), *observation.reply->mutable_predictions());
}

void Observer::Commit(Plain& plain) {
  const meta::Ensemble& ensemble = trainer_.model().ensemble;
  const Observation& observation = *plain.observation;
  WeighForecasts(ensemble, plain.chunk);
  observation.task->swap(plain.record);
  trainer_.Commit(AllRows(*observation.request), plain.chunk, plain.hash, plain.history == 0,
                  plain.attributes, *observation.task);
  v1::ObserveReply& reply = *observation.reply;
  reply.set_history(plain.history);
  reply.set_log_partition(plain.chunk.log_partitions[ensemble.Leader()]);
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
  // What was learned is known by now.
  if (request.has_queries() || !rows.weights().empty()) {
    model.features.ListUnknown({&rows, &request.queries()}, request.attributes(),
                               *reply.mutable_unknown_features());
  }
}

}  // namespace priorstream::learn::linear
