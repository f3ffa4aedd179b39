#include "replay/table/date_order.h"

#include "replay/table/times.h"

namespace priorstream::replay {

std::optional<DateOrder> FindDateOrder(Records& records, std::size_t column, std::size_t patience) {
  std::optional<DateOrder> found;
  while (found.value_or(DateOrder::kUnknown) == DateOrder::kUnknown && (found || patience-- > 0) &&
         records.Next().value_or(false)) {
    if (column >= records.cells().size()) continue;
    if (const auto shown = ShownDateOrder(records.cells()[column])) found = shown;
  }
  return found;
}

}  // namespace priorstream::replay
