#include "replay/predictions_file.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "api/status_macros.h"

namespace priorstream::replay {

PredictionsFile::PredictionsFile(OutputFile& file, std::vector<double> levels)
    : file_(file), table_(file, ','), levels_(std::move(levels)) {
  using Type = TableWriter::Type;
  table_.Column("task", Type::kText);
  for (const char* name : {"y", "mean", "sd", "log_density"}) table_.Column(name, Type::kNumber);
  std::array<char, 400> name{};  // Any level fits, without an exponent.
  for (const double level : levels_) {
    const auto end = std::to_chars(name.begin(), name.end(), level, std::chars_format::fixed);
    table_.Column("q" + std::string(name.begin(), end.ptr), Type::kNumber);
  }
}

void PredictionsFile::FindAmong(std::span<const double> asked) {
  width_ = static_cast<int>(asked.size());
  for (const double level : levels_) {
    positions_.push_back(static_cast<int>(std::ranges::find(asked, level) - asked.begin()));
  }
}

void PredictionsFile::Skip(std::uint64_t rows_before, std::string_view task) {
  skipped_.emplace_back(rows_before, task);
}

absl::Status PredictionsFile::Add(const PredictedRun& run) {
  const v1::Predictions& predictions = run.predictions;
  const auto add = [&](const google::protobuf::RepeatedField<double>& numbers, int at) {
    at < numbers.size() ? table_.Number(numbers[at]) : table_.Gap();
  };
  for (int i = run.begin; i < run.end; ++i, ++rows_) {
    RETURN_IF_ERROR(AddSkippedRows());
    table_.Text(run.task);
    for (const auto* column :
         {&run.rows.labels(), &predictions.mean(), &predictions.sd(), &predictions.log_density()}) {
      add(*column, i);
    }
    for (const int position : positions_) add(predictions.quantiles(), i * width_ + position);
    RETURN_IF_ERROR(table_.EndRow());
  }
  return absl::OkStatus();
}

absl::Status PredictionsFile::Finish() {
  RETURN_IF_ERROR(AddSkippedRows());
  RETURN_IF_ERROR(table_.Finish());
  return file_.Commit();
}

absl::Status PredictionsFile::AddSkippedRows() {
  for (; !skipped_.empty() && skipped_.front().first <= rows_; skipped_.pop_front()) {
    table_.Text(skipped_.front().second);
    for (std::size_t i = 0; i < 4 + levels_.size(); ++i) table_.Gap();
    RETURN_IF_ERROR(table_.EndRow());
  }
  return absl::OkStatus();
}

}  // namespace priorstream::replay
