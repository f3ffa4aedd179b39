#include "learn/choice/learned.h"

#include <algorithm>
#include <bit>

#include "api/row_block.h"
#include "learn/choice/outlook.h"

namespace priorstream::learn::choice {
namespace {

// Between what a new task and an old one would give the item, before their tastes.
double Standing(const Learned& learned, std::uint32_t item) {
  const SharedTable::Entry& entry = learned.table.At(item);
  if (!entry.IsOffered()) return -HUGE_VAL;
  return learned.weights.Score(
      ItemSignals(ItemView(entry.state), learned.influence.clock(), /*lateness=*/0.5));
}

}  // namespace

std::uint32_t Learned::NumberOf(const std::string& item) const {
  const SharedTable::Entry* entry = table.Find(SharedTable::Key(item));
  return entry != nullptr && entry->IsInCatalogue() ? entry->number : kUnknownItem;
}

void Learned::Promote(std::uint32_t item) {
  const auto standing = [&](std::uint32_t other) { return Standing(*this, other); };
  const double score = standing(item);
  reserve.set_size(std::clamp(std::bit_ceil(table.size() / 128), kReserve, kLargestReserve));
  front.Offer(item, score, standing);
  reserve.Offer(item, score, standing);
}

void Learned::Review() {
  Promote(influence.rows() % table.size());
  for (Leaders* leaders : {&front, &reserve}) {
    if (influence.rows() % (2 * leaders->size()) != 0) continue;
    leaders->Cut([&](std::uint32_t item) { return Standing(*this, item); });
  }
}

std::string Learned::Save() const {
  state::ChoiceLearner stored;
  *stored.mutable_influence() = influence.state();
  weights.Save(*stored.mutable_weights());
  stored.mutable_urn()->Assign(urn.items().begin(), urn.items().end());
  front.Save(*stored.mutable_front());
  reserve.Save(*stored.mutable_reserve());
  return stored.SerializeAsString();
}

absl::Status Learned::Load(std::string_view saved) {
  state::ChoiceLearner stored;
  const auto known = [&](const auto& items) {
    return items.size() <= static_cast<int>(std::max(Urn::kSize, 2 * kLargestReserve)) &&
           std::ranges::all_of(items, [&](std::uint32_t item) { return item < table.size(); });
  };
  if (!stored.ParseFromArray(saved.data(), static_cast<int>(saved.size())) ||
      !weights.Load(stored.weights()) || !known(stored.urn()) || !known(stored.front().items()) ||
      !known(stored.reserve().items())) {
    return absl::DataLossError("the model's stored state does not fit its options and items");
  }
  influence.Load(stored.influence());
  urn.Load(SpanOf(stored.urn()));
  front.Load(stored.front());
  reserve.Load(stored.reserve());
  kinds.Load(table);
  return absl::OkStatus();
}

}  // namespace priorstream::learn::choice
