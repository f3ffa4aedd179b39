#ifndef PRIORSTREAM_LEARN_LINEAR_RANK_H_
#define PRIORSTREAM_LEARN_LINEAR_RANK_H_

#include "absl/status/status.h"
#include "learn/linear/reading.h"

namespace priorstream::learn::linear {

// Ranks checked rows for the task, by the request's policy. Ties go to the earlier one.
absl::Status RankCandidates(const Learned& learned, const Task& task,
                            const v1::RankRequest& request, const RowColumns& rows,
                            v1::RankReply& reply);

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_RANK_H_
