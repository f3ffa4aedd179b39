#ifndef PRIORSTREAM_PYTHON_LOAD_H_
#define PRIORSTREAM_PYTHON_LOAD_H_

#include <array>
#include <chrono>
#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "api/row_block.h"
#include "priorstream/engine.h"
#include "python/columns.h"

namespace priorstream::python {

// Learns columns a block of runs at a time, with the results of an `Observe` for each run.
// It touches no Python object.
class Load {
 public:
  // Room for all rows' `mean`, `sd`, `log_density`, `loss` and `quantiles`.
  static constexpr std::size_t kOutputs = 5;
  using Outputs = std::array<std::span<double>, kOutputs>;

  // `common` has the model and the levels. Everything is borrowed.
  Load(Engine& engine, const v1::ObserveRequest& common, const Columns& columns,
       const Outputs& outputs);

  // Ends after the last run, or after the block in which one was refused.
  bool done() const { return answered_ == columns_.runs() || !refusals_.empty(); }
  // Learns blocks until it is done, or `time` has passed.
  void Continue(std::chrono::nanoseconds time);

  // How many runs.
  std::size_t answered() const { return answered_; }
  const std::vector<std::pair<std::size_t, absl::Status>>& refusals() const { return refusals_; }
  // Which outputs the model's replies have.
  const std::array<bool, kOutputs>& filled() const { return filled_; }
  const std::set<std::string>& unknown_features() const { return unknown_; }

 private:
  void ChooseRuns();
  void Gather();
  void GatherNamed(std::size_t row, v1::NamedFeatures& named) const;
  bool SendBlock();
  void SendRequests();
  void WriteRequest(const RowBlock::Run& run, v1::Request& request) const;
  void ReadReply(const v1::ObserveReply& reply, const RowBlock::Run& run);
  // Where an output has the block's row.
  std::span<double> From(std::size_t output, int row) const;

  Engine& engine_;
  BlockService& blocks_;
  const v1::ObserveRequest& common_;
  const Columns& columns_;
  const Outputs outputs_;

  std::size_t answered_ = 0;
  std::vector<std::pair<std::size_t, absl::Status>> refusals_;
  std::array<bool, kOutputs> filled_{};
  std::set<std::string> unknown_;

  // It follows the clock, so that a slow model can be interrupted. No result depends on it.
  std::size_t most_rows_ = 512;
  bool as_requests_ = false;

  // The block, and the memory that it borrows.
  std::size_t first_row_ = 0;
  RowColumns rows_;
  std::vector<RowBlock::Run> runs_;
  std::vector<double> features_, labels_, weights_, offsets_, losses_;
  std::vector<std::int64_t> times_;
  std::vector<const std::string*> items_, shared_;
  google::protobuf::RepeatedPtrField<v1::NamedFeatures> named_;
  std::vector<v1::Request> requests_;
  std::vector<v1::Reply> replies_;
};

}  // namespace priorstream::python

#endif  // PRIORSTREAM_PYTHON_LOAD_H_
