#include "learn/factors/item_priors.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "learn/factors/state.pb.h"
#include "priorstream/limits.h"

namespace priorstream::learn::factors {

std::array<double, 2> ItemPriors::Feature::Columns(double value) const {
  constexpr double kFurthest = 4;
  const double sd = std::sqrt(scatter / items);
  return {1,
          sd > 1e-7 * std::abs(mean) ? std::clamp((value - mean) / sd, -kFurthest, kFurthest) : 0};
}

absl::Status ItemPriors::CheckRoom(const v1::UpdateItemsRequest& request) const {
  absl::flat_hash_set<std::string> added;
  for (const v1::UpdateItemsRequest::Update& update : request.items()) {
    for (const auto& [name, value] : ListFeatures(update.features())) {
      if (!Has(name)) added.insert(name);
      if (features_.size() + added.size() <= limits::kItemFeatures) continue;
      return absl::ResourceExhaustedError(absl::StrCat(
          "feature ", Quote(name), " would pass the limit of ", limits::kItemFeatures,
          " features and categories of items; leave out those that differ for each, as titles do"));
    }
  }
  return absl::OkStatus();
}

// Welford's update, forwards and backwards.
bool ItemPriors::Recount(const FeatureList& before, const FeatureList& after) {
  bool exact = true;
  const auto count = [&](const std::string& name, double value, double sign) {
    Feature& feature = features_[name];
    feature.items += sign;
    if (feature.items == 0) return void(features_.erase(name));
    const double gap = value - feature.mean;
    feature.mean += sign * gap / feature.items;
    const double scatter = feature.scatter;
    feature.scatter = std::max(scatter + sign * gap * (value - feature.mean), 0.0);
    exact = exact && scatter <= 1e8 * (feature.scatter + feature.mean * feature.mean);
  };
  for (const auto& [name, value] : after) count(name, value, 1);
  for (const auto& [name, value] : before) count(name, value, -1);
  return exact;
}

void ItemPriors::CountAnew(const SharedTable& items) {
  for (auto& [name, feature] : features_) feature.items = feature.mean = feature.scatter = 0;
  for (std::size_t item = 0; item < items.size(); ++item) {
    Recount({}, ListFeatures(FeaturesOf(items.At(item))));
  }
}

void ItemPriors::Visit(const Terms& terms, SharedTable& items, SharedTable::Entry& item) {
  const std::size_t width = terms.factors == nullptr ? kFirstTaste : terms.factors->coordinates();
  std::vector<std::pair<Feature*, std::array<double, 2>>> columns;
  std::vector<double> prior(width);
  for (const auto& [name, value] : ListFeatures(FeaturesOf(item))) {
    Feature& feature = features_[name];
    feature.weights.resize(2 * width);
    const std::array<double, 2> x = columns.emplace_back(&feature, feature.Columns(value)).second;
    for (std::size_t a = 0; a < width; ++a) {
      prior[a] += x[0] * feature.weights[2 * a] + x[1] * feature.weights[2 * a + 1];
    }
  }
  items.Edit(item, [&](SharedTable::Entry& entry) {
    if (terms.factors != nullptr) {
      terms.factors->Widen(entry.state, /*sums=*/false);
    } else {
      entry.state.resize(Embedding::SizeOf(width, /*sums=*/false));
      entry.state[0] = static_cast<float>(width);
    }
    std::ranges::transform(prior, Embedding(entry.state).prior(),
                           [](double mean) { return static_cast<float>(mean); });
    if (terms.factors != nullptr) terms.factors->Resolve(entry.state);
  });

  // The slope of the item's evidence in its prior mean goes with how far its posterior is off.
  const ConstEmbedding embedding(item.state);
  const SharedTable::Message& sum = item.committed;
  const double left = 1 / (1 + sum.precision * terms.effect_variance);
  std::vector<double> off(width);
  off[kTaskCoordinate] =
      left * terms.effect_variance * (sum.pull - sum.precision * prior[kTaskCoordinate]);
  for (std::size_t a = kFirstTaste; a < width && embedding.has_sums(); ++a) {
    off[a] = embedding.mean()[a] - embedding.prior()[a];
  }
  // With this ridge, the features together are expected to explain as much as they leave.
  const double ridge = std::max(static_cast<double>(columns.size()), 2.0);
  for (const auto& [feature, x] : columns) {
    for (std::size_t c = 0; c < x.size(); ++c) {
      double& information = feature->information[c];
      information += x[c] * x[c] * (1 - left) - information / feature->items;
      const double rate = 1 / (2 * (information + ridge * std::max(x[c] * x[c], 1.0)));
      for (std::size_t a = 0; a < width; ++a) {
        double& weight = feature->weights[2 * a + c];
        weight += rate * (x[c] * off[a] - ridge * weight / feature->items);
      }
    }
  }
}

void ItemPriors::VisitNext(const Terms& terms, SharedTable& items) {
  constexpr int kFurthest = 256;
  for (int passed = 0; passed < kFurthest; ++passed) {
    SharedTable::Entry& item = items.At(next_item_ %= items.size());
    ++next_item_;
    if (!item.features.empty()) return Visit(terms, items, item);
  }
}

double ItemPriors::Likeness(const FeatureList& a, const FeatureList& b) const {
  // A feature that varies counts by its value alone, or all items that have it would be alike.
  const auto column = [&](const FeatureList::value_type& entry) {
    const Feature& feature = features_.at(entry.first);
    return feature.Columns(entry.second)[feature.scatter > 0 ? 1 : 0];
  };
  const auto dot = [&](const FeatureList& x, const FeatureList& y) {
    double sum = 0;
    for (const auto& entry : x) {
      const auto other =
          std::ranges::lower_bound(y, entry.first, {}, &FeatureList::value_type::first);
      if (other != y.end() && other->first == entry.first) sum += column(entry) * column(*other);
    }
    return sum;
  };
  const double both = dot(a, b);
  return both == 0 ? 0 : both / std::sqrt(dot(a, a) * dot(b, b));
}

std::size_t ItemPriors::MemoryBytes() const {
  if (empty()) return 0;
  const std::size_t weights = features_.begin()->second.weights.capacity() * sizeof(double);
  return features_.size() * (sizeof(Feature) + 96 + weights);
}

void ItemPriors::Save(state::ItemPriors& stored) const {
  stored.set_next_item(next_item_);
  for (const auto& [name, feature] : features_) {
    state::ItemPriors::Feature& out = *stored.add_features();
    out.set_name(name);
    out.set_items(feature.items);
    out.set_mean(feature.mean);
    out.set_scatter(feature.scatter);
    out.mutable_information()->Assign(feature.information.begin(), feature.information.end());
    out.mutable_weights()->Assign(feature.weights.begin(), feature.weights.end());
  }
}

bool ItemPriors::Load(const state::ItemPriors& stored) {
  next_item_ = stored.next_item();
  for (const state::ItemPriors::Feature& in : stored.features()) {
    if (in.information_size() != 2) return false;
    features_[in.name()] = {in.items(),
                            in.mean(),
                            in.scatter(),
                            {in.information(0), in.information(1)},
                            {in.weights().begin(), in.weights().end()}};
  }
  return true;
}

}  // namespace priorstream::learn::factors
