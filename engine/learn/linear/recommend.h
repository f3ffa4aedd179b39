#ifndef PRIORSTREAM_LEARN_LINEAR_RECOMMEND_H_
#define PRIORSTREAM_LEARN_LINEAR_RECOMMEND_H_

#include "learn/factors/item_priors.h"
#include "learn/linear/item_index.h"
#include "learn/linear/reading.h"

// The answers that are about the whole catalogue. The model has items.
namespace priorstream::learn::linear {

// Shortlists items by the index, and ranks those as `Rank` would. The request has been checked, and
// `task` has its context.
absl::Status RecommendItems(const Learned& learned, const factors::ItemPriors& priors, Task task,
                            const v1::RecommendRequest& request, const Pages& pages,
                            ItemIndex& index, v1::RecommendReply& reply);

absl::Status DescribeItems(const Learned& learned, const v1::ListItemsRequest& request,
                           v1::ListItemsReply& reply);

absl::Status FindLikeItems(const Learned& learned, const factors::ItemPriors& priors,
                           const v1::SimilarItemsRequest& request, v1::SimilarItemsReply& reply);

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_RECOMMEND_H_
