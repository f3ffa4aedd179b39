// How planned steps are solved, committed and answered.

#include <algorithm>
#include <utility>

#include "learn/linear/mixer.h"
#include "learn/linear/observer.h"
#include "learn/prefetch.h"

namespace priorstream::learn::linear {
namespace {

// A filter's size does not depend on the rows, so a short task does without a wide one. Making
// that anew costs little while the rows are few.
bool AreAffordable(const Task& task) {
  constexpr std::uint64_t kNumbersForARow = 1024;
  constexpr std::uint64_t kMostNumbers = 1 << 20;
  return task.filters.size() <= std::min(kNumbersForARow * task.rows, kMostNumbers);
}

}  // namespace

void Observer::Flush(TaskCopy* open, Host& host) {
  const std::span<Step> steps = std::span(steps_).first(order_.size());
  FindItems(steps);
  if (const wide::Effects* effects = trainer_.effects()) {
    const int count = static_cast<int>(steps.size());
    for (int i = -EffectsAhead::kRows; i < count; ++i) {
      if (const int later = i + EffectsAhead::kRows; later < count) {
        const Step& step = steps[later];
        effects_.Begin(*effects, later, store_.Slice(step.first_row, 1).SharedOf(0),
                       step.item_key ? std::optional(step.item_key->hash) : std::nullopt);
      }
      if (i + 1 >= 0 && i + 1 < count) effects_.GoOn(*effects, i + 1);
      if (i < 0) continue;
      Solve(i, /*threaded=*/false, &host);
      Commit(steps[i], host);
    }
  } else if (!steps.empty()) {
    host.WithReaders([&] {
      RunInLanes(order_, trainer_.learned().accumulator.lanes(), host,
                 [&, threaded = host.threads() > 1](int i) { Solve(i, threaded, nullptr); });
    });
    for (Step& step : steps) Commit(step, host);
  }
  for (std::size_t i = 0; i < copy_of_.size(); ++i) {
    TaskCopy& copy = *copies_[i];
    if (copy.last_step >= 0) trainer_.Offer(copy.hash, copy.task);
    copy.last_step = -1;
    // Readers see a task before a request or after it, never between its rows.
    if (!copy.midway && std::exchange(copy.changed, false)) Store(copy);
    // The first place is the only one that stays in use.
    if (&copy == open) std::swap(copies_[0], copies_[i]);
  }
  if (!steps.empty()) {
    InParts(steps.size(), host, [&](std::size_t i) {
      const Step& step = steps[i];
      Mix(trainer_.snapshot(), store_.Slice(step.first_row, step.rows), step.solved, step.levels,
          step.predictions);
    });
  }
  order_.clear();
  store_.Clear();
  copy_of_.erase(copy_of_.begin(), copy_of_.end());
  if (open != nullptr) copy_of_.emplace(open->record, open);
}

// In passes, so that the steps' misses of the processor's cache overlap.
void Observer::FindItems(std::span<Step> steps) {
  SharedTable* table = trainer_.items();
  if (table == nullptr) return;
  for (const Step& step : steps) {
    if (step.item_key) table->PrefetchEntry(*step.item_key);
  }
  for (int index = 0; Step & step : steps) {
    const std::uint64_t number = table->NextStep();
    if (step.item_key) {
      step.item = &table->Insert(*step.item_key);
      for (Row& row : std::span(store_.rows).subspan(step.first_row, step.rows)) {
        row.item = &step.seen;
        row.item_number = static_cast<std::int32_t>(step.item->number);
      }
      const std::uint64_t back = number - std::exchange(step.item->last_step, number);
      if (std::cmp_less_equal(back, index)) order_[index].after = index - static_cast<int>(back);
    }
    ++index;
  }
}

void Observer::Solve(int index, bool threaded, Host* host) {
  constexpr int kAhead = 2;
  if (index + kAhead < std::ssize(order_) && steps_[index + kAhead].horizon) {
    constexpr std::size_t kMostNumbers = 512;
    Prefetch(*steps_[index + kAhead].copy->record, kMostNumbers);
  }
  Step& step = steps_[index];
  TaskCopy& copy = *step.copy;
  Task& task = copy.task;
  if (!std::exchange(copy.unpacked, true)) task.Unpack(*copy.record);
  const Snapshot& snapshot = trainer_.snapshot();
  if (step.horizon) {
    // As if the task had been stored and read again since its last observation.
    if (!copy.keeps_filters) task.filters.clear();
    // It has come back under this version already, or would if its next gap were its last.
    const bool holds = !task.filters.empty() && task.epoch == snapshot.ensemble.epoch();
    const bool soon = task.rows > 0 && step.stamp - task.stamp < *step.horizon;
    copy.returns = (holds || soon) && trainer_.KeepsFilters();
  }
  if (step.attributes_begin >= 0) {
    task.attributes.assign(store_.named.begin() + step.attributes_begin,
                           store_.named.begin() + step.attributes_end);
  }
  const Scoring scoring = trainer_.ScoringOf(copy.hash);
  const Rows rows = store_.Slice(step.first_row, step.rows);
  const factors::Factors* factors = trainer_.learned().factors;
  if (step.item != nullptr) step.seen = snapshot.items->WithPrior(step.item->working, *step.item);
  if (factors != nullptr) {
    const factors::Term term =
        factors->Forecast(task.tastes, step.item, Left(snapshot, rows.LatestTime(), task));
    for (Row& row : std::span(store_.rows).subspan(step.first_row, step.rows)) row.factors = term;
  }
  wide::Effects* const effects = trainer_.effects();
  if (effects != nullptr) {
    const gibbs::Moments term = effects_.End(*effects, index, task);
    for (Row& row : std::span(store_.rows).subspan(step.first_row, step.rows)) row.shared = term;
  }
  const auto learn = [&] {
    TaskSolver::Local().Learn(snapshot, rows, &scoring, task, step.solved);
  };
  const bool slow = order_.size() == 1 && snapshot.features.columns() > kMostColumnsAlone;
  host != nullptr&& slow ? host->WithReaders(learn) : learn();
  if (effects != nullptr) {
    wide::Lesson lesson = step.has_news ? step.solved.lesson : wide::Lesson();
    task.guard.Limit(snapshot, task.rows - step.rows,
                     effects->CountRows(step.stamp - step.rows, step.rows), step.rows,
                     effects->age(), lesson);
    effects->Learn(effects_.Of(index), lesson, step.half_lives, told_);
  }
  ItemNews& news = step.solved.news;
  if (!step.has_news || !snapshot.items || !snapshot.items->has_effects())
    news.message = {}, news.clue = {};
  if (factors != nullptr) step.proof = factors->Learn(step.item, news.clue, task.tastes);
  task.stamp = step.stamp;
  // The fences are taken from the rows in tasks' records.
  if (snapshot.keeps_trail() || snapshot.bounded()) {
    std::span<const double> told;
    if (effects != nullptr && snapshot.keeps_trail()) told = told_;
    for (ItemNews first = news; const Row& row : rows.rows) {
      task.trail.Add(snapshot.trail_layout(), row, rows.named, task.attributes,
                     std::exchange(first.message, {}), std::exchange(first.clue, {}),
                     std::exchange(told, {}));
    }
    TurnPages(snapshot, task, step.pages);
  }
  copy.keeps_filters = copy.returns && AreAffordable(task);
  if (step.item != nullptr) step.item->working += news.message;
  // Getting memory is slow, and so is reading another core's, so neither is left to `Store`.
  const std::size_t size = task.PackedSize(copy.keeps_filters);
  copy.is_packed = index == copy.last_step && (threaded || !Task::Fits(*copy.record, size));
  if (!copy.is_packed) return;
  if (!copy.record->empty() && !Task::Fits(copy.packed, size)) {
    // A task that has come back gets room for the next few rows of its trail.
    constexpr std::size_t kRowsAhead = 4;
    const std::size_t row = task.trail.open.size() - task.trail.last;
    copy.packed = TaskRecord();
    copy.packed.reserve(size + std::min(kRowsAhead * row, size / 2));
  }
  task.Pack(copy.packed, copy.keeps_filters);
}

void Observer::Commit(Step& step, Host& host) {
  const Learned learned = trainer_.learned();
  step.solved.Weigh(learned.accumulator);
  trainer_.Commit(step.copy->hash, step.solved, step.new_task, step.has_news, step.item);
  if (step.item != nullptr) {
    trainer_.items()->Edit(*step.item, [&](SharedTable::Entry& item) { item.rows += step.rows; });
    if (learned.items->outbox() != nullptr) {
      NoteItem(step.item->number, step.rows, step.solved.news.message, step.proof, *learned.items);
    }
    if (trainer_.sweep()->Commit(IdOf(*step.observation), step.history, step.proof,
                                 step.copy->task.tastes, host)) {
      step.copy->is_packed = false;
    }
  }
  if (!step.pages.empty()) {
    Sweep::Outlive(step.copy->task.tastes,
                   WritePages(learned.snapshot.trail_layout(), IdOf(*step.observation), step.pages,
                              learned.effects, host),
                   host);
    step.pages.clear();
  }
  for (const auto& [history, column, value] : step.solved.wild) {
    step.observation->wild.push_back({history,
                                      column == gibbs::kTarget ? "label"
                                      : column == gibbs::kConstant
                                          ? "weight"
                                          : learned.snapshot.features.Name(column),
                                      value});
  }
  if (step.reply == nullptr) return;
  step.reply->set_log_partition(
      step.solved.log_partitions[learned.snapshot.ensemble.Best(learned.accumulator)]);
}

void Observer::SweepOn(TaskCopy& open, Host& host) {
  if (!trainer_.SweepOn({open.record, open.task}, host)) return;
  open.is_packed = false;
  if (!open.midway) Store(open);
}

void Observer::Store(TaskCopy& copy) {
  copy.is_packed ? copy.record->swap(copy.packed)
                 : copy.task.Pack(*copy.record, copy.keeps_filters);
}

}  // namespace priorstream::learn::linear
