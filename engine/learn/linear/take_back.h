#ifndef PRIORSTREAM_LEARN_LINEAR_TAKE_BACK_H_
#define PRIORSTREAM_LEARN_LINEAR_TAKE_BACK_H_

#include <cstdint>
#include <string_view>

#include "learn/learner.h"
#include "learn/linear/trainer.h"

// What reads a task's whole trail. They are as in `Learner`.
namespace priorstream::learn::linear {

// The request has been checked.
absl::Status RetractRows(Trainer& trainer, const v1::RetractRequest& request, TaskRecord& record,
                         Host& host);
absl::StatusOr<std::uint64_t> WithdrawRows(Trainer& trainer, std::string_view id,
                                           const TaskRecord& record, Host& host);

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_TAKE_BACK_H_
