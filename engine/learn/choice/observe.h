#ifndef PRIORSTREAM_LEARN_CHOICE_OBSERVE_H_
#define PRIORSTREAM_LEARN_CHOICE_OBSERVE_H_

#include <span>

#include "absl/status/status.h"
#include "learn/choice/learned.h"
#include "learn/learner.h"

// Rows predicted, and rows learned. Requests have passed their checks.
namespace priorstream::learn::choice {

// On an error nothing has changed.
absl::Status ObserveRows(Learned& learned, Observation& observation, Host& host);

// A row that another member of a group has learned.
bool FitsChoice(const Learned& learned, const exchange::Note& note);
void HearChoice(Learned& learned, const exchange::Note& note);

// `parts` may be null.
void PredictRows(const Learned& learned, const TaskRecord& task, const v1::Rows& rows,
                 std::span<const double> levels, v1::Predictions& predictions,
                 google::protobuf::RepeatedPtrField<v1::Parts>* parts);

// The task as it would be after these rows, in `room` if there are any. Items that are not in the
// catalogue say nothing, and are left out.
const TaskRecord& WithContext(const Learned& learned, const TaskRecord& task,
                              const v1::Rows& context, TaskRecord& room);

// Its taste.
void DescribeTask(const Learned& learned, const TaskRecord& task, v1::Posterior& posterior);

}  // namespace priorstream::learn::choice

#endif  // PRIORSTREAM_LEARN_CHOICE_OBSERVE_H_
