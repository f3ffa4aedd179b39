#ifndef PRIORSTREAM_LEARN_CATALOGUE_H_
#define PRIORSTREAM_LEARN_CATALOGUE_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "learn/learner.h"
#include "learn/shared_table.h"
#include "priorstream/v1/service.pb.h"

// The verbs of the catalogue, as far as they are the same for every learner with items.
namespace priorstream::learn {

// The k highest scores of those offered. Of two equal ones, the older item's is the higher.
class Best {
 public:
  struct Scored {
    double score;
    std::uint32_t item;
  };

  // A request's `k`, of which 0 means ten.
  static std::size_t Wanted(std::uint32_t k) { return k == 0 ? 10 : k; }

  explicit Best(std::size_t k) : k_(k) {}

  // No lower score will be kept.
  double bar() const { return bar_; }
  void Offer(double score, std::uint32_t item);
  // Best first.
  std::vector<Scored> Take() &&;

 private:
  std::size_t k_;
  std::vector<Scored> heap_;
  double bar_ = -HUGE_VAL;
};

// The items that a `Recommend` may choose from.
class Eligible {
 public:
  // `had` has the numbers of the items in the task's rows, in any order. Those of the context
  // are added. Lists the unknown items in `reply`.
  Eligible(const SharedTable& table, const v1::RecommendRequest& request,
           std::vector<std::uint32_t> had, v1::RecommendReply& reply);

  // Slow beside a score: ask only of one that has passed the bar.
  bool Has(std::uint32_t item) const {
    return table_.At(item).IsOffered() && !std::ranges::binary_search(barred_, item) &&
           (!allowed_ || std::ranges::binary_search(*allowed_, item));
  }
  // If the request lists them: all of them, in order of number.
  const std::optional<std::vector<std::uint32_t>>& allowed() const { return allowed_; }
  // The same, listed or not.
  std::vector<std::uint32_t> All() const;
  // Of those. Unless they are listed, it looks at every item of the table.
  std::size_t Count() const;
  // For a uniform number in (0, 1): each of them with the same probability, or else none.
  std::optional<std::uint32_t> Sample(double uniform) const;
  const SharedTable& table() const { return table_; }

 private:
  const SharedTable& table_;
  std::vector<std::uint32_t> barred_;
  std::optional<std::vector<std::uint32_t>> allowed_;
};

v1::NamedFeatures FeaturesOf(const SharedTable::Entry& item);
// In order of name, and without numbers that are 0 unless `zeros`. The category "fr" of "country"
// is "country=fr".
using FeatureList = std::vector<std::pair<std::string, double>>;
FeatureList ListFeatures(const v1::NamedFeatures& features, bool zeros = false);

absl::Status CheckUpdates(const SharedTable& table, const v1::UpdateItemsRequest& request);
// Applies a checked request, and lets readers in as it goes. `refeatured` is called after an item's
// features have been replaced, with those that it had.
void ApplyUpdates(
    SharedTable& table, const v1::UpdateItemsRequest& request,
    absl::FunctionRef<void(SharedTable::Entry&, const FeatureList& before)> refeatured, Host& host,
    v1::UpdateItemsReply& reply);

// `describe` gives an item its effect and, if it is wanted, its embedding.
absl::Status ListCatalogue(
    const SharedTable& table, const v1::ListItemsRequest& request,
    absl::FunctionRef<void(const SharedTable::Entry&, v1::ListItemsReply::Item&)> describe,
    v1::ListItemsReply& reply);

// `search` is given the request's item, and a function to call with each other one that may be
// like it. That returns the bar, as in `Best`.
using OfferSimilar = absl::FunctionRef<double(double likeness, std::uint32_t item)>;
absl::Status FindSimilar(const SharedTable& table, const v1::SimilarItemsRequest& request,
                         absl::FunctionRef<void(const SharedTable::Entry&, OfferSimilar)> search,
                         v1::SimilarItemsReply& reply);

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_CATALOGUE_H_
