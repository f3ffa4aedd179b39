#include "learn/wide/budget.h"

namespace priorstream::learn::wide {

std::uint32_t Budget::Place(const EffectTable& table, std::span<const Group> groups, double spent) {
  // For the last piece of the table, and the index's unevenness while it is small.
  constexpr std::uint64_t kSlackBytes = 40 << 10;
  const std::uint64_t size = table.size();
  const bool full = (size + 1) * EffectTable::kEntryBytes + kSlackBytes > bytes;
  // With fewer, the hand would have far to go for each.
  const bool has_spare = 16 * (table.CountOfRarity(0) + dormant) > size;
  if (!full && !has_spare) return table.size();
  int rarest = 0;
  for (std::uint64_t count = table.CountOfRarity(0); !has_spare && 8 * count < size;) {
    count += table.CountOfRarity(++rarest);
  }
  for (;;) {
    const std::uint32_t number = hand;
    hand = number + 1 == size ? 0 : number + 1;
    const EffectTable::Entry& entry = table.At(number);
    if (entry.IsFree()) return number;
    const bool is_dormant = groups[entry.group()].IsDormant();
    if (is_dormant) {
      --dormant;
    } else if (entry.sum.precision >= spent) {
      if (entry.rarity() > rarest) continue;
      ++evicted;
    }
    // Its key is soon to leave the index.
    constexpr std::uint32_t kAhead = 8;
    if (number + kAhead < size) table.PrefetchIndex(table.At(number + kAhead).key);
    return number;
  }
}

}  // namespace priorstream::learn::wide
