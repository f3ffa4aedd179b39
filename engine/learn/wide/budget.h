#ifndef PRIORSTREAM_LEARN_WIDE_BUDGET_H_
#define PRIORSTREAM_LEARN_WIDE_BUDGET_H_

#include <cstdint>
#include <span>

#include "learn/wide/effect_table.h"
#include "learn/wide/group.h"

namespace priorstream::learn::wide {

// Where a new value's entry goes. A hand goes round the table, and takes over entries that are
// spare: free, or of a dormant pair. The table grows only while few are. It also takes any that
// has faded to nothing and, once the table is full, those among the eighth with the fewest rows.
struct Budget {
  std::uint64_t bytes = 0;
  std::uint32_t hand = 0;
  // Entries that were taken over and were not spare.
  std::uint64_t evicted = 0;
  // Entries of dormant pairs.
  std::uint64_t dormant = 0;

  // For `EffectTable::Put`, which must follow. `spent` is as in `Age`.
  std::uint32_t Place(const EffectTable& table, std::span<const Group> groups, double spent);
};

}  // namespace priorstream::learn::wide

#endif  // PRIORSTREAM_LEARN_WIDE_BUDGET_H_
