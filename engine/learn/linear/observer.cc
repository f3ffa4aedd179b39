#include "learn/linear/observer.h"

#include <algorithm>
#include <ranges>

#include "api/messages.h"
#include "gibbs/random.h"
#include "learn/checks.h"
#include "learn/linear/mixer.h"
#include "learn/prefetch.h"

namespace priorstream::learn::linear {
namespace {

// Before this the label's units are too uncertain for a message to an item or a shared column.
constexpr std::uint64_t kFirstItemRow = 8;

// As `TaskSolver::AreTotals`, for rows that have yet to be resolved.
bool AreTotals(const Snapshot& snapshot, const RowColumns& rows, int i) {
  if (rows.weights.empty() || snapshot.likelihood == nullptr || rows.weights[i + 1] == 0 ||
      (!rows.items.empty() && *rows.items[i] != *rows.items[i + 1]) ||
      !snapshot.features.Unknown(rows, i, i + 2, nullptr).empty()) {
    return false;
  }
  RowStore two;
  snapshot.features.Resolve(rows, i, i + 2, two);
  return TaskSolver::AreTotals(snapshot, two.Slice(0, 2), 0);
}

// One thread does best to finish steps while their tasks are in its cache. Several want
// enough for all lanes. Either way the copies' memory has a bound.
std::size_t MostSteps(const Snapshot& snapshot, const Host& host) {
  Index gaussians = 0;
  for (const meta::Candidate& candidate : snapshot.ensemble.candidates()) {
    gaussians += std::ssize(candidate.published->gaussians());
  }
  const Index columns = snapshot.features.columns();
  const Index numbers = columns * columns * (1 + gaussians / 4);
  if (snapshot.features.shares() && columns > Observer::kMostColumnsAlone) return 1;
  return host.threads() > 1 && !snapshot.features.shares()
             ? std::clamp<Index>((1 << 19) / numbers, 8, 512)
             : std::clamp<Index>((1 << 14) / numbers, 4, 64);
}

}  // namespace

void Observer::Observe(std::span<Observation> batch, Host& host) {
  if (!batch.empty() && batch[0].request != nullptr) {
    InParts(batch.size(), host, [&](std::size_t i) {
      batch[i].status = CheckRequest(trainer_.snapshot().options(), *batch[i].request);
    });
  }
  most_steps_ = MostSteps(trainer_.snapshot(), host);
  for (std::size_t i = 0; i < batch.size(); ++i) {
    constexpr std::size_t kAhead = 4;
    if (i + 2 * kAhead < batch.size()) Prefetch(batch[i + 2 * kAhead].task);
    if (i + kAhead < batch.size()) Prefetch(batch[i + kAhead].task->data());
    if (batch[i].status.ok()) Plan(batch[i], host);
  }
  Flush(nullptr, host);
}

// The checks that depend on what the model has learned.
absl::Status Observer::CheckRoom(const Input& input, Host& host) {
  const Snapshot& snapshot = trainer_.snapshot();
  const std::size_t count = input.end - input.begin;
  if (const SharedTable* table = trainer_.learned().items;
      table != nullptr && table->size() + order_.size() + count > SharedTable::kLimit) {
    Flush(nullptr, host);
    const auto unknown = std::ranges::count_if(
        input.columns.items.subspan(input.begin, count),
        [&](const std::string* item) { return table->Find(SharedTable::Key(*item)) == nullptr; });
    if (table->size() + unknown > SharedTable::kLimit) {
      return absl::ResourceExhaustedError(
          absl::StrCat("rows.items would pass the limit of ", SharedTable::kLimit, " items"));
    }
  }
  if (input.attributes != nullptr && count == 0) {
    return Invalid("attributes is set but rows is empty; a task keeps attributes only with a row");
  }
  if (input.columns.named.empty() && input.attributes == nullptr) return absl::OkStatus();
  const std::vector<std::string> unknown =
      snapshot.features.Unknown(input.columns, input.begin, input.end, input.attributes).features;
  if (!unknown.empty() && !snapshot.learns()) {
    return Invalid("feature ", Quote(unknown[0]), " is not among the given prior's features");
  }
  return snapshot.features.CheckRoom(unknown);
}

void Observer::Plan(Observation& observation, Host& host) {
  if (const RowBlock* block = observation.block) {
    const Input input{observation, block->rows,   observation.run->begin, observation.run->end,
                      nullptr,     block->levels, block->predictions};
    observation.status = CheckRoom(input, host);
    if (observation.status.ok()) Plan(input, host);
    return;
  }
  const v1::ObserveRequest& request = *observation.request;
  const RowColumns columns = request.rows();
  const int count = request.rows().labels_size();
  Input input{observation,
              columns,
              0,
              count,
              request.has_attributes() ? &request.attributes() : nullptr,
              SpanOf(request.quantiles()),
              {}};
  observation.status = CheckRoom(input, host);
  if (!observation.status.ok()) return;
  if (count > 0) {
    input.predictions =
        Extend(*observation.reply->mutable_predictions(), count, input.levels.size(),
               /*labelled=*/true);
  }
  Plan(input, host);
}

void Observer::Plan(const Input& input, Host& host) {
  const v1::ObserveRequest* request = input.observation.request;
  v1::ObserveReply* reply = input.observation.reply;
  TaskCopy& copy = CopyOf(input.observation);
  const std::uint64_t history = copy.rows;
  // Whether the last step leaves the task's log-partitions under the present version.
  bool current = false;
  for (int begin = input.begin; begin < input.end;) {
    if (input.columns.weight(begin) == 0) {
      const int end = EndOfRun(input.columns, begin, input.end);
      const Task task = Present(input, copy, host);
      host.WithReaders([&] {
        PredictRows(trainer_.learned(), task, input.columns, begin, end, input.levels,
                    input.predictions);
      });
      begin = end;
      copy.midway = copy.midway && begin < input.end;
      current = false;
      continue;
    }
    if (order_.size() >= most_steps_) Flush(&copy, host);
    bool due = false;
    const int count = PlanStep(input, begin, copy.rows == history, copy, due, host);
    begin += count;
    const Sweep* sweep = trainer_.sweep();
    const bool sweeps = sweep != nullptr && sweep->IsDue(trainer_.schedule().rows(), count);
    current = !due && !sweeps;
    if (!current) Flush(&copy, host);
    if (due) trainer_.Advance(host);
    if (sweeps) SweepOn(copy, host);
  }
  if (request == nullptr) {
    input.observation.run->history = history;
    return;
  }

  reply->set_history(history);
  reply->set_prior_version(trainer_.version());
  if (current) steps_[order_.size() - 1].reply = reply;
  if (!current || request->want_posterior() || request->has_queries()) {
    const Task task = Present(input, copy, host);
    host.WithReaders([&] {
      const Learned learned = trainer_.learned();
      if (!current) reply->set_log_partition(LogPartitionOf(learned, task));
      if (request->want_posterior()) DescribePosterior(learned, task, *reply->mutable_posterior());
      if (!request->has_queries()) return;
      PredictRows(learned, task, request->queries(), input.levels, *reply->mutable_queries());
    });
  }
  // What was learned is known by now.
  if (request->has_queries() || !input.columns.weights.empty()) {
    if (trainer_.effects() != nullptr) Flush(&copy, host);
    ListUnknown(trainer_.learned(), {&request->rows(), &request->queries()}, request->attributes(),
                *reply->mutable_unknown_features());
  }
}

Observer::TaskCopy& Observer::CopyOf(const Observation& observation) {
  const auto [entry, added] = copy_of_.try_emplace(observation.task);
  if (!added) return *entry->second;
  if (copies_.size() < copy_of_.size()) copies_.push_back(std::make_unique<TaskCopy>());
  TaskCopy& copy = *(entry->second = copies_[copy_of_.size() - 1].get());
  copy.record = observation.task;
  copy.hash = gibbs::StableHash(IdOf(observation));
  copy.rows = Task::RowsOf(*observation.task);
  copy.last_step = -1;
  copy.unpacked = copy.changed = copy.midway = false;
  copy.keeps_filters = true;
  return copy;
}

int Observer::PlanStep(const Input& input, int begin, bool first, TaskCopy& copy, bool& due,
                       Host& host) {
  const RowColumns& columns = input.columns;
  const Schedule& schedule = trainer_.schedule();
  const v1::NamedFeatures* attributes = first ? input.attributes : nullptr;
  const bool named = !columns.named.empty() || input.attributes != nullptr;
  const std::uint64_t room =
      schedule.Room(trainer_.snapshot(), named || !trainer_.snapshot().idle.empty());
  // A few rows of a known task cost less through its filters than with its cache.
  const bool few = copy.rows > 0 && trainer_.snapshot().likelihood == nullptr &&
                   Index{4} * (input.end - begin) < trainer_.snapshot().features.columns();
  const bool watched = copy.rows == 0 && trainer_.WatchesTasks();
  const auto most = static_cast<int>(std::min<std::uint64_t>(
      few || watched ? 1 : TaskSolver::MostLearned(trainer_.snapshot()), room));
  const bool has_news = schedule.rows() >= kFirstItemRow;
  int count = EndOfRun(columns, begin, std::min(begin + most, input.end)) - begin;
  const auto are_totals = [&](int i) { return AreTotals(trainer_.snapshot(), columns, i); };
  if (begin + count < input.end && TaskSolver::PartsTotals(begin, begin + count, are_totals))
    ++count;
  const auto newcomers = [&] {
    return trainer_.snapshot().features.Unknown(columns, begin, begin + count, attributes);
  };
  Newcomers unknown = named ? newcomers() : Newcomers();
  const int most_rows = count;
  if (!unknown.shared.empty()) count = 1;
  const double clock = schedule.clock();
  count = static_cast<int>(trainer_.Count(
      count, columns.times.empty() ? columns.times : columns.times.subspan(begin, count)));
  due = std::cmp_greater_equal(count, room) || schedule.IsStale(trainer_.snapshot()) || watched;
  if (named && count < most_rows) unknown = newcomers();
  if (!unknown.empty()) {
    Flush(&copy, host);
    trainer_.Admit(unknown);
  }

  const Snapshot& snapshot = trainer_.snapshot();
  const int index = static_cast<int>(order_.size());
  if (steps_.size() == order_.size()) steps_.emplace_back();
  Step& step = steps_[index];
  step.copy = &copy;
  step.observation = &input.observation;
  step.first_row = store_.rows.size();
  step.rows = count;
  step.stamp = schedule.rows();
  step.half_lives =
      HalfLives(snapshot.options().prior_half_life(), count, schedule.clock() - clock);
  step.horizon = first ? std::optional(schedule.Horizon()) : std::nullopt;
  snapshot.features.Resolve(columns, begin, begin + count, store_);
  step.attributes_begin = attributes == nullptr ? -1 : static_cast<int>(store_.named.size());
  if (attributes != nullptr) snapshot.features.Resolve(*attributes, store_.named);
  step.attributes_end = static_cast<int>(store_.named.size());
  step.new_task = copy.rows == 0;
  step.has_news = has_news;
  step.item = nullptr;
  step.levels = input.levels;
  step.predictions = From(input.predictions, begin, input.levels.size());
  step.reply = nullptr;

  step.item_key.reset();
  if (snapshot.items) {
    trainer_.items()->PrefetchIndex(step.item_key.emplace(*columns.items[begin]));
  }
  order_.push_back({trainer_.learned().accumulator.LaneOf(copy.hash), -1});
  step.history = copy.rows += count;
  copy.last_step = index;
  copy.changed = true;
  copy.midway = begin + count < input.end;
  return count;
}

Task Observer::Present(const Input& input, TaskCopy& copy, Host& host) {
  Flush(&copy, host);
  Task task;
  if (copy.unpacked) {
    task = copy.task;
  } else {
    task.Unpack(*copy.record);
  }
  TaskSolver::Local().Refresh(trainer_.snapshot(), task);
  if (input.attributes != nullptr) SetAttributes(trainer_.snapshot(), *input.attributes, task);
  return task;
}

std::size_t Observer::MemoryBytes() const {
  std::size_t numbers = 0;
  for (const Step& step : steps_)
    numbers += 5 * step.solved.cells.size() + step.solved.weights.capacity();
  for (const auto& copy : copies_)
    numbers += 64 + copy->task.PackedSize(true) + copy->packed.size();
  return steps_.capacity() * (sizeof(Step) + 256) + numbers * sizeof(double);
}

}  // namespace priorstream::learn::linear
