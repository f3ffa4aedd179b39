#ifndef PRIORSTREAM_LEARN_CHOICE_TAKE_BACK_H_
#define PRIORSTREAM_LEARN_CHOICE_TAKE_BACK_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "learn/choice/learned.h"
#include "learn/learner.h"

// Takes rows of a task's trail out of the counts, trends and pair counts. An embedding shrinks by
// the share of its item's count that goes. On an error nothing has changed.
namespace priorstream::learn::choice {

// The request has passed its checks.
absl::Status RetractChoices(Learned& learned, const v1::RetractRequest& request, TaskRecord& record,
                            Host& host);
// All of them. Returns the number of the task's older rows. Those leave only the items' numbers of
// rows, so that an item that no other task has had is gone.
absl::StatusOr<std::uint64_t> WithdrawChoices(Learned& learned, std::string_view task,
                                              const TaskRecord& record, Host& host);

// What one item has lost in those, in another member of a group.
bool FitsRevision(const Learned& learned, const exchange::Note& note);
void HearRevision(Learned& learned, const exchange::Note& note);

}  // namespace priorstream::learn::choice

#endif  // PRIORSTREAM_LEARN_CHOICE_TAKE_BACK_H_
