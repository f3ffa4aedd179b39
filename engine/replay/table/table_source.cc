#include "replay/table/table_source.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/reuse.h"
#include "api/status_macros.h"
#include "priorstream/limits.h"
#include "replay/rows.h"
#include "replay/table/auditor.h"
#include "replay/table/layout.h"
#include "replay/table/records.h"
#include "replay/table/row_parser.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

// The decimal mark that the first number to show one has, or 0.
char SampledDecimalMark(const Layout& layout, const Columns& columns) {
  std::vector<Columns::Column> numeric = columns.dense;
  for (const auto& column : {columns.label, columns.weight, columns.offset}) {
    if (column) numeric.push_back(*column);
  }
  for (const std::vector<std::string>& row : layout.rows) {
    for (const Columns::Column& column : numeric) {
      if (column.index >= row.size()) continue;
      if (ShowsDecimalMark(row[column.index], '.')) return '.';
      if (ShowsDecimalMark(row[column.index], ',')) return ',';
    }
  }
  return 0;
}

class TableSource final : public FileSource {
 public:
  TableSource(std::istream& in, TableOptions options, Listeners listeners)
      : lines_(in), options_(std::move(options)), listeners_(std::move(listeners)) {}

  absl::Status Open(bool json_lines, const ModelChoice& choice) {
    model_ = choice.name;
    if (!options_.item.empty()) model_options_.mutable_items();
    RETURN_IF_ERROR(choice.adjust(model_options_));
    if (model_options_.loss().has_experts()) options_.label.clear();

    RETURN_IF_ERROR(SkipLines(options_.skip_rows));
    ASSIGN_OR_RETURN(const std::string sample, lines_.Sample());
    json_lines_ = json_lines || Trim(sample).starts_with('{');
    ASSIGN_OR_RETURN(const NumberReader numbers,
                     json_lines_ ? OpenJsonLines(choice) : OpenDelimited(sample));
    if (choice.known_features) AdoptFeatures(*choice.known_features, columns_);
    RETURN_IF_ERROR(NameFeatures());
    // Again, now that what depends on the features' names can be set.
    RETURN_IF_ERROR(choice.adjust(model_options_));
    parser_ = std::make_unique<RowParser>(options_, columns_, model_options_, numbers);
    auditor_ = std::make_unique<Auditor>(columns_, model_options_, listeners_);
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Next(v1::Request& request, Origin& origin) override {
    if (!has_row_) Advance();
    if (!has_row_) return fault_.ok() ? absl::StatusOr<bool>(false) : fault_;
    v1::ObserveRequest& observe = ResetToObserve(request);
    observe.set_model(model_);
    observe.set_task(row_.task);
    origin = {row_.line, Origin::Use::kScored};
    int count = 0;
    do {
      Append(count++, *observe.mutable_rows());
      bookmark_ = read_;
      Advance();
    } while (has_row_ && count < kRowsInRequest && row_.task == observe.task());
    return true;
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

  const std::string& model() const override { return model_; }
  const v1::ModelOptions& options() const override { return model_options_; }
  std::string Describe(std::uint64_t place) const override { return absl::StrCat("row ", place); }
  Bookmark bookmark() const override { return bookmark_; }

 private:
  absl::Status SkipLines(std::uint64_t count) {
    for (bool more = true; more && count > 0; --count) {
      ASSIGN_OR_RETURN(more, lines_.Next());
    }
    return absl::OkStatus();
  }

  absl::StatusOr<NumberReader> OpenJsonLines(const ModelChoice& choice) {
    if (choice.known_features) names_ = *choice.known_features;
    const std::size_t known = names_.size();
    records_ = ReadJsonLines(lines_, names_);
    ASSIGN_OR_RETURN(has_record_, records_->Next());
    if (!has_record_) return absl::InvalidArgumentError("the table is empty: it has no rows");
    ASSIGN_OR_RETURN(columns_, BindColumns(names_, options_, /*more_may_come=*/true));
    bound_names_ = names_.size();
    // The first row's keys are the dense columns only of a model that is new.
    if (choice.known_features && columns_.label) {
      std::vector<Columns::Column>& dense = columns_.dense;
      const auto late = std::stable_partition(dense.begin(), dense.end(),
                                              [&](auto& key) { return key.index < known; });
      columns_.sparse.assign(late, dense.end());
      dense.erase(late, dense.end());
    }
    return NumberReader(options_.decimal == 0 ? '.' : options_.decimal);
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
    RETURN_IF_ERROR(SkipLines(layout.leading_lines));
    records_ = ReadDelimited(lines_, layout.delimiter);
    if (options_.decimal != 0) return NumberReader(options_.decimal);
    const char mark = SampledDecimalMark(layout, columns_);
    return NumberReader(mark == 0 && layout.delimiter == "," ? '.' : mark, layout.delimiter != ";");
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
    const std::vector<std::string_view>* cells = &records_->cells();
    for (; json_lines_ && bound_names_ < names_.size(); ++bound_names_) {
      BindLateKey(bound_names_, names_[bound_names_], options_, columns_);
    }
    if (cells->size() != names_.size()) {
      if (absl::Status status = FitToColumns(*cells); !status.ok())
        return WithLikelyCause(status, *cells);
      cells = &fitted_;
    }
    if (absl::Status status = parser_->Parse(*cells, row_); !status.ok()) {
      return RepeatsHeader(*cells) ? absl::OkStatus() : WithLikelyCause(status, *cells);
    }
    if (row_.skipped) {
      ++skipped_;
      if (listeners_.on_skipped_row)
        listeners_.on_skipped_row(read_.count - resumed_at_, row_.task);
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(auditor_->Check(row_));
    ++read_.count;
    if (keeps_bookmark_) HashRow();
    has_row_ = true;
    return absl::OkStatus();
  }

  // Only empty cells and columns without a name may be in excess.
  absl::Status FitToColumns(const std::vector<std::string_view>& cells) {
    // Excess in only some rows is more likely a delimiter inside a cell.
    if (read_.count + skipped_ == 0) first_row_cells_ = cells.size();
    bool fits = cells.size() < names_.size() || cells.size() == first_row_cells_;
    for (std::size_t i = names_.size(); i < cells.size(); ++i) fits = fits && cells[i].empty();
    for (std::size_t i = cells.size(); i < names_.size(); ++i) fits = fits && names_[i].empty();
    if (!fits) {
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
    const bool first = read_.count + skipped_ == 0;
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
    if (skipped_ > 0)
      listeners_.Warn("left out " + Counted(skipped_, "row") + " with missing values");
    if (read_.count + skipped_ == 0) listeners_.Warn("the table has a header and no rows");
    return json_lines_ ? CheckKeysCame(names_, options_) : absl::OkStatus();
  }

  // `position` is the number of rows that `rows` has.
  void Append(int position, v1::Rows& rows) {
    auto& numbers = columns_.label ? *rows.mutable_features() : *rows.mutable_losses();
    numbers.Add(row_.dense.data(), row_.dense.data() + row_.dense.size());
    if (columns_.label) rows.add_labels(row_.label);
    if (columns_.weight) rows.add_weights(row_.weight);
    if (columns_.offset) rows.add_offsets(row_.offset);
    if (columns_.item) rows.add_items(row_.item);
    if (columns_.time) rows.add_times(row_.time);
    if (columns_.sparse.empty() && columns_.categorical.empty()) return;
    while (rows.named_size() <= position) rows.add_named();
    rows.mutable_named(position)->Swap(&row_.named);
  }

  LineReader lines_;
  TableOptions options_;
  Listeners listeners_;
  std::string model_;
  v1::ModelOptions model_options_;

  bool json_lines_ = false;
  bool has_header_ = false;
  std::vector<std::string> names_;
  std::size_t bound_names_ = 0;
  Columns columns_;
  std::unique_ptr<Records> records_;
  std::unique_ptr<RowParser> parser_;
  std::unique_ptr<Auditor> auditor_;
  std::vector<std::string_view> fitted_;
  std::size_t first_row_cells_ = 0;

  // A record that is read and not parsed, and a row that is parsed and not sent.
  bool has_record_ = false;
  bool has_row_ = false;
  Row row_;
  bool ended_ = false;
  absl::Status fault_;
  std::uint64_t skipped_ = 0;

  bool keeps_bookmark_ = false;
  std::uint64_t resumed_at_ = 0;
  Bookmark read_;
  Bookmark bookmark_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<FileSource>> OpenTable(std::istream& in, bool json_lines,
                                                      TableOptions options,
                                                      const ModelChoice& model,
                                                      Listeners listeners) {
  auto source = std::make_unique<TableSource>(in, std::move(options), std::move(listeners));
  RETURN_IF_ERROR(source->Open(json_lines, model));
  return source;
}

}  // namespace priorstream::replay
