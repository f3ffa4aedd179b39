#ifndef PRIORSTREAM_LEARN_CHOICE_ITEM_STATE_H_
#define PRIORSTREAM_LEARN_CHOICE_ITEM_STATE_H_

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "learn/choice/four.h"
#include "learn/prefetch.h"
#include "learn/shared_table.h"

// What choice loss keeps of an item, in `SharedTable::Entry::state`.
namespace priorstream::learn::choice {

inline constexpr int kEmbeddingSize = 32;
inline constexpr int kSketchSize = 64;
// An item that has this many partners loses the weakest quarter to take in another.
inline constexpr std::size_t kMostPartners = 128;

using Embedding = Eigen::Matrix<float, kEmbeddingSize, 1>;
// Of an item's features. Two sketches' product is about the cosine of their features.
using Sketch = Eigen::Matrix<float, kSketchSize, 1>;

// An item that tasks have had close to another.
struct Partner {
  std::uint32_t item;
  // How often it came after the other, and how often on either side of it.
  float after;
  float near;
};

// It holds until the item is next changed.
class ItemView {
 public:
  // Where each part begins. The sketch is there only if the item has features, and the partners
  // come last, the oldest first.
  enum Layout : std::uint8_t {
    kTallies = 0,
    // The model's clock that the tallies are of: a double.
    kStamp = 4,
    // The sum of the embedding's squared gradients.
    kSquares = 6,
    kHasSketch = 7,
    kEmbedding = 8,
    kHead = kEmbedding + kEmbeddingSize,
  };

  // An item of which nothing is known.
  ItemView() = default;
  explicit ItemView(const std::vector<float>& state) {
    if (!state.empty()) state_ = state;
  }

  // What its rows count for.
  float count() const { return state_[kTallies]; }
  // That, and the same faded over three spans of the model's clock.
  Four Tallies(double clock) const {
    return Four::Map(state_.data() + kTallies) * Fading(clock - stamp());
  }
  static Four Fading(double age) {
    // Any further, and the products would be subnormal, which is slow.
    constexpr float kFaintest = -30;
    const Four rates(0, -1 / 1e3F, -1 / 2e4F, -1 / 4e5F);
    return Exp((rates * static_cast<float>(age)).max(kFaintest));
  }
  double stamp() const {
    double stamp = 0;
    std::memcpy(&stamp, state_.data() + kStamp, sizeof(stamp));
    return stamp;
  }

  auto embedding() const { return Embedding::Map(state_.data() + kEmbedding); }
  bool has_sketch() const { return state_[kHasSketch] != 0; }
  auto sketch() const { return Sketch::Map(state_.data() + kHead); }

  std::size_t partners_begin() const { return kHead + (has_sketch() ? kSketchSize : 0); }

  Partner partner(std::size_t k) const { return PartnerAt(&state_[partners_begin() + 3 * k]); }
  template <class Visit>
  void ForEachPartner(Visit visit) const {
    const float* end = state_.data() + state_.size();
    for (const float* at = state_.data() + partners_begin(); at != end; at += 3)
      visit(PartnerAt(at));
  }

 private:
  static constexpr std::array<float, kHead> kBlank = {};

  static Partner PartnerAt(const float* at) {
    return {std::bit_cast<std::uint32_t>(at[0]), at[1], at[2]};
  }

  std::span<const float> state_ = kBlank;
};

// The number of an item that is not in the table.
inline constexpr std::uint32_t kUnknownItem = SharedTable::kLimit;

inline ItemView ViewOf(const SharedTable& table, std::uint32_t item) {
  return item == kUnknownItem ? ItemView() : ItemView(table.At(item).state);
}

// Entries and their states lie far apart in a large catalogue. These two, in this order and each a
// while before the next, make reading and changing an item quicker.
inline void PrefetchEntry(const SharedTable& table, std::uint32_t item) {
  Prefetch(&table.At(item).checkpoint);
  Prefetch(&table.At(item).features);
}
inline void PrefetchState(const SharedTable& table, std::uint32_t item,
                          std::size_t floats = ItemView::kHead) {
  Prefetch(table.At(item).state, floats);
}

// Each of these is for use inside `SharedTable::Edit`.

// For its first row: a small embedding, drawn from `key`.
void StartItem(std::uint64_t key, std::vector<float>& state);
// For an item that has lost its last row. Only its sketch stays.
void ClearItem(std::vector<float>& state);
// Null for none.
void SetSketch(const Sketch* sketch, std::vector<float>& state);

// Adds to the tallies as at `clock`, which may be past. A negative amount takes back.
void Tally(float amount, double clock, std::vector<float>& state);
// Adds to a partner's counts. One that is left with none is dropped.
void AddPartner(const Partner& change, std::vector<float>& state);
// An AdaGrad step up the gradient `scale * direction`.
void StepEmbedding(float scale, const Embedding& direction, std::vector<float>& state);
void ShrinkEmbedding(float factor, std::vector<float>& state);

}  // namespace priorstream::learn::choice

#endif  // PRIORSTREAM_LEARN_CHOICE_ITEM_STATE_H_
