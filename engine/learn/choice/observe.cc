#include "learn/choice/observe.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "gibbs/normal_mixture.h"
#include "learn/choice/outlook.h"
#include "learn/choice/rivals.h"
#include "learn/group/outbox.h"

namespace priorstream::learn::choice {
namespace {

Rivals& LocalRivals() {
  thread_local Rivals rivals;
  return rivals;
}

double TimeOf(const RowColumns& rows, int i) {
  return rows.times.empty() ? kUntimed : static_cast<double>(rows.times[i]);
}

PredictionColumns MakeRoom(int rows, std::size_t levels, v1::Predictions& predictions) {
  const auto room = [](google::protobuf::RepeatedField<double>* column, std::size_t size) {
    column->Resize(static_cast<int>(size), 0);
    return column->mutable_data();
  };
  return {room(predictions.mutable_mean(), rows), room(predictions.mutable_sd(), rows),
          room(predictions.mutable_log_density(), rows), room(predictions.mutable_loss(), rows),
          room(predictions.mutable_quantiles(), rows * levels)};
}

void Forecast(const Outlook& outlook, const Rivals& rivals, std::uint32_t item,
              std::span<const double> levels, int i, const PredictionColumns& out) {
  out.mean[i] = outlook.learned().weights.Score(outlook.SignalsOf(item));
  out.sd[i] = ScoreSd(ViewOf(outlook.learned().table, item));
  const double log_probability = rivals.LogProbability(item, out.mean[i]);
  if (out.log_density != nullptr) out.log_density[i] = log_probability;
  if (out.loss != nullptr) out.loss[i] = 0 - log_probability;
  for (std::size_t level = 0; level < levels.size(); ++level) {
    out.quantiles[i * levels.size() + level] =
        out.mean[i] + out.sd[i] * gibbs::NormalQuantile(levels[level]);
  }
}

template <class Change>
void EditState(SharedTable& table, std::uint32_t item, Change change) {
  table.Edit(table.At(item), [&](SharedTable::Entry& entry) { change(entry.state); });
}

// A step up the log of a softmax of `taste . embedding`, over the chosen item and some popular ones
// that the task has not had. So embeddings learn what popularity does not explain.
// `told` is null unless the model is a group's.
void TrainEmbeddings(const Outlook& outlook, std::span<const std::uint32_t> popular,
                     const Choice& row, SharedTable& table, exchange::Note::Choice* told) {
  struct Term {
    std::uint32_t item;
    float odds;
  };
  absl::InlinedVector<Term, 16> terms = {{row.item, 0}};
  for (const std::uint32_t item : popular) {
    if (item == row.item || table.At(item).rows == 0 || outlook.history().Times(item) > 0) continue;
    terms.push_back({item, 0});
  }
  if (terms.size() == 1) return;
  for (Term& term : terms) term.odds = outlook.taste().dot(ViewOf(table, term.item).embedding());
  const float top = std::ranges::max(terms, {}, &Term::odds).odds;
  float total = 0;
  for (Term& term : terms) total += term.odds = std::exp(std::max(term.odds - top, -20.0F));

  Embedding toward = Embedding::Zero();
  for (const Term& term : terms) {
    const float slope = row.sent * ((term.item == row.item ? 1.0F : 0.0F) - term.odds / total);
    toward += slope * ViewOf(table, term.item).embedding();
    EditState(table, term.item, [&](auto& state) { StepEmbedding(slope, outlook.taste(), state); });
    if (told == nullptr) continue;
    told->add_terms(term.item);
    told->add_slopes(slope);
  }
  for (std::size_t k = 0; k < outlook.window().size(); ++k) {
    EditState(table, outlook.window()[k].item,
              [&](auto& state) { StepEmbedding(outlook.share(k), toward, state); });
    if (told != nullptr) told->add_shares(outlook.share(k));
  }
  if (told == nullptr) return;
  told->mutable_taste()->Assign(outlook.taste().begin(), outlook.taste().end());
  told->mutable_toward()->Assign(toward.begin(), toward.end());
}

void CountChoice(Learned& learned, const Choice& row) {
  learned.table.Edit(learned.table.At(row.item), [&](SharedTable::Entry& entry) {
    if (entry.rows++ == 0) {
      StartItem(gibbs::StableHash({learned.options.seed(), entry.hash}), entry.state);
    }
    Tally(row.sent, row.clock, entry.state);
  });
}

// Adds the row to the pair counts and to the urn.
void PairChoice(Learned& learned, std::span<const Choice> window, const Choice& row) {
  if (row.sent > 0) {
    ForEachPair(window, row, [&](std::uint32_t item, const Partner& partner) {
      EditState(learned.table, item, [&](auto& state) { AddPartner(partner, state); });
    });
  }
  const std::uint64_t key = learned.Key(Purpose::kUrn);
  if (gibbs::KeyedUniform({key}) < row.sent) learned.urn.Add(row.item, key);
}

void Announce(std::span<const Choice> window, const Choice& row, exchange::Note& note,
              Outbox& outbox) {
  exchange::Note::Choice& told = *note.mutable_choice();
  told.set_item(row.item);
  told.set_clock(row.clock);
  told.set_weight(row.weight);
  told.set_pace(row.pace);
  told.set_sent(row.sent);
  for (const Choice& old : window) {
    told.add_window(old.item);
    told.add_window_sent(old.sent);
  }
  outbox.Send(note);
}

// At every row at first, and in the end at one in 32. They are picked at random, as a fixed stride
// could fall in step with the log.
bool IsLesson(const Learned& learned, const Choice& row) {
  const double stride = std::min(1 + learned.influence.clock() / 500, 32.0);
  return gibbs::KeyedUniform({learned.Key(Purpose::kLessonDue)}) * stride < row.pace;
}

// `rivals` are those of the row's prediction.
void LearnRow(Learned& learned, Outlook& outlook, Rivals& rivals, const std::string& name,
              Choice row, TaskRecord& record) {
  SharedTable& table = learned.table;
  row.clock = learned.influence.clock();
  row.strength = learned.influence.Strength(row.weight);
  row.pace = learned.influence.Pace(outlook.history());
  const absl::InlinedVector<std::uint32_t, 16> popular(rivals.popular().begin(),
                                                       rivals.popular().end());
  if (row.item == kUnknownItem) {
    row.item = table.Insert(SharedTable::Key(name)).number;
  } else if (IsLesson(learned, row)) {
    rivals.DrawMany(outlook, row.item);
    learned.weights.Learn(rivals.terms(), row.strength, table.outbox());
  }
  row.sent = Sent(row, outlook.history().Times(row.item) + 1);
  CountChoice(learned, row);
  std::optional<exchange::Note> note;
  if (table.outbox() != nullptr) note.emplace();
  if (row.sent > 0 && !outlook.window().empty()) {
    TrainEmbeddings(outlook, popular, row, table, note ? note->mutable_choice() : nullptr);
  }
  PairChoice(learned, outlook.window(), row);
  if (note) Announce(outlook.window(), row, *note, *table.outbox());
  learned.influence.Add(row, record);
  Append(row, record);
  learned.Promote(row.item);
  learned.Review();
}

absl::Status CheckRoom(const SharedTable& table, const RowColumns& rows, int begin, int end) {
  if (table.size() + (end - begin) <= SharedTable::kLimit) return absl::OkStatus();
  absl::flat_hash_set<std::string_view> added;
  for (int i = begin; i < end; ++i) {
    const std::string& name = *rows.items[i];
    if (rows.weight(i) > 0 && table.Find(SharedTable::Key(name)) == nullptr) added.insert(name);
  }
  if (table.size() + added.size() <= SharedTable::kLimit) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("rows.items would pass the limit of ", SharedTable::kLimit, " items"));
}

// Each item, and the unknown ones together, count as chosen half a time more.
double LossByPopularity(const Learned& learned, std::uint32_t item) {
  const auto rows = static_cast<double>(item == kUnknownItem ? 0 : learned.table.At(item).rows);
  const double all = static_cast<double>(learned.influence.rows()) +
                     0.5 * static_cast<double>(learned.table.size() + 1);
  return std::log(all / (rows + 0.5));
}

// Rows [begin, end) of one task.
struct Stretch {
  std::string_view task;
  RowColumns rows;
  int begin;
  int end;
  std::span<const double> levels;
  PredictionColumns out;
};

void LearnStretch(Learned& learned, const Stretch& stretch, Observation& observation, Host& host) {
  constexpr int kRowsBetweenReaders = 32;
  // Readers see the task as it was until all of its rows are learned.
  const bool lends = stretch.end - stretch.begin > kRowsBetweenReaders;
  TaskRecord copy = lends ? *observation.task : TaskRecord();
  TaskRecord& record = lends ? copy : *observation.task;
  Rivals& rivals = LocalRivals();
  for (int i = stretch.begin; i < stretch.end; ++i) {
    if (i > stretch.begin && (i - stretch.begin) % kRowsBetweenReaders == 0) {
      host.WithReaders([] {});
    }
    const std::string& name = *stretch.rows.items[i];
    const Choice row{.weight = stretch.rows.weight(i),
                     .time = TimeOf(stretch.rows, i),
                     .item = learned.NumberOf(name)};
    Outlook outlook(learned, record, row.time);
    rivals.DrawFew(outlook, row.item);
    Forecast(outlook, rivals, row.item, stretch.levels, i, stretch.out);
    if (row.weight == 0) continue;
    observation.baseline.push_back(LossByPopularity(learned, row.item));
    if (learned.influence.IsWild(row.weight)) {
      observation.wild.push_back({outlook.history().rows(), "weight", row.weight});
    }
    LearnRow(learned, outlook, rivals, name, row, record);
    TurnPages(stretch.task, learned.options.trail_rows(), record, host);
  }
  if (lends) *observation.task = std::move(copy);
}

}  // namespace

