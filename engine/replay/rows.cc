#include "replay/rows.h"

#include <algorithm>
#include <cmath>

namespace priorstream::replay {
namespace {

// A column holds the same number of entries for every row.
template <typename Column>
void CopyColumn(const Column& from, int count, int begin, int end, Column& to) {
  const std::ptrdiff_t width = from.size() / count;
  to.Add(from.begin() + begin * width, from.begin() + end * width);
}

}  // namespace

int RowCount(const v1::Rows& rows, int experts) {
  return std::max({static_cast<int>(rows.count()), rows.labels_size(), rows.items_size(),
                   experts > 0 ? rows.losses_size() / experts : 0});
}

void CopyRows(const v1::Rows& rows, int count, int begin, int end, v1::Rows& part) {
  part.Clear();
  AppendRows(rows, count, begin, end, part);
}

void AppendRows(const v1::Rows& rows, int count, int begin, int end, v1::Rows& part) {
  if (rows.count() != 0) part.set_count(part.count() + end - begin);
  CopyColumn(rows.features(), count, begin, end, *part.mutable_features());
  CopyColumn(rows.labels(), count, begin, end, *part.mutable_labels());
  CopyColumn(rows.weights(), count, begin, end, *part.mutable_weights());
  CopyColumn(rows.offsets(), count, begin, end, *part.mutable_offsets());
  CopyColumn(rows.named(), count, begin, end, *part.mutable_named());
  CopyColumn(rows.shared(), count, begin, end, *part.mutable_shared());
  CopyColumn(rows.items(), count, begin, end, *part.mutable_items());
  CopyColumn(rows.times(), count, begin, end, *part.mutable_times());
  CopyColumn(rows.losses(), count, begin, end, *part.mutable_losses());
}

const v1::Rows& RowsOf(const v1::Request& request) {
  return request.has_predict() ? request.predict().rows() : request.observe().rows();
}

const std::string& TaskOf(const v1::Request& request) {
  if (request.has_retract()) return request.retract().task();
  if (request.has_recommend()) return request.recommend().task();
  return request.has_predict() ? request.predict().task() : request.observe().task();
}

const v1::Predictions& PredictionsOf(const v1::Reply& reply) {
  return reply.has_predict() ? reply.predict().predictions() : reply.observe().predictions();
}

std::string* MutableModel(v1::Request& request) {
  switch (request.verb_case()) {
    case v1::Request::kObserve:
      return request.mutable_observe()->mutable_model();
    case v1::Request::kCreateModel:
      return request.mutable_create_model()->mutable_model();
    case v1::Request::kUpdateModel:
      return request.mutable_update_model()->mutable_model();
    case v1::Request::kDeleteModel:
      return request.mutable_delete_model()->mutable_model();
    case v1::Request::kForgetTask:
      return request.mutable_forget_task()->mutable_model();
    case v1::Request::kRetract:
      return request.mutable_retract()->mutable_model();
    case v1::Request::kSetPrior:
      return request.mutable_set_prior()->mutable_model();
    case v1::Request::kRefit:
      return request.mutable_refit()->mutable_model();
    case v1::Request::kUpdateItems:
      return request.mutable_update_items()->mutable_model();
    default:
      return nullptr;
  }
}

const char* LabelRequirement(const v1::Loss& loss, double label) {
  if (label == 0 || label == 1) return nullptr;
  if (loss.has_logistic()) return "0 or 1, as a label must be under --loss logistic";
  if (loss.has_zero_one()) return "0 or 1, as a label must be under --loss zero-one";
  if (IsOfCounts(loss) && (label < 0 || label != std::floor(label))) {
    return loss.has_poisson() ? "a count, as a label must be under --loss poisson"
                              : "a count, as a label must be under --loss negative-binomial";
  }
  return nullptr;
}

}  // namespace priorstream::replay
