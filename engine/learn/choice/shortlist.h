#ifndef PRIORSTREAM_LEARN_CHOICE_SHORTLIST_H_
#define PRIORSTREAM_LEARN_CHOICE_SHORTLIST_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "learn/choice/outlook.h"

namespace priorstream::learn::choice {

// The items that are worth scoring, to find a task's best `k` of those that it `may_have`. Others
// are among them too. In a catalogue of up to 4,096 it is all items, and so it is where few of the
// leaders may be had. Otherwise it is the leaders, the partners of the task's window and of the
// strongest of those, the newest items, and the newest with the features of its last rows. One that
// `explores` gets a sample of the rest too. It links the outlook for any item.
std::vector<std::uint32_t> Shortlist(Outlook& outlook, std::size_t k, bool explores,
                                     absl::FunctionRef<bool(std::uint32_t item)> may_have);

}  // namespace priorstream::learn::choice

#endif  // PRIORSTREAM_LEARN_CHOICE_SHORTLIST_H_