absl::Status ObserveRows(Learned& learned, Observation& observation, Host& host) {
  const TaskRecord& task = *observation.task;
  if (const RowBlock* block = observation.block) {
    RowBlock::Run& run = *observation.run;
    RETURN_IF_ERROR(CheckRoom(learned.table, block->rows, run.begin, run.end));
    run.history = History(task).rows();
    LearnStretch(learned,
                 {run.task, block->rows, run.begin, run.end, block->levels, block->predictions},
                 observation, host);
    return absl::OkStatus();
  }
  const v1::ObserveRequest& request = *observation.request;
  v1::ObserveReply& reply = *observation.reply;
  const int count = request.rows().items_size();
  const std::span<const double> levels = SpanOf(request.quantiles());
  RETURN_IF_ERROR(CheckRoom(learned.table, request.rows(), 0, count));
  reply.set_history(History(task).rows());
  const PredictionColumns out = MakeRoom(count, levels.size(), *reply.mutable_predictions());
  LearnStretch(learned, {request.task(), request.rows(), 0, count, levels, out}, observation, host);
  reply.set_prior_version(learned.weights.steps());
  if (request.want_posterior()) DescribeTask(learned, task, *reply.mutable_posterior());
  if (request.has_queries()) {
    host.WithReaders([&] {
      PredictRows(learned, task, request.queries(), levels, *reply.mutable_queries(), nullptr);
    });
  }
  return absl::OkStatus();
}

