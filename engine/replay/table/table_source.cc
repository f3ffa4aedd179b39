#include "replay/table/table_source.h"

#include <algorithm>
#include <array>
#include <sstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/reuse.h"
#include "api/status_macros.h"
#include "priorstream/limits.h"
#include "replay/block.h"
#include "replay/log_auditor.h"
#include "replay/rows.h"
#include "replay/table/auditor.h"
#include "replay/table/date_order.h"
#include "replay/table/layout.h"
#include "replay/table/records.h"
#include "replay/table/row_parser.h"
#include "replay/table/survey.h"
#include "replay/table/text_columns.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

// Whether no cell has the decimal `mark`, and a column has separators that only another
// column shows to be between thousands.
bool BorrowsThousands(const Layout& layout, const std::vector<Columns::Column>& numeric,
                      char mark) {
  bool borrows = false;
  for (const Columns::Column& column : numeric) {
    bool separated = false;
    bool grouped = false;
    for (const std::vector<std::string>& row : layout.rows) {
      if (column.index >= row.size()) continue;
      const std::string& cell = row[column.index];
      if (cell.find(mark) != std::string::npos) return false;
      separated = separated || cell.find_first_of(".,") != std::string::npos;
      grouped = grouped || ShownStyle(cell).grouped;
    }
    borrows = borrows || (separated && !grouped);
  }
  return borrows;
}

// The first number to show a decimal mark settles that. But 1.100.200 may be a version,
// and is too little to take the delimiter's usual mark from other columns.
NumberStyle SampledNumberStyle(const Layout& layout, const Columns& columns) {
  std::vector<Columns::Column> numeric = columns.dense;
  for (const auto& column : {columns.label, columns.weight, columns.offset, columns.propensity}) {
    if (column) numeric.push_back(*column);
  }
  NumberStyle style;
  for (const std::vector<std::string>& row : layout.rows) {
    for (const Columns::Column& column : numeric) {
      if (column.index >= row.size()) continue;
      // Once the mark is known, only the other one can show more.
      const std::string& cell = row[column.index];
      if (style.mark != 0 && cell.find(style.mark == '.' ? ',' : '.') == std::string::npos)
        continue;
      const NumberStyle shown = ShownStyle(cell);
      if (style.mark == 0 || (shown.grouped && shown.mark == style.mark)) style = shown;
    }
  }
  const char usual = layout.delimiter == ";" ? ',' : '.';
  const bool unusual = style.grouped && style.mark != usual;
  return unusual && BorrowsThousands(layout, numeric, style.mark) ? NumberStyle{usual} : style;
}

absl::Status SkipLines(LineReader& lines, std::uint64_t count) {
  for (bool more = true; more && count > 0; --count) {
    ASSIGN_OR_RETURN(more, lines.Next());
  }
  return absl::OkStatus();
}

class TableSource final : public FileSource, public BlockSource {
 public:
  TableSource(std::istream& in, TableOptions options, Listeners listeners)
      : lines_(in), options_(std::move(options)), listeners_(std::move(listeners)) {}

