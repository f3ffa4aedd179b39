#include "server/reply_size.h"

#include <algorithm>

#include "priorstream/limits.h"

namespace priorstream::server {
namespace {

constexpr std::size_t kMatrixBytes = sizeof(double) * limits::kFeatures * limits::kFeatures;

// 0 if only the model's width can tell.
std::size_t StatedRows(const v1::Rows& rows) {
  return std::max<std::size_t>(
      rows.count(), std::max({rows.labels_size(), rows.named_size(), rows.items_size(),
                              rows.weights_size(), rows.offsets_size(), rows.times_size()}));
}

std::size_t MostRows(const v1::Rows& rows) {
  const std::size_t count = StatedRows(rows);
  return count > 0 ? count : rows.features_size() + rows.losses_size() + rows.shared_size();
}

std::size_t PredictionBytes(const v1::Rows& rows, int quantiles) {
  const std::size_t each = 4 + static_cast<std::size_t>(quantiles);
  // It will be refused, and need not wait for that.
  if (StatedRows(rows) * each > limits::kReplyValues) return 0;
  return std::min(MostRows(rows) * each, limits::kReplyValues) * sizeof(double);
}

// An id or a name in a list, with a few numbers beside it.
constexpr std::size_t kEntryBytes = limits::kNameBytes + 128;

std::size_t PartsBytes(std::size_t scores) {
  return std::min(scores * limits::kFeatures * kEntryBytes, limits::kPartsBytes);
}

// A request's `k` or `limit`. 0 if it will be refused.
std::size_t Listed(std::size_t asked, std::size_t usual = 10) {
  return asked == 0 ? usual : asked <= limits::kListedItems ? asked : 0;
}

std::size_t RecommendBytes(const v1::RecommendRequest& request) {
  const std::size_t count = Listed(request.k());
  const std::size_t unknown = std::min(request.allow().items_size(), 32);
  return (count + unknown) * kEntryBytes + (request.want_parts() ? PartsBytes(count) : 0);
}

// A page ends at an eighth of a frame, and its features take some eight times that in maps.
std::size_t PageBytes(const v1::ListItemsRequest& request) {
  std::size_t count =
      Listed(request.limit(), request.items().empty() ? 1000 : limits::kListedItems);
  if (!request.items().empty()) count = std::min<std::size_t>(count, request.items_size());
  return std::min(count * limits::kFeatures * kEntryBytes, limits::kFrameBytes);
}

}  // namespace

std::size_t ReplyBytes(const v1::Request& request) {
  const v1::ObserveRequest& observe = request.observe();
  const v1::PredictRequest& predict = request.predict();
  switch (request.verb_case()) {
    case v1::Request::kObserve:
      return PredictionBytes(observe.rows(), observe.quantiles_size()) +
             PredictionBytes(observe.queries(), observe.quantiles_size()) +
             (observe.want_posterior() ? kMatrixBytes : 0);
    case v1::Request::kPredict:
      return PredictionBytes(predict.rows(), predict.quantiles_size()) +
             (predict.want_posterior() ? kMatrixBytes : 0) +
             (predict.want_parts() ? PartsBytes(MostRows(predict.rows())) : 0);
    case v1::Request::kRank:
      return PredictionBytes(request.rank().candidates(), 0);
    case v1::Request::kRecommend:
      return RecommendBytes(request.recommend());
    case v1::Request::kSimilarItems:
      return Listed(request.similar_items().k()) * kEntryBytes;
    case v1::Request::kListItems:
      return PageBytes(request.list_items());
    case v1::Request::kUpdateItems:
    case v1::Request::kForgetTask:
    case v1::Request::kRetract:
      return 0;
    case v1::Request::kGetPrior:
      return limits::kComponents * kMatrixBytes;
    default:
      return 2 * kMatrixBytes;
  }
}

std::size_t RoomForReply(const v1::Request& request, std::size_t number_bytes) {
  std::size_t bytes = 0;
  if (request.has_observe() || request.has_predict() || request.has_rank() ||
      request.has_recommend() || request.has_similar_items() || request.has_list_items()) {
    bytes = ReplyBytes(request);
  } else if (request.has_get_task() || request.has_get_prior() || request.has_list_models()) {
    // Their size is the model's, which is seldom near its limits.
    bytes = 2 * kMatrixBytes;
  }
  return bytes + bytes / sizeof(double) * number_bytes;
}

bool IsLikelyLittle(const v1::Request& request) {
  constexpr std::size_t kFewRows = 1000;
  return StatedRows(request.observe().rows()) + StatedRows(request.observe().queries()) +
             StatedRows(request.predict().rows()) + StatedRows(request.rank().candidates()) +
             StatedRows(request.retract().rows()) + request.recommend().k() +
             request.similar_items().k() <=
         kFewRows;
}

}  // namespace priorstream::server
