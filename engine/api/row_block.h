#ifndef PRIORSTREAM_API_ROW_BLOCK_H_
#define PRIORSTREAM_API_ROW_BLOCK_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "priorstream/v1/service.pb.h"

namespace priorstream {

template <class T>
std::span<const T> SpanOf(const google::protobuf::RepeatedField<T>& field) {
  return {field.data(), static_cast<std::size_t>(field.size())};
}

// The columns of `v1::Rows`, borrowed from a message or from a table's reader.
struct RowColumns {
  RowColumns() = default;
  RowColumns(const v1::Rows& rows)  // NOLINT(google-explicit-constructor)
      : count(rows.count()),
        features(SpanOf(rows.features())),
        labels(SpanOf(rows.labels())),
        weights(SpanOf(rows.weights())),
        offsets(SpanOf(rows.offsets())),
        losses(SpanOf(rows.losses())),
        times(SpanOf(rows.times())),
        items(rows.items().data(), rows.items().size()),
        named(rows.named().data(), rows.named().size()),
        shared(rows.shared().data(), rows.shared().size()) {}

  double weight(int row) const { return weights.empty() ? 1 : weights[row]; }
  double offset(int row) const { return offsets.empty() ? 0 : offsets[row]; }

  std::uint32_t count = 0;
  std::span<const double> features;
  std::span<const double> labels;
  std::span<const double> weights;
  std::span<const double> offsets;
  std::span<const double> losses;
  std::span<const std::int64_t> times;
  std::span<const std::string* const> items;
  std::span<const v1::NamedFeatures* const> named;
  std::span<const std::string* const> shared;
};

// Room for the columns of `v1::Predictions`, with an entry for each row.
struct PredictionColumns {
  double* mean = nullptr;
  double* sd = nullptr;
  // These two are null for rows without labels.
  double* log_density = nullptr;
  double* loss = nullptr;
  // Row-major, with an entry for each level.
  double* quantiles = nullptr;
};

// Labelled rows of many tasks, and room for their predictions: a run of `Observe`
// requests that never were messages. It borrows all its memory.
struct RowBlock {
  // What one `Observe` would hold: rows [begin, end), of one task.
  struct Run {
    // A valid id.
    std::string_view task;
    int begin = 0;
    int end = 0;
    // Out, as in the reply.
    std::uint64_t history = 0;
    absl::Status status;
  };

  // Its names are UTF-8.
  RowColumns rows;
  std::span<Run> runs;
  std::span<const double> levels;
  PredictionColumns predictions;
};

// A service in this process, which can learn from a block as it is.
class BlockService {
 public:
  virtual ~BlockService() = default;

  // Gives the results of the same `Observe` requests, bit for bit. False, with nothing
  // changed, if they have to be sent as such: to be journaled, or refused by name.
  virtual bool ObserveBlock(const std::string& model, RowBlock& block) = 0;
};

}  // namespace priorstream

#endif  // PRIORSTREAM_API_ROW_BLOCK_H_
