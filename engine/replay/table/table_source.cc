#include "replay/table/table_source.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/reuse.h"
#include "api/status_macros.h"
#include "replay/block.h"
#include "replay/log_auditor.h"
#include "replay/rows.h"
#include "replay/table/auditor.h"
#include "replay/table/opened_table.h"
#include "replay/table/row_parser.h"
#include "replay/table/text_columns.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

class TableSource final : public FileSource, public BlockSource {
 public:
  TableSource(std::istream& in, TableOptions options, Listeners listeners)
      : table_(in, std::move(options)), listeners_(std::move(listeners)) {}

  absl::Status Open(const TableInput& input, const ModelChoice& choice) {
    model_ = choice.name;
    times_ = choice.times;
    RETURN_IF_ERROR(table_.Open(input, choice, listeners_));
    records_ = table_.records.get();
    json_lines_ = table_.form == OpenedTable::Form::kJsonLines;
    bound_names_ = names_.size();
    parser_ = std::make_unique<RowParser>(options_, columns_, model_options_, *records_,
                                          table_.numbers, table_.dates);
    auditor_ = std::make_unique<Auditor>(options_, columns_, model_options_, listeners_,
                                         table_.warnings, table_.shares);
    log_auditor_.Start(model_options_);
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Next(v1::Request& request, Origin& origin) override {
    if (!has_row_) Advance();
    if (!has_row_) return fault_.ok() ? absl::StatusOr<bool>(false) : fault_;
    v1::ObserveRequest& observe = ResetToObserve(request);
    observe.set_model(model_);
    origin = {row_.line, Origin::Use::kScored};
    origin.propensity = row_.propensity;
    origin.position = row_.position;
    ReadRun(0, *observe.mutable_task(), *observe.mutable_rows());
    return true;
  }

  absl::Status ReadBlock(std::size_t bytes, BlockBuffer& block) override {
    // With its run and its predictions.
    const std::size_t row_bytes = 192 + sizeof(double) * columns_.dense.size() +
                                  64 * columns_.shared.size() +
                                  256 * (columns_.sparse.size() + columns_.categorical.size());
    if (!has_row_) Advance();
    for (int count = block.row_count(); has_row_ && count * row_bytes < bytes;) {
      block.places.push_back(row_.line);
      std::string& task = *block.tasks.Add();
      RowBlock::Run& run = block.runs.emplace_back();
      run.begin = count;
      run.end = count = ReadRun(count, task, block.rows);
      run.task = task;
    }
    return has_row_ ? absl::OkStatus() : fault_;
  }

  absl::Status Resume(std::uint64_t count) override {
    keeps_bookmark_ = true;
    const auto on_skipped_row = std::exchange(listeners_.on_skipped_row, nullptr);
    while (read_.count < count && !ended_) Advance();
    listeners_.on_skipped_row = on_skipped_row;
    has_row_ = false;
    bookmark_ = read_;
    resumed_at_ = read_.count;
    return fault_;
  }

  void SplitRuns() override { most_run_rows_ = 1; }
  const std::string& model() const override { return model_; }
  const v1::ModelOptions& options() const override { return model_options_; }
  std::string Describe(std::uint64_t place) const override { return absl::StrCat("row ", place); }
  TableUse table_use() const override { return UseOf(table_.survey, columns_); }
  Bookmark bookmark() const override { return bookmark_; }
  std::uint64_t left_out() const override { return left_out_; }

 private:
  // Appends the row that waits, and those of its task that follow it, to the `begin` that
  // `rows` has, and names them in the empty `task`. Returns how many that has then.
  int ReadRun(int begin, std::string& task, v1::Rows& rows) {
    task.append(row_.task);
    int end = begin;
    do {
      Append(end++, rows);
      bookmark_ = read_;
      Advance();
    } while (has_row_ && end - begin < most_run_rows_ && HasTask(task));
    return end;
  }

  // Interleaved ids often have one length, and seldom one last letter too.
  bool HasTask(std::string_view task) const {
    return row_.task.back() == task.back() && row_.task == task;
  }

  bool IsFirstRow() const { return read_.count + skipped_.rows() + left_out_ == 0; }

  // Reads the next row that is not left out, or notes the end or a fault.
  void Advance() {
    has_row_ = false;
    while (!ended_ && !has_row_) {
      fault_ = ReadRow();
      if (!fault_.ok()) ended_ = true;
    }
  }

  absl::Status ReadRow() {
    if (!std::exchange(table_.has_record, false)) {
      ASSIGN_OR_RETURN(const bool more, records_->Next());
      if (!more) return Finish();
    }
    row_.line = records_->line();
    row_.ascii = records_->ascii();
    const std::vector<std::string_view>* cells = &records_->cells();
    for (; json_lines_ && bound_names_ < names_.size(); ++bound_names_) {
      BindLateKey(bound_names_, names_[bound_names_], !records_->list(bound_names_).empty(),
                  options_, columns_);
    }
    if (cells->size() != names_.size()) {
      if (absl::Status status = FitToColumns(*cells); !status.ok())
        return WithLikelyCause(status, *cells);
      cells = &fitted_;
    }
    // First, since the rest of such a row may be the reason to leave it out.
    if (!times_.keeps_all() && parser_->ParseTime(*cells, row_) && !times_.Keeps(row_.time)) {
      ++left_out_;
      if (options_.reports_left_out && listeners_.on_skipped_row) {
        listeners_.on_skipped_row(read_.count - resumed_at_, "");
      }
      return absl::OkStatus();
    }
    if (absl::Status status = parser_->Parse(*cells, row_); !status.ok()) {
      return RepeatsHeader(*cells) ? absl::OkStatus() : WithLikelyCause(status, *cells);
    }
    if (row_.skipped) {
      skipped_.Add([&] { return Describe(row_.line); });
      if (listeners_.on_skipped_row)
        listeners_.on_skipped_row(read_.count - resumed_at_, row_.task);
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(auditor_->Check(row_));
    if (columns_.label) log_auditor_.AddLabel(row_.line, row_.label);
    if (columns_.time) log_auditor_.AddTime(row_.line, row_.task, row_.time);
    ++read_.count;
    if (keeps_bookmark_) HashRow();
    has_row_ = true;
    return absl::OkStatus();
  }

  absl::Status FitToColumns(const std::vector<std::string_view>& cells) {
    // Excess in only some rows is more likely a delimiter inside a cell.
    if (IsFirstRow()) first_row_cells_ = cells.size();
    const bool expected = cells.size() < names_.size() || cells.size() == first_row_cells_;
    if (!expected || !FitsColumns(cells, names_)) {
      return absl::InvalidArgumentError(
          absl::StrCat("row ", row_.line, " has ", Counted(cells.size(), "cell"), " for ",
                       Counted(names_.size(), "column"), ": ", Show(table_.lines.line()), "; ",
                       cells.size() > names_.size()
                           ? "quote a cell that holds the delimiter, or pass another --delimiter"
                           : "complete the row or delete it"));
    }
    fitted_ = cells;
    fitted_.resize(names_.size(), "");
    return absl::OkStatus();
  }

  // A row that is not data fails at whichever of its cells is read first.
  absl::Status WithLikelyCause(const absl::Status& status,
                               const std::vector<std::string_view>& cells) const {
    std::string cause;
    const bool first = IsFirstRow();
    if (!first && IsNamedAsTotal(cells.front())) cause = "it looks like a row of totals: delete it";
    if (first && table_.form == OpenedTable::Form::kDelimited &&
        std::none_of(cells.begin(), cells.end(), LooksNumeric)) {
      cause = absl::StrCat(
          "it looks like a title, or a row of units or names: pass over it with --skip-rows ",
          row_.line, ", and name the columns with --columns");
    }
    if (cause.empty()) return status;
    return absl::InvalidArgumentError(absl::StrCat(status.message(), " (", cause, ")"));
  }

  // As where files were joined end to end.
  bool RepeatsHeader(const std::vector<std::string_view>& cells) const {
    const auto same = [](auto cell, auto& name) { return Fold(cell) == Fold(name); };
    return table_.has_header && std::equal(cells.begin(), cells.end(), names_.begin(), same);
  }

  // Of values, so that a file that is saved again in another way is the same log.
  void HashRow() {
    const std::array numbers = {row_.label, row_.weight, row_.offset,
                                static_cast<double>(row_.time)};
    read_.Add(row_.task);
    read_.Add(row_.item);
    std::uint64_t named = 0;  // A sum, because the maps have no order.
    const auto add = [&](std::string_view name, std::string_view value) {
      Bookmark entry;
      entry.Add(name);
      entry.Add(value);
      named += entry.hash;
    };
    for (const auto& entry : row_.named.categories()) add(entry.first, entry.second);
    for (std::size_t i = 0; i < row_.shared.size(); ++i) {
      if (!row_.shared[i].empty()) add(columns_.shared[i].name, row_.shared[i]);
    }
    for (const auto& entry : row_.named.lists()) {
      for (const std::string& value : entry.second.values()) add(entry.first, value);
    }
    for (const auto& entry : row_.named.numbers()) {
      add(entry.first, {reinterpret_cast<const char*>(&entry.second), sizeof(double)});
    }
    read_.hash += named;
    read_.Add({reinterpret_cast<const char*>(numbers.data()), sizeof(numbers)});
    read_.Add(
        {reinterpret_cast<const char*>(row_.dense.data()), row_.dense.size() * sizeof(double)});
  }

  absl::Status Finish() {
    ended_ = true;
    auditor_->Finish();
    log_auditor_.Warn(listeners_);
    if (skipped_.rows() > 0) {
      listeners_.Warn(absl::StrCat("left out ", Counted(skipped_.rows(), "row"),
                                   " with missing values (first: ", skipped_.first(), ")"));
    }
    if (IsFirstRow()) {
      listeners_.Warn(table_.has_header ? "the table has a header and no rows"
                                        : "there are no rows");
    }
    return json_lines_ ? CheckKeysCame(names_, options_) : absl::OkStatus();
  }

  // `position` is the number of rows that `rows` has.
  [[gnu::always_inline]] void Append(int position, v1::Rows& rows) {
    auto& numbers =
        model_options_.loss().has_experts() ? *rows.mutable_losses() : *rows.mutable_features();
    if (!row_.dense.empty()) numbers.Add(row_.dense.data(), row_.dense.data() + row_.dense.size());
    if (columns_.label) rows.add_labels(row_.label);
    if (columns_.weight) rows.add_weights(row_.weight);
    if (columns_.offset) rows.add_offsets(row_.offset);
    if (columns_.item) rows.add_items()->append(row_.item);
    if (columns_.time) rows.add_times(row_.time);
    for (const std::string_view value : row_.shared) rows.add_shared()->append(value);
    if (columns_.sparse.empty() && columns_.categorical.empty() && row_.list_values == 0 &&
        rows.named().empty())
      return;
    while (rows.named_size() <= position) rows.add_named();
    rows.mutable_named(position)->Swap(&row_.named);
  }

  OpenedTable table_;
  const TableOptions& options_ = table_.options;
  const std::vector<std::string>& names_ = table_.names;
  Columns& columns_ = table_.columns;
  const v1::ModelOptions& model_options_ = table_.model;
  Listeners listeners_;
  std::string model_;

  int most_run_rows_ = kRowsInRequest;
  bool json_lines_ = false;
  std::size_t bound_names_ = 0;
  Records* records_ = nullptr;
  std::unique_ptr<RowParser> parser_;
  std::unique_ptr<Auditor> auditor_;
  LogAuditor log_auditor_{*this};
  std::vector<std::string_view> fitted_;
  std::size_t first_row_cells_ = 0;

  // A row that is parsed and not sent.
  bool has_row_ = false;
  Row row_;
  bool ended_ = false;
  absl::Status fault_;
  RowTally skipped_;
  TimeSelection times_;
  std::uint64_t left_out_ = 0;

  bool keeps_bookmark_ = false;
  std::uint64_t resumed_at_ = 0;
  Bookmark read_;
  Bookmark bookmark_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<FileSource>> OpenTable(const TableInput& input, TableOptions options,
                                                      const ModelChoice& model,
                                                      Listeners listeners) {
  auto source =
      std::make_unique<TableSource>(input.stream, std::move(options), std::move(listeners));
  RETURN_IF_ERROR(source->Open(input, model));
  return source;
}

}  // namespace priorstream::replay
