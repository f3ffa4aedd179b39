#ifndef PRIORSTREAM_REPLAY_TABLE_DATE_ORDER_H_
#define PRIORSTREAM_REPLAY_TABLE_DATE_ORDER_H_

#include <cstddef>
#include <optional>

#include "replay/table/options.h"
#include "replay/table/records.h"

namespace priorstream::replay {

// Reads on to the first date in `column` that shows whether the day or the month is
// first. Unknown if the dates could all be either, and nothing if none is of that
// form in the first `patience` rows. A fault ends the search, and is left for the reader of the
// table to meet.
std::optional<DateOrder> FindDateOrder(Records& records, std::size_t column,
                                       std::size_t patience = -1);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_DATE_ORDER_H_