bool FitsChoice(const Learned& learned, const exchange::Note& note) {
  const exchange::Note::Choice& told = note.choice();
  const auto known = [&](std::uint32_t item) { return item < learned.table.size(); };
  const bool steps = !told.terms().empty();
  return told.weight() > 0 && known(told.item()) && std::ranges::all_of(told.window(), known) &&
         std::ranges::all_of(told.terms(), known) && told.slopes_size() == told.terms_size() &&
         told.window_sent_size() == told.window_size() &&
         (!steps || (told.shares_size() == told.window_size() &&
                     told.taste_size() == kEmbeddingSize && told.toward_size() == kEmbeddingSize));
}

void HearChoice(Learned& learned, const exchange::Note& note) {
  const exchange::Note::Choice& told = note.choice();
  const Choice row{.weight = told.weight(),
                   .clock = told.clock(),
                   .item = told.item(),
                   .pace = told.pace(),
                   .sent = told.sent()};
  CountChoice(learned, row);
  // An item may have lost its last row meanwhile, and its state with that.
  const auto has_rows = [&](std::uint32_t item) { return learned.table.At(item).rows > 0; };
  const auto step = [&](const auto& items, const auto& scales, const auto& along) {
    const Embedding direction = Embedding::Map(along.data());
    for (int k = 0; k < items.size(); ++k) {
      if (!has_rows(items[k])) continue;
      EditState(learned.table, items[k],
                [&](auto& state) { StepEmbedding(scales[k], direction, state); });
    }
  };
  if (!told.terms().empty()) {
    step(told.terms(), told.slopes(), told.taste());
    step(told.window(), told.shares(), told.toward());
  }
  absl::InlinedVector<Choice, kWindow> window;
  for (int k = 0; k < told.window_size(); ++k) {
    if (has_rows(told.window(k)))
      window.push_back({.item = told.window(k), .sent = told.window_sent(k)});
  }
  PairChoice(learned, window, row);
  learned.influence.Count(row);
  learned.Promote(row.item);
  learned.Review();
}

