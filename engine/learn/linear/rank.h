#ifndef PRIORSTREAM_LEARN_LINEAR_RANK_H_
#define PRIORSTREAM_LEARN_LINEAR_RANK_H_

#include <memory>

#include "absl/status/status.h"
#include "learn/linear/reading.h"
#include "learn/policy.h"

namespace priorstream::learn::linear {

// The scores of checked rows for the task. What the arguments refer to must outlive it.
std::unique_ptr<Scorer> ScoreCandidates(const Learned& learned, const Task& task,
                                        const Policy& policy, const RowColumns& rows);

// Ranks checked rows for the task, by the request's policy.
absl::Status RankCandidates(const Learned& learned, const Task& task,
                            const v1::RankRequest& request, const RowColumns& rows,
                            v1::RankReply& reply);

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_RANK_H_
