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
#include "learn/choice/links.h"

namespace priorstream::learn::choice {

// A count is trusted about half at this.
inline constexpr float kFewRows = 10;

// Those that need no task, but for how late in its history it is, from 0 to 1.
Signals ItemSignals(const ItemView& item, double clock, float lateness);
// How unsure an item's score is: the standard deviation of the log of a rate with such a count.
inline double ScoreSd(const ItemView& item) { return 1 / std::sqrt(1.0 + item.count()); }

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

  // One of these comes before any signals. The first is quicker, and is for those items alone.
  void LinkOnly(std::span<const std::uint32_t> items);
  Links& LinkAll();

  // Many items at once are far quicker than one at a time, and get the same numbers.
  void SignalsOf(std::span<const std::uint32_t> items, std::span<Signals> out) const;
  std::vector<double> Scores(std::span<const std::uint32_t> items) const;
  Signals SignalsOf(std::uint32_t item) const {
    Signals signals;
    SignalsOf({&item, 1}, {&signals, 1});
    return signals;
  }

 private:
  static constexpr std::size_t kBatch = 32;

  // What a pair count of the window's row adds to the sums of `Links`.
  Four LinkWeights(std::size_t row, const ItemView& item) const;
  // For up to `kBatch` items: all signals but those of having had one.
  void AddUsual(std::span<const std::uint32_t> items, std::span<Signals> out) const;
  void AddHad(std::uint32_t item, Signals& signals) const;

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
