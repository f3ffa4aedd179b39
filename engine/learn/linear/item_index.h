#ifndef PRIORSTREAM_LEARN_LINEAR_ITEM_INDEX_H_
#define PRIORSTREAM_LEARN_LINEAR_ITEM_INDEX_H_

#include <atomic>
#include <cmath>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <vector>

#include "learn/catalogue.h"
#include "learn/factors/item_priors.h"
#include "learn/linear/reading.h"

namespace priorstream::learn::linear {

// What a search needs of every item, close together. It is a function of what has been learned,
// and is made by the first reader that needs it.
class ItemIndex {
 public:
  // How a task scores an item, but for what is the same for all. The variance v that the item adds,
  // relative to the noise, counts as `tilt` v + `reach` sqrt(v + `common_variance`).
  struct Query {
    double slope = 1;
    // Times an embedding.
    std::vector<float> tastes;
    // By column, with the values that an item's own features replace.
    std::vector<double> coefficients;
    std::vector<double> occasion;
    double tilt = 0;
    double reach = 0;
    double common_variance = 0;
    // With either of those. An embedding's mean adds `widest` times its square under the tastes'
    // `covariance`. Its mean variance, at most `novelty`, adds `exposure` times itself.
    std::vector<float> covariance;
    double widest = 0;
    double novelty = 0;
    double exposure = 0;
    // If set, what else an item adds. It has no bound, so every item is then scored.
    std::function<double(std::uint32_t item)> more;
  };

  // Readers may call this at once. The rest then holds until the next change.
  void Refresh(const Learned& learned, const factors::ItemPriors& priors);
  // Offers every item that could be among the best. Most fall short by a bound alone.
  void Search(const Query& query, const Eligible& eligible, Best& best) const;
  // The item's features that rows have had too, as (column, value) pairs. A given 0 is among them,
  // and so are its values in shared columns.
  std::span<const double> FeaturesOf(std::uint32_t item) const {
    return item < features_.size() ? features_[item] : std::span<const double>();
  }

  bool HasFeatures() const { return feature_numbers_ > 0; }

  std::size_t MemoryBytes() const { return bytes_; }

 private:
  static constexpr std::size_t kBlock = 16;

  struct Head {
    float effect = 0;
    // Relative to the noise.
    float variance = 0;
    float correction = 0;
    // Of the rest of its embedding.
    float norm = 0;
    float mean_variance = HUGE_VALF;
  };
  // Of a block of items: each number's extremes.
  struct Bounds {
    Head least;
    Head most;
  };

  void Set(const Learned& learned, const SharedTable::Entry& item);
  void SetFeatures(const Features& features, const SharedTable::Entry& item);
  void Bound(std::size_t block);

  std::mutex refreshing_;
  // What it was made under. The effects' variance is rounded, so that it is seldom made again.
  double effect_variance_ = -1;
  int width_ = 0;
  Index columns_ = gibbs::kFirstFeature;
  int shared_columns_ = 0;

  std::vector<Head> heads_;
  std::vector<Bounds> bounds_;
  std::vector<float> embeddings_;
  // By item. Empty unless some item has a feature that rows have had.
  std::vector<std::vector<double>> features_;
  std::size_t feature_numbers_ = 0;
  std::atomic<std::size_t> bytes_ = 0;
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_ITEM_INDEX_H_
