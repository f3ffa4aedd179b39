#ifndef PRIORSTREAM_LEARN_CHOICE_LINKS_H_
#define PRIORSTREAM_LEARN_CHOICE_LINKS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "learn/choice/four.h"

namespace priorstream::learn::choice {

// A set of items, each with its pair counts summed over a task's window: `kAfterLast` to
// `kNearAny`. It takes two bytes for each item of the catalogue. Whether an item is in it cannot be
// foreseen, so nothing branches on that.
class Links {
 public:
  // No more items may be added.
  static constexpr std::size_t kRoom = 16384;

  // Empties it, for a catalogue of this size.
  void Reset(std::size_t catalogue) {
    for (const std::uint32_t item : items()) places_[item] = 0;
    for (std::size_t place = 1; place <= size_; ++place) sums_[place].setZero();
    size_ = 0;
    if (places_.size() < catalogue) places_.resize(catalogue);
  }

  // In the order in which they were added.
  std::span<const std::uint32_t> items() const { return {items_.data(), size_}; }
  bool Has(std::uint32_t item) const { return places_[item] != 0; }
  // 0 for one that is not in it.
  const Four& Sums(std::uint32_t item) const { return sums_[places_[item]]; }

  Four& Add(std::uint32_t item) {
    const std::uint32_t is_new = Has(item) ? 0 : 1;
    items_[size_] = item;
    size_ += is_new;
    return sums_[places_[item] += static_cast<std::uint16_t>(is_new * size_)];
  }

 private:
  // By item: its place in `sums_`, which is one more than that in `items_`.
  std::vector<std::uint16_t> places_;
  std::vector<std::uint32_t> items_ = std::vector<std::uint32_t>(kRoom + 1);
  std::vector<Four> sums_ = std::vector<Four>(kRoom + 1, Four::Zero());
  std::size_t size_ = 0;
};

}  // namespace priorstream::learn::choice

#endif  // PRIORSTREAM_LEARN_CHOICE_LINKS_H_
