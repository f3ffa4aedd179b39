#include "learn/choice/kinds.h"

#include <algorithm>
#include <span>
#include <string>

#include "gibbs/random.h"
#include "learn/choice/item_state.h"

namespace priorstream::learn::choice {
namespace {

std::uint64_t Membership(const std::string& feature, std::uint32_t item) {
  return gibbs::StableHash(feature) << 32 | item;
}

// Each feature adds the bits of its hash as signs. No number outweighs a category.
Sketch SketchOf(const FeatureList& features) {
  static_assert(kSketchSize == 64);
  Sketch sketch = Sketch::Zero();
  for (const auto& [name, value] : features) {
    const std::uint64_t signs = gibbs::StableHash(name);
    const auto size = static_cast<float>(std::clamp(value, -1.0, 1.0));
    for (int d = 0; d < kSketchSize; ++d) sketch[d] += (signs >> d & 1) != 0 ? size : -size;
  }
  return sketch.normalized();
}

}  // namespace

void Kinds::Refeature(SharedTable& table, SharedTable::Entry& item, const FeatureList& before) {
  const FeatureList features = ListFeatures(FeaturesOf(item));
  for (const auto& [name, value] : before) members_.erase(Membership(name, item.number));
  for (const auto& [name, value] : features) members_.insert(Membership(name, item.number));
  const Sketch sketch = SketchOf(features);
  table.Edit(item, [&](SharedTable::Entry& entry) {
    SetSketch(features.empty() ? nullptr : &sketch, entry.state);
  });
}

void Kinds::Load(const SharedTable& table) {
  for (std::uint32_t item = 0; item < table.size(); ++item) {
    if (table.At(item).features.empty()) continue;
    for (const auto& [name, value] : ListFeatures(FeaturesOf(table.At(item)))) {
      members_.insert(Membership(name, item));
    }
  }
}

void Kinds::ForEachAkin(const SharedTable::Entry& item, int count,
                        absl::FunctionRef<void(std::uint32_t)> visit) const {
  if (item.features.empty()) return;
  const FeatureList features = ListFeatures(FeaturesOf(item));
  for (const auto& feature : std::span(features).first(std::min(features.size(), kFeaturesTried))) {
    const std::uint64_t first = Membership(feature.first, 0);
    auto at = members_.lower_bound(first + kUnknownItem);
    for (int k = 0; k < count && at != members_.begin() && *--at >= first; ++k) {
      visit(static_cast<std::uint32_t>(*at));
    }
  }
}

}  // namespace priorstream::learn::choice
