// The factors in a group of workers: each copy of the items is told what any task has told one.

#include <algorithm>

#include "gibbs/factor_kernels.h"
#include "learn/factors/factors.h"
#include "learn/group/outbox.h"
#include "learn/prefetch.h"

namespace priorstream::learn::factors {
namespace {

using Floats = google::protobuf::RepeatedField<float>;

void WriteLessons(std::span<const Lesson> lessons, exchange::Note::Telling& telling) {
  for (const Lesson& lesson : lessons) {
    telling.add_items(lesson.item);
    telling.add_clues(lesson.clue.residual);
    telling.add_clues(lesson.clue.sd);
  }
}

// The mean, and the matrix's lower triangle.
std::int64_t SentSize(std::int64_t width) { return width + width * (width + 1) / 2; }

void WriteMoments(const Moments& moments, Floats& out) {
  const std::ptrdiff_t width = moments.width();
  out.Reserve(static_cast<int>(SentSize(width)));
  out.Add(moments.mean(), moments.mean() + width);
  for (std::ptrdiff_t a = 0; a < width; ++a) {
    const float* row = moments.matrix() + a * width;
    out.Add(row, row + a + 1);
  }
}

Moments ReadMoments(const Floats& values, int width, int wider) {
  Moments moments;
  moments.Widen(width, 0);
  if (!values.empty()) {
    const float* next = values.data() + width;
    std::copy(values.data(), next, moments.mean());
    for (std::ptrdiff_t a = 0; a < width; ++a) {
      for (std::ptrdiff_t b = 0; b <= a; ++b) {
        moments.matrix()[a * width + b] = moments.matrix()[b * width + a] = *next++;
      }
    }
  }
  moments.Widen(wider, 0);
  return moments;
}

}  // namespace

void Factors::Announce(const Speech& speech, Outbox& outbox) const {
  exchange::Note note;
  exchange::Note::Telling& telling = *note.mutable_telling();
  telling.set_generation(generation_);
  telling.set_width(width_);
  WriteLessons(speech.lessons, telling);
  telling.mutable_tastes()->Assign(speech.mean, speech.mean + width_);
  WriteMoments(speech.fresh, *telling.mutable_fresh());
  if (speech.told_rows > 0) WriteMoments(speech.change, *telling.mutable_change());
  telling.set_told_rows(speech.told_rows);
  outbox.Send(note);
}

void Factors::Announce(const Told& unsaid, Outbox& outbox) const {
  exchange::Note note;
  exchange::Note::Telling& telling = *note.mutable_telling();
  telling.set_generation(generation_);
  telling.set_width(width_);
  WriteLessons(unsaid.left, telling);
  WriteMoments(unsaid.moments, *telling.mutable_before());
  outbox.Send(note);
}

bool Factors::Fits(const exchange::Note& note, const SharedTable& items) const {
  const exchange::Note::Telling& telling = note.telling();
  const std::int64_t width = telling.width();
  if (width > width_ || telling.clues_size() != 2 * telling.items_size()) return false;
  const auto fits = [&](const Floats& moments) {
    return moments.empty() || moments.size() == SentSize(width);
  };
  return fits(telling.fresh()) && fits(telling.change()) && fits(telling.before()) &&
         telling.tastes_size() <= width &&
         std::ranges::all_of(telling.items(),
                             [&](std::uint32_t item) { return item < items.size(); });
}

void Factors::Hear(const exchange::Note& note, SharedTable& items) {
  const exchange::Note::Telling& telling = note.telling();
  if (telling.generation() != generation_) return;
  const auto width = static_cast<int>(telling.width());
  std::vector<Lesson> lessons;
  lessons.reserve(telling.items_size());
  for (int j = 0; j < telling.items_size(); ++j) {
    lessons.push_back({telling.items(j), {telling.clues(2 * j), telling.clues(2 * j + 1)}});
    Prefetch(&items.At(telling.items(j)).state);
  }
  if (telling.fresh().empty()) {
    Told told{ReadMoments(telling.before(), width, width_), 0, std::move(lessons), generation_};
    return Unsay({}, items, told);
  }
  for (const Lesson& lesson : lessons) {
    if (TargetOf(lesson.clue).weight == 0) continue;
    items.Edit(items.At(lesson.item),
               [&](SharedTable::Entry& item) { Widen(item.state, /*sums=*/true); });
  }
  std::array<float, gibbs::kWidestFactors> mean{};
  std::ranges::copy(telling.tastes(), mean.begin());
  ++visits_;
  Say({lessons, mean.data(), ReadMoments(telling.fresh(), width, width_),
       ReadMoments(telling.change(), width, width_), telling.told_rows()},
      items);
}

}  // namespace priorstream::learn::factors
