#ifndef PRIORSTREAM_LEARN_FACTORS_ITEM_PRIORS_H_
#define PRIORSTREAM_LEARN_FACTORS_ITEM_PRIORS_H_

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "learn/catalogue.h"
#include "learn/factors/factors.h"
#include "learn/shared_table.h"

namespace priorstream::learn::factors {

namespace state {
class ItemPriors;
}

// A ridge regression of items' effects and embeddings on their features in the catalogue. Its
// value for an item is that item's prior mean, so a new one starts where like ones are.
//
// It is fitted by going round the items, one small step at each.
class ItemPriors {
 public:
  // What an item's posterior rests on, beside the item.
  struct Terms {
    // The effects' prior variance, relative to the noise; 0 without effects.
    double effect_variance;
    // Null without them.
    const Factors* factors;
  };

  bool empty() const { return features_.empty(); }
  bool Has(const std::string& feature) const { return features_.contains(feature); }
  absl::Status CheckRoom(const v1::UpdateItemsRequest& request) const;

  // An item's features have been replaced. False if a wild value has gone, and has left the others
  // no digits: then all are to be counted anew.
  bool Recount(const FeatureList& before, const FeatureList& after);
  void CountAnew(const SharedTable& items);
  // Gives the item its prior, and takes a step.
  void Visit(const Terms& terms, SharedTable& items, SharedTable::Entry& item);
  // The same for the next item that has features, unless that is far off.
  void VisitNext(const Terms& terms, SharedTable& items);

  // The cosine between two items' columns.
  double Likeness(const FeatureList& a, const FeatureList& b) const;

  std::size_t MemoryBytes() const;
  void Save(state::ItemPriors& stored) const;
  bool Load(const state::ItemPriors& stored);

 private:
  // It gives two columns: 1 for the items that have it, and their standardised values.
  struct Feature {
    // Of those items: their number, and their values' mean and sum of squares about that.
    double items = 0;
    double mean = 0;
    double scatter = 0;
    // For each column, the sum of its squares, by how well the items are known.
    std::array<double, 2> information = {};
    // For each coordinate of an embedding's prior, the two columns' coefficients.
    std::vector<double> weights;

    std::array<double, 2> Columns(double value) const;
  };

  std::map<std::string, Feature> features_;
  std::uint64_t next_item_ = 0;
};

}  // namespace priorstream::learn::factors

#endif  // PRIORSTREAM_LEARN_FACTORS_ITEM_PRIORS_H_
