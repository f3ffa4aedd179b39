#ifndef PRIORSTREAM_LEARN_CHOICE_OUTLOOK_H_
#define PRIORSTREAM_LEARN_CHOICE_OUTLOOK_H_

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "learn/choice/history.h"
#include "learn/choice/item_state.h"
#include "learn/choice/learned.h"

namespace priorstream::learn::choice {

// A count is trusted about half at this.
inline constexpr float kFewRows = 10;

// Those that need no task, but for how late in its history it is, from 0 to 1.
Signals ItemSignals(const ItemView& item, double clock, float lateness);
// How unsure an item's score is: the standard deviation of the log of a rate with such a count.
inline double ScoreSd(const ItemView& item) { return 1 / std::sqrt(1.0 + item.count()); }

// Items, each with its pair counts summed over a task's window: from `kAfterLast` to `kNearAny`.
class Links {
 public:
  // Empties it. No more than `most` items will be added, which is less than 32,768.
  void Reset(std::size_t most);

  std::span<const std::uint32_t> items() const { return items_; }
  const Four& sums(std::size_t k) const { return sums_[k]; }

  Four* Find(std::uint32_t item) {
    const std::uint16_t place = slots_[SlotOf(item)];
    return place == 0 ? nullptr : &sums_[place - 1];
  }
  Four& Add(std::uint32_t item) {
    std::uint16_t& place = slots_[SlotOf(item)];
    if (place == 0) {
      items_.push_back(item);
      sums_.emplace_back(Four::Zero());
      place = static_cast<std::uint16_t>(items_.size());
    }
    return sums_[place - 1];
  }

 private:
  std::size_t SlotOf(std::uint32_t item) const {
    std::size_t slot = item * 0x9E3779B9U >> shift_;
    while (slots_[slot] != 0 && items_[slots_[slot] - 1] != item) {
      slot = (slot + 1) & (slots_.size() - 1);
    }
    return slot;
  }

  // Each is 0, or a place in the two lists plus one.
  std::vector<std::uint16_t> slots_;
  int shift_ = 0;
  std::vector<std::uint32_t> items_;
  std::vector<Four> sums_;
};

// How the catalogue looks to one task at one time. It holds until the record or the model changes,
// and a thread may use only the last that it has linked.
class Outlook {
 public:
  // Without a time, it is that of the task's last row.
  Outlook(const Learned& learned, const TaskRecord& record, double time);

  const Learned& learned() const { return learned_; }
  const History& history() const { return history_; }
  // The oldest first.
  std::span<const Choice> window() const { return {window_.data(), size_}; }
  // The sum of the window's embeddings, each times its share.
  const Embedding& taste() const { return taste_; }
  float share(std::size_t row) const { return shares_[row]; }

  // One of these comes before `SignalsOf`. The first is quicker, and is for those items alone.
  void LinkOnly(std::span<const std::uint32_t> items);
  // It leaves room to add `more`.
  Links& LinkAll(std::size_t more = 0);

  Signals SignalsOf(std::uint32_t item) const;
  double Score(std::uint32_t item) const { return learned_.weights.Score(SignalsOf(item)); }

 private:
  template <class Find>
  void Link(Find find);
  void AddHad(std::uint32_t item, std::uint32_t times, Signals& signals) const;

  const Learned& learned_;
  History history_;
  Links& links_;
  std::array<Choice, kWindow> window_;
  std::size_t size_;
  // For each row of the window: its strength, faded and at most 1, and its share of the taste.
  std::array<float, kWindow> presences_{};
  std::array<float, kWindow> shares_{};
  // The sums of the strengths before fading: as they are, and each over 1 + its age.
  float any_ = 0;
  float recent_ = 0;
  Embedding taste_ = Embedding::Zero();
  bool has_sketch_ = false;
  Sketch sketch_;
  float lateness_;
};

}  // namespace priorstream::learn::choice

#endif  // PRIORSTREAM_LEARN_CHOICE_OUTLOOK_H_
