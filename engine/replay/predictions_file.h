#ifndef PRIORSTREAM_REPLAY_PREDICTIONS_FILE_H_
#define PRIORSTREAM_REPLAY_PREDICTIONS_FILE_H_

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "replay/output_file.h"
#include "replay/rows.h"
#include "replay/table_writer.h"

namespace priorstream::replay {

// task,y,mean,sd,log_density and a column such as q0.05 for each level, with a line for
// each row of the input. A number that does not exist is a gap.
class PredictionsFile {
 public:
  explicit PredictionsFile(OutputFile& file, std::vector<double> levels = {});

  const std::vector<double>& levels() const { return levels_; }
  // Before `Add`: predictions will have quantiles at `asked`, which include `levels`.
  void FindAmong(std::span<const double> asked);

  // Keeps the place of a row that was left out, after `rows_before` that were not.
  void Skip(std::uint64_t rows_before, std::string_view task);
  absl::Status Add(const PredictedRun& run);
  absl::Status Finish();

 private:
  absl::Status AddSkippedRows();

  OutputFile& file_;
  TableWriter table_;
  const std::vector<double> levels_;
  // Where each level is among a row's `width_` quantiles.
  std::vector<int> positions_;
  int width_ = 0;
  std::uint64_t rows_ = 0;
  std::deque<std::pair<std::uint64_t, std::string>> skipped_;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_PREDICTIONS_FILE_H_
