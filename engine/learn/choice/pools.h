#ifndef PRIORSTREAM_LEARN_CHOICE_POOLS_H_
#define PRIORSTREAM_LEARN_CHOICE_POOLS_H_

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "learn/choice/state.pb.h"

// Small sets of items that stand in for a scan of the catalogue.
namespace priorstream::learn::choice {

// Items in proportion to how often they were chosen of late, to draw from.
class Urn {
 public:
  static constexpr std::size_t kSize = 8192;

  std::span<const std::uint32_t> items() const { return items_; }
  std::uint32_t Copies(std::uint32_t item) const {
    const auto found = copies_.find(item);
    return found == copies_.end() ? 0 : found->second;
  }

  // At a place that `random` picks, so that the urn does not tell what came after what.
  void Add(std::uint32_t item, std::uint64_t random);
  // Takes out one copy for each of these, where there is one.
  void Remove(std::span<const std::uint32_t> items);
  void Load(std::span<const std::uint32_t> items);

 private:
  void Uncount(std::uint32_t item);

  std::vector<std::uint32_t> items_;
  absl::flat_hash_map<std::uint32_t, std::uint32_t> copies_;
};

// The items that score highest whatever the task, and some that did or may soon.
class Leaders {
 public:
  // -infinity for an item that is not on offer.
  using Scorer = absl::FunctionRef<double(std::uint32_t item)>;

  explicit Leaders(std::size_t size) : size_(size) {}

  std::size_t size() const { return size_; }
  void set_size(std::size_t size) { size_ = size; }
  std::span<const std::uint32_t> items() const { return items_; }

  void Offer(std::uint32_t item, double score, Scorer scorer);
  // Scores them again, and keeps the best.
  void Cut(Scorer scorer);

  void Save(state::ChoiceLearner::Leaders& stored) const;
  void Load(const state::ChoiceLearner::Leaders& stored);

 private:
  std::size_t size_;
  std::vector<std::uint32_t> items_;
  absl::flat_hash_set<std::uint32_t> members_;
  double bar_ = -HUGE_VAL;
};

}  // namespace priorstream::learn::choice

#endif  // PRIORSTREAM_LEARN_CHOICE_POOLS_H_
