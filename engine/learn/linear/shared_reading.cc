#include "learn/linear/shared_reading.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "gibbs/random.h"

namespace priorstream::learn::linear {
namespace {

void ListEffects(const wide::Effects& effects, std::span<const double> values,
                 std::span<const double> attributes, std::optional<std::uint64_t> item,
                 std::vector<wide::Effect>& out, wide::Effects::Among among) {
  thread_local wide::Cells cells;
  cells.Gather(effects.columns(), values, attributes, item);
  effects.List(cells, out, among);
}

}  // namespace

std::optional<std::uint64_t> ItemHash(const RowColumns& rows, int i) {
  return rows.items.empty() ? std::nullopt : std::optional(SharedTable::Key(*rows.items[i]).hash);
}

gibbs::Moments FindEffects(const wide::Effects& effects, std::span<const double> values,
                           const Task& task, std::optional<std::uint64_t> item,
                           std::vector<wide::Effect>& out, wide::Effects::Among among) {
  ListEffects(effects, values, task.attributes, item, out, among);
  effects.Guess(out);
  return effects.Read(out);
}

void EffectsAhead::Begin(const wide::Effects& effects, int row, std::span<const double> values,
                         std::optional<std::uint64_t> item) {
  Search& search = At(row);
  search.values = values;
  search.item = item;
  search.listing = effects.listing();
  ListEffects(effects, values, {}, item, search.effects, wide::Effects::Among::kAll);
}

gibbs::Moments EffectsAhead::End(const wide::Effects& effects, int row, const Task& task) {
  Search& search = At(row);
  if (search.listing == effects.listing() && !wide::HasValues(task.attributes)) {
    return effects.Read(search.effects);
  }
  return FindEffects(effects, search.values, task, search.item, search.effects);
}

SharedSpread::SharedSpread(const Learned& learned, const Task& task, const RowColumns& rows,
                           int count)
    : own(count), hashes(count) {
  std::vector<wide::Effect> in_all;
  std::vector<wide::Effect> effects;
  RowStore store;
  for (int i = 0; learned.effects != nullptr && i < count; ++i) {
    store.Clear();
    learned.snapshot.features.Resolve(rows, i, i + 1, store);
    own[i] = FindEffects(*learned.effects, store.Slice(0, 1).SharedOf(0), task, ItemHash(rows, i),
                         effects)
                 .variance;
    for (const wide::Effect& effect : effects) hashes[i] += effect.key;
    std::ranges::sort(effects, {}, &wide::Effect::key);
    if (i == 0) in_all = effects;
    std::erase_if(in_all, [&](const wide::Effect& effect) {
      return !std::ranges::binary_search(effects, effect.key, {}, &wide::Effect::key);
    });
  }
  for (const wide::Effect& effect : in_all) common += effect.variance();
  for (double& variance : own) variance = std::max(variance - common, 0.0);
}

std::string GroupName(const Learned& learned, int group) {
  const SharedColumns& columns = learned.snapshot.features.shared();
  const wide::Group& of = learned.effects->groups()[group];
  if (!of.IsPair()) return columns.Name(of.first);
  return absl::StrCat(columns.Name(of.first), "*",
                      of.second == wide::Group::kItem ? "item" : columns.Name(of.second));
}

void DescribeGroups(const Learned& learned,
                    google::protobuf::RepeatedPtrField<v1::SharedGroup>& out) {
  const SharedColumns& columns = learned.snapshot.features.shared();
  const wide::Effects& effects = *learned.effects;
  for (int g = 0; const wide::Group& group : effects.groups()) {
    v1::SharedGroup& described = *out.Add();
    described.add_columns(columns.Name(group.first));
    if (group.second >= 0) described.add_columns(columns.Name(group.second));
    described.set_with_item(group.second == wide::Group::kItem);
    described.set_variance((group.of_effects.value + group.of_means.value) *
                           learned.snapshot.reference().user_noise());
    described.set_gain(group.gain /
                       static_cast<double>(std::max<std::uint64_t>(effects.rows(), 1)));
    described.set_values(effects.ValuesOf(g++));
    described.set_dormant(group.IsDormant());
  }
  std::stable_sort(out.pointer_begin(), out.pointer_end(), [](const auto* a, const auto* b) {
    return std::pair(!a->dormant(), a->gain()) > std::pair(!b->dormant(), b->gain());
  });
}

void ListUnknown(const Learned& learned, std::initializer_list<const v1::Rows*> rows,
                 const v1::NamedFeatures& attributes,
                 google::protobuf::RepeatedPtrField<std::string>& out) {
  learned.snapshot.features.ListUnknown(
      rows, attributes,
      [&](int column, std::uint64_t value) { return learned.effects->Has(column, value); }, out);
}

}  // namespace priorstream::learn::linear
