#ifndef PRIORSTREAM_REPLAY_ROWS_H_
#define PRIORSTREAM_REPLAY_ROWS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "priorstream/v1/service.pb.h"

// Small operations on requests and their rows.
namespace priorstream::replay {

inline double WeightOfRow(const v1::Rows& rows, int row) {
  return row < rows.weights_size() ? rows.weights(row) : 1;
}

// Rows [begin, end) of one task, and their predictions, in the columns of a block or of a
// request and its reply. A request that had been applied already has no predictions.
struct PredictedRun {
  std::string_view task;
  // The rows that the task had learned before these, which add to it if `learned`.
  std::uint64_t history;
  bool learned;
  const v1::Rows& rows;
  const v1::Predictions& predictions;
  int begin;
  int end;

  double weight(int row) const { return WeightOfRow(rows, row); }
};

// `experts` is the number of losses in a row: 0 for other losses.
int RowCount(const v1::Rows& rows, int experts);

// Overwrites `part` with rows [begin, end) of the `count` that `rows` has.
void CopyRows(const v1::Rows& rows, int count, int begin, int end, v1::Rows& part);

// The same, after those that `part` has, which must be in the same columns.
void AppendRows(const v1::Rows& rows, int count, int begin, int end, v1::Rows& part);

// The rows of an `Observe` or a `Predict`, and the task of those, a `Retract` or a `Recommend`.
const v1::Rows& RowsOf(const v1::Request& request);
const std::string& TaskOf(const v1::Request& request);
const v1::Predictions& PredictionsOf(const v1::Reply& reply);

// The model field of a change, or null for any other request.
std::string* MutableModel(v1::Request& request);

// What a label must be under `loss`, or null if `label` is that.
const char* LabelRequirement(const v1::Loss& loss, double label);

inline bool IsSquared(const v1::Loss& loss) {
  return loss.has_squared() || loss.kind_case() == v1::Loss::KIND_NOT_SET;
}

inline bool HasLabels(const v1::Loss& loss) { return !loss.has_experts() && !loss.has_choice(); }

inline bool HasItems(const v1::ModelOptions& options) {
  return options.has_items() || options.loss().has_choice();
}

inline bool IsOfCounts(const v1::Loss& loss) {
  return loss.has_poisson() || loss.has_negative_binomial();
}

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_ROWS_H_