void PredictRows(const Learned& learned, const TaskRecord& task, const v1::Rows& rows,
                 std::span<const double> levels, v1::Predictions& predictions,
                 google::protobuf::RepeatedPtrField<v1::Parts>* parts) {
  const RowColumns columns = rows;
  const PredictionColumns out = MakeRoom(rows.items_size(), levels.size(), predictions);
  const bool fades = learned.options.task_half_life().has_microseconds();
  Rivals& rivals = LocalRivals();
  std::optional<Outlook> outlook;
  for (int i = 0; i < rows.items_size(); ++i) {
    const std::uint32_t item = learned.NumberOf(rows.items(i));
    if (i == 0 || (fades && TimeOf(columns, i) != TimeOf(columns, i - 1))) {
      rivals.DrawFew(outlook.emplace(learned, task, TimeOf(columns, i)), item);
      if (rows.items_size() > 1) outlook->LinkAll();
    }
    Forecast(*outlook, rivals, item, levels, i, out);
    if (parts != nullptr) learned.weights.Explain(outlook->SignalsOf(item), *parts->Add());
  }
}

const TaskRecord& WithContext(const Learned& learned, const TaskRecord& task,
                              const v1::Rows& context, TaskRecord& room) {
  if (context.items().empty()) return task;
  const RowColumns rows = context;
  room = task;
  for (int i = 0; i < context.items_size(); ++i) {
    const Choice row{.weight = rows.weight(i),
                     .time = TimeOf(rows, i),
                     .item = learned.NumberOf(context.items(i)),
                     .strength = learned.influence.Strength(rows.weight(i))};
    if (row.weight > 0 && row.item != kUnknownItem) Append(row, room);
  }
  return room;
}

void DescribeTask(const Learned& learned, const TaskRecord& task, v1::Posterior& posterior) {
  const Outlook outlook(learned, task, kUntimed);
  for (int d = 0; d < kEmbeddingSize; ++d) {
    posterior.add_features(absl::StrCat("taste/", d));
    posterior.add_mean(outlook.taste()[d]);
  }
  posterior.mutable_covariance()->Resize(kEmbeddingSize * kEmbeddingSize, 0);
}

}  // namespace priorstream::learn::choice