  absl::Status Open(const TableInput& input, const ModelChoice& choice) {
    model_ = choice.name;
    times_ = choice.times;
    if (!times_.keeps_all() && options_.time.empty()) {
      return absl::InvalidArgumentError("--since, --until and --skip need --time COLUMN");
    }
    if (!options_.item.empty()) model_options_.mutable_items();
    RETURN_IF_ERROR(choice.adjust(model_options_));
    options_.choices = model_options_.loss().has_choice();
    if (options_.choices || model_options_.loss().has_experts()) options_.label.clear();
    if (options_.choices && options_.item.empty()) options_.item = "item";
    if (options_.label.empty()) options_.task_is_optional = false;
    const auto existing = choice.existing.find(model_.empty() ? "default" : model_);
    if (options_.subject == Subject::kLog) {
      sharing_ = Sharing::Of(model_options_,
                             existing == choice.existing.end() ? nullptr : &existing->second,
                             choice.may_share);
      sharing_.has_only_other_tasks = choice.has_only_other_tasks;
    } else if (options_.subject == Subject::kItems && existing != choice.existing.end()) {
      sharing_.existing = &existing->second;
    }

    RETURN_IF_ERROR(SkipLines(lines_, options_.skip_rows));
    ASSIGN_OR_RETURN(const std::string sample, lines_.Sample());
    json_lines_ = input.json_lines || Trim(sample).starts_with('{');
    ASSIGN_OR_RETURN(const NumberReader numbers,
                     json_lines_ ? OpenJsonLines(choice) : OpenDelimited(sample));
    if (choice.known_features) AdoptFeatures(*choice.known_features, columns_);
    RETURN_IF_ERROR(NameFeatures());
    // Again, now that what depends on the features' names can be set.
    RETURN_IF_ERROR(choice.adjust(model_options_));
    DeclareShared();
    ASSIGN_OR_RETURN(const DateStyle dates, FindDateStyle(input, sample));
    parser_ =
        std::make_unique<RowParser>(options_, columns_, model_options_, *records_, numbers, dates);
    auditor_ = std::make_unique<Auditor>(options_, columns_, model_options_, listeners_, Warnings(),
                                         sharing_.own_values > 0);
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
  TableUse table_use() const override { return UseOf(survey_, columns_); }
  Bookmark bookmark() const override { return bookmark_; }
  std::uint64_t left_out() const override { return left_out_; }

 private:
  absl::StatusOr<NumberReader> OpenJsonLines(const ModelChoice& choice) {
    if (choice.known_features) names_ = *choice.known_features;
    const std::size_t known = names_.size();
    RETURN_IF_ERROR(LookAhead([this](LineReader& lines) { return JsonRecords(lines, names_); }));
    // Every expert is in the first row.
    if (options_.label.empty() && options_.subject == Subject::kLog) names_.resize(known);
    records_ = JsonRecords(lines_, names_);
    ASSIGN_OR_RETURN(has_record_, records_->Next());
    if (!has_record_) return absl::InvalidArgumentError("the table is empty: it has no rows");
    ASSIGN_OR_RETURN(columns_, BindColumns(names_, options_, /*more_may_come=*/true));
    bound_names_ = names_.size();
    // The first row's keys are the dense columns only of a model that is new.
    const std::size_t early =
        choice.known_features && columns_.label ? known : survey_.first_row_columns;
    if (!survey_.columns.empty()) {
      std::vector<Columns::Column>& dense = columns_.dense;
      const auto late = std::stable_partition(dense.begin(), dense.end(),
                                              [&](auto& key) { return key.index < early; });
      columns_.sparse.assign(late, dense.end());
      dense.erase(late, dense.end());
    }
    RETURN_IF_ERROR(ChooseText());
    return NumberReader::ForJson(options_.decimal);
  }

  std::unique_ptr<Records> JsonRecords(LineReader& lines, std::vector<std::string>& names) const {
    // A model's shared columns are lists, and arrays among its features are not.
    TableOptions options = options_;
    if (const v1::ModelOptions* model = sharing_.existing) {
      const auto& shared = model->shared().columns();
      options.shared.insert(options.shared.end(), shared.begin(), shared.end());
      options.features.insert(options.features.end(), model->features().begin(),
                              model->features().end());
    }
    return ReadJsonLines(lines, names,
                         [options](const std::string& key) { return UseOfArray(key, options); });
  }

  absl::Status LookAhead(const std::function<std::unique_ptr<Records>(LineReader&)>& read) {
    if (options_.choices || options_.subject == Subject::kIds) return absl::OkStatus();
    ASSIGN_OR_RETURN(survey_, SurveyRows(lines_, read, names_, options_));
    return absl::OkStatus();
  }

  absl::Status ChooseText() {
    if (options_.subject == Subject::kItems && sharing_.existing != nullptr) {
      return ChooseItemColumns(*sharing_.existing, columns_);
    }
    if (columns_.label) RETURN_IF_ERROR(ChooseTextColumns(survey_, sharing_, options_, columns_));
    return columns_.task ? absl::OkStatus()
                         : CheckOneTask(survey_, sharing_, names_, options_, columns_);
  }

  void DeclareShared() {
    if (columns_.shared.empty()) return;
    auto& names = *model_options_.mutable_shared()->mutable_columns();
    names.Clear();
    for (const Columns::Text& column : columns_.shared) *names.Add() = column.name;
  }

  std::vector<std::string> Warnings() const {
    std::vector<std::string> warnings = ColumnWarnings(survey_, names_, options_, columns_);
    std::vector<std::string> lacking;
    for (const Columns::Text& column : columns_.shared) {
      if (column.index == Columns::kNowhere && !json_lines_) lacking.push_back(column.name);
    }
    if (!lacking.empty() && options_.subject == Subject::kLog) {
      warnings.push_back("the model shares " + ShowAll(lacking) + ", which these rows go without");
    }
    return warnings;
  }

  absl::StatusOr<NumberReader> OpenDelimited(const std::string& sample) {
    ASSIGN_OR_RETURN(const Layout layout, FindLayout(sample, options_));
    names_ = layout.names;
    has_header_ = layout.has_header;
    ASSIGN_OR_RETURN(columns_, BindColumns(names_, options_, /*more_may_come=*/false));
    if (layout.title_lines > 0) {
      listeners_.Warn(
          absl::StrCat("passed over ", Counted(layout.title_lines, "row"), " above the header"));
    }
    delimiter_ = layout.delimiter;
    RETURN_IF_ERROR(SkipLines(lines_, layout.leading_lines));
    RETURN_IF_ERROR(
        LookAhead([this](LineReader& lines) { return ReadDelimited(lines, delimiter_, names_); }));
    RETURN_IF_ERROR(ChooseText());
    records_ = ReadDelimited(lines_, delimiter_, names_);
    if (options_.decimal != 0) return NumberReader({options_.decimal, true});
    NumberStyle style = SampledNumberStyle(layout, columns_);
    if (style.mark == 0 && delimiter_ == ",") style.mark = '.';
    return NumberReader(style, delimiter_ != ";");
  }

  // A log in time order can begin with a great many dates that could be either way.
  absl::StatusOr<DateStyle> FindDateStyle(const TableInput& input, const std::string& sample) {
    if (!columns_.time || options_.date_order != DateOrder::kUnknown) {
      return DateStyle{options_.date_order, true};
    }
    std::optional<DateOrder> order;
    const auto search = [&](std::istream& in, std::uint64_t skipped_lines) {
      LineReader lines(in);
      std::vector<std::string> names = names_;
      if (!SkipLines(lines, skipped_lines).ok()) return;
      const auto records =
          json_lines_ ? JsonRecords(lines, names) : ReadDelimited(lines, delimiter_, names);
      order = FindDateOrder(*records, columns_.time->index);
    };
    std::istringstream held(sample);
    search(held, json_lines_ ? 0 : lines_.number() - options_.skip_rows);
    if (order == DateOrder::kUnknown && input.read_again) {
      RETURN_IF_ERROR(input.read_again([&](std::istream& in) { search(in, lines_.number()); }));
    } else if (order == DateOrder::kUnknown) {
      ASSIGN_OR_RETURN(std::string ahead, lines_.Sample(kMostRowBytes / 2));
      held = std::istringstream(std::move(ahead));
      search(held, 0);
    }
    return DateStyle{order.value_or(DateOrder::kUnknown), false};
  }

  absl::Status NameFeatures() {
    const bool experts = model_options_.loss().has_experts();
    const int limit = experts ? limits::kExperts : limits::kFeatures;
    if (std::ssize(columns_.dense) > limit) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the table has ", columns_.dense.size(), experts ? " experts" : " features",
          ", past the limit of ", limit, "; choose some with --features, and give ids to --item"));
    }
    auto& names = experts ? *model_options_.mutable_loss()->mutable_experts()->mutable_names()
                          : *model_options_.mutable_features();
    names.Clear();
    for (const Columns::Column& column : columns_.dense) *names.Add() = column.name;
    return absl::OkStatus();
  }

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
    if (!std::exchange(has_record_, false)) {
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
                       Counted(names_.size(), "column"), ": ", Show(lines_.line()), "; ",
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
    if (first && !json_lines_ && std::none_of(cells.begin(), cells.end(), LooksNumeric)) {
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
    return has_header_ && std::equal(cells.begin(), cells.end(), names_.begin(), same);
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
      listeners_.Warn(has_header_ ? "the table has a header and no rows" : "there are no rows");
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

  LineReader lines_;
  TableOptions options_;
  Listeners listeners_;
  std::string model_;
  v1::ModelOptions model_options_;

  int most_run_rows_ = kRowsInRequest;
  bool json_lines_ = false;
  std::string delimiter_;
  bool has_header_ = false;
  std::vector<std::string> names_;
  std::size_t bound_names_ = 0;
  // It borrows the existing model, only while the table is opened.
  Sharing sharing_;
  Survey survey_;
  Columns columns_;
  std::unique_ptr<Records> records_;
  std::unique_ptr<RowParser> parser_;
  std::unique_ptr<Auditor> auditor_;
  LogAuditor log_auditor_{*this};
  std::vector<std::string_view> fitted_;
  std::size_t first_row_cells_ = 0;

  // A record that is read and not parsed, and a row that is parsed and not sent.
  bool has_record_ = false;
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
