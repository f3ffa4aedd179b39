// Shared columns in a group of workers.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "learn/group/outbox.h"
#include "learn/wide/effects.h"
#include "learn/wide/state.pb.h"

namespace priorstream::learn::wide {
namespace {

// They hold until this thread's next call.
std::span<const NamedSent> MessagesOf(const exchange::Note::Effects& row) {
  thread_local std::vector<NamedSent> sent;
  sent.resize(row.sent().size() / sizeof(NamedSent));
  if (!sent.empty()) std::memcpy(sent.data(), row.sent().data(), sent.size() * sizeof(NamedSent));
  return sent;
}

}  // namespace

void Effects::Announce(std::span<const Effect> effects, const Lesson& lesson,
                       std::vector<double>& sent) {
  thread_local std::vector<NamedSent> named;
  named.clear();
  gibbs::Moments total;
  for (std::size_t i = 0; i < effects.size(); ++i) {
    named.push_back({effects[i].key, sent_[i].precision, sent_[i].location});
    total.mean += effects[i].mean();
    total.variance += effects[i].variance();
  }
  WriteRow(rows_, age_.now(), named, sent);

  thread_local exchange::Note note;
  exchange::Note::Effects& row = *note.mutable_effects();
  row.set_stamp(rows_);
  row.set_age(age_.now());
  row.mutable_sent()->assign(reinterpret_cast<const char*>(named.data()),
                             named.size() * sizeof(NamedSent));
  row.set_innovation(lesson.innovation);
  row.set_precision(lesson.precision);
  row.set_noise(lesson.noise);
  row.set_sway(lesson.sway);
  row.set_mean(total.mean);
  row.set_variance(total.variance);
  table_.outbox()->Send(note);
}

void Effects::Announce(const Told& told) const {
  exchange::Note note;
  exchange::Note::Told& untold = *note.mutable_untold();
  untold.set_place(told.place);
  untold.set_stamp(told.stamp);
  untold.set_rows(told.rows);
  untold.set_age(told.age);
  untold.set_precision(told.sum.precision);
  untold.set_pull(told.sum.pull);
  table_.outbox()->Send(note);
}

bool Effects::Fits(const exchange::Note& note) const {
  if (note.has_untold()) return note.untold().place() >= kByKey;
  return note.effects().precision() > 0 && std::isfinite(note.effects().age()) &&
         std::ranges::all_of(MessagesOf(note.effects()), [&](const NamedSent& sent) {
           return EffectTable::GroupOf(sent.key) < std::ssize(groups_);
         });
}

void Effects::Hear(const exchange::Note& note, bool leads) {
  if (note.has_untold()) {
    const exchange::Note::Told& told = note.untold();
    return TakeBack(
        {told.place(), told.stamp(), told.rows(), told.age(), {told.precision(), told.pull()}});
  }
  const exchange::Note::Effects& row = note.effects();
  const std::span<const NamedSent> messages = MessagesOf(row);
  thread_local std::vector<Effect> effects;
  effects.clear();
  for (const NamedSent& sent : messages) table_.PrefetchIndex(effects.emplace_back(sent.key).key);
  rows_ = std::max(rows_ + 1, row.stamp());
  age_.Reach(row.age());
  if (age_.IsRebaseDue()) Rebase();
  Guess(effects);

  // The groups learn from the row as this copy would have forecast it, and so see no delay.
  double information = 0;
  if (leads) {
    const gibbs::Moments total = Read(effects);
    const double rest = std::max(1 / row.precision() - row.variance(), 1e-9 / row.precision());
    const Lesson lesson{row.innovation() + row.mean() - total.mean, 1 / (rest + total.variance),
                        row.noise(), row.sway()};
    Tell(effects, lesson);
    information = lesson.sway * lesson.precision;
  }
  const double weight = age_.WeightAt(row.age());
  for (std::size_t i = 0; i < messages.size(); ++i) {
    const NamedSent& sent = messages[i];
    const std::uint32_t number = table_.Find(sent.key, effects[i].number);
    Group& group = groups_[effects[i].group()];
    if (number != EffectTable::kNone) {
      table_.Add(number, sent.message().Times(weight));
      table_.Predate(number, row.stamp());
    } else if (!group.IsDormant()) {
      ++group.values;
      table_.Put(budget_.Place(table_, groups_, age_.spent()), sent.key, row.stamp(),
                 sent.message().Times(weight));
    }
  }
  if (leads) Tick(information);
}

void Effects::Pass(double half_lives) {
  age_.Pass(half_lives);
  if (age_.IsRebaseDue()) Rebase();
}

bool Effects::Adopt(const state::Effects& stored, int columns) {
  Widen(columns);
  if (stored.groups_size() != std::ssize(groups_)) return false;
  age_.Reach(stored.age());
  if (age_.IsRebaseDue()) Rebase();
  const double weight = age_.WeightAt(stored.base_age());
  for (int g = 0; g < stored.groups_size(); ++g) {
    if (!groups_[g].Load(stored.groups(g))) return false;
    for (SharedTable::Message& mean : groups_[g].means) mean = mean.Times(weight);
  }
  clock_ = stored.clock();
  next_review_ = stored.next_review();
  information_ = stored.information();
  ListAwake();
  return true;
}

}  // namespace priorstream::learn::wide
