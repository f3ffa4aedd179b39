#ifndef PRIORSTREAM_LEARN_CHOICE_LISTS_H_
#define PRIORSTREAM_LEARN_CHOICE_LISTS_H_

#include "absl/status/status.h"
#include "learn/choice/learned.h"
#include "learn/learner.h"

// The verbs that put items in order. `Rank` and `Recommend` have passed their checks.
namespace priorstream::learn::choice {

absl::Status RankChoices(const Learned& learned, const TaskRecord& task,
                         const v1::RankRequest& request, v1::RankReply& reply);
absl::Status RecommendChoices(const Learned& learned, const TaskRecord& task,
                              const v1::RecommendRequest& request, v1::RecommendReply& reply);
absl::Status ListSimilar(const Learned& learned, const v1::SimilarItemsRequest& request,
                         v1::SimilarItemsReply& reply);

}  // namespace priorstream::learn::choice

#endif  // PRIORSTREAM_LEARN_CHOICE_LISTS_H_
