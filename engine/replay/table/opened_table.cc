#include "replay/table/opened_table.h"

#include <algorithm>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "priorstream/limits.h"
#include "replay/table/column_types.h"
#include "replay/table/date_order.h"
#include "replay/table/layout.h"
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

class TableOpener {
 public:
  TableOpener(OpenedTable& table, const Listeners& listeners)
      : table_(table), listeners_(listeners) {}

  absl::Status Open(const TableInput& input, const ModelChoice& choice) {
    if (!choice.times.keeps_all() && options_.time.empty()) {
      return absl::InvalidArgumentError("--since, --until and --skip need --time COLUMN");
    }
    if (!options_.item.empty()) model_options_.mutable_items();
    RETURN_IF_ERROR(choice.adjust(model_options_));
    options_.choices = model_options_.loss().has_choice();
    if (options_.choices || model_options_.loss().has_experts()) options_.label.clear();
    if (options_.choices && options_.item.empty()) options_.item = "item";
    if (options_.label.empty()) options_.task_is_optional = false;
    const auto existing = choice.existing.find(choice.name.empty() ? "default" : choice.name);
    if (options_.subject == Subject::kLog) {
      sharing_ = Sharing::Of(model_options_,
                             existing == choice.existing.end() ? nullptr : &existing->second,
                             choice.may_share);
      sharing_.has_only_other_tasks = choice.has_only_other_tasks;
    } else if (options_.subject == Subject::kItems && existing != choice.existing.end()) {
      sharing_.existing = &existing->second;
    }

    table_.shares = sharing_.own_values > 0;

    RETURN_IF_ERROR(input.typed ? OpenTyped(input.typed) : OpenText(input, choice));
    if (choice.known_features) AdoptFeatures(*choice.known_features, columns_);
    RETURN_IF_ERROR(NameFeatures());
    // Again, now that what depends on the features' names can be set.
    RETURN_IF_ERROR(choice.adjust(model_options_));
    DeclareShared();
    AddWarnings();
    table_.dates = {options_.date_order, true};
    if (columns_.time && options_.date_order == DateOrder::kUnknown) {
      ASSIGN_OR_RETURN(const std::optional<DateOrder> order,
                       input.typed ? FindTypedDateOrder(input) : FindTextDateOrder(input));
      table_.dates = {order.value_or(DateOrder::kUnknown), false};
    }
    return absl::OkStatus();
  }

 private:
  using Form = OpenedTable::Form;

  absl::Status OpenText(const TableInput& input, const ModelChoice& choice) {
    RETURN_IF_ERROR(SkipLines(lines_, options_.skip_rows));
    ASSIGN_OR_RETURN(sample_, lines_.Sample());
    if (input.json_lines || Trim(sample_).starts_with('{')) table_.form = Form::kJsonLines;
    ASSIGN_OR_RETURN(table_.numbers, is_json() ? OpenJsonLines(choice) : OpenDelimited(sample_));
    return absl::OkStatus();
  }

  absl::Status OpenTyped(const std::shared_ptr<TypedTable>& typed) {
    using Use = TypedTable::Use;
    const wire::Header& header = typed->header();
    table_.form = Form::kTyped;
    table_.records = typed;
    options_.na_is_text = true;
    for (const auto& column : header.columns) {
      if (!Compose(Trim(column.name), names_.emplace_back())) {
        return absl::InvalidArgumentError("the column name " + Show(column.name) + " is not UTF-8");
      }
    }
    if (options_.task.empty()) RETURN_IF_ERROR(TakeOnlyColumn(header));
    ASSIGN_OR_RETURN(columns_, BindTypedColumns(header, names_, sharing_.existing, options_));
    if (IsSurveyed()) {
      typed->Select(UsesOf(columns_, names_.size(), Use::kValue));
      typed->Hold();
      survey_ = SurveyRecords(*typed, names_, options_);
      typed->Rewind();
      table_.warnings = FollowTypes(header, options_, sharing_.existing, columns_, survey_);
    }
    RETURN_IF_ERROR(ChooseText());
    // The errors of an expert's loss quote it.
    const bool experts = model_options_.loss().has_experts();
    typed->Select(UsesOf(columns_, names_.size(), experts ? Use::kValue : Use::kNumber));
    return absl::OkStatus();
  }

  absl::Status TakeOnlyColumn(const wire::Header& header) {
    for (std::size_t i = 0; i < names_.size(); ++i) {
      if (header.columns[i].unasked == wire::Unasked::kLeftOut && names_.size() > 1) continue;
      if (!options_.task.empty()) {
        return absl::InvalidArgumentError(absl::StrCat(
            "it has the columns ", ShowAll(names_), "; give that of ids to ", options_.task_flag));
      }
      options_.task = names_[i];
    }
    return absl::OkStatus();
  }

  // Dates that are text need this, as they do in a table of text.
  absl::StatusOr<std::optional<DateOrder>> FindTypedDateOrder(const TableInput& input) const {
    const std::size_t index = columns_.time->index;
    const wire::Kind kind = input.typed->header().columns[index].kind;
    if (kind == wire::Kind::kTime || kind == wire::Kind::kNumber) return std::nullopt;
    std::optional<DateOrder> order;
    RETURN_IF_ERROR(input.read_typed_again([&](TypedTable& again) {
      std::vector uses(names_.size(), TypedTable::Use::kNone);
      uses[index] = TypedTable::Use::kValue;
      again.Select(std::move(uses));
      order = FindDateOrder(again, index, /*patience=*/2000);
    }));
    return order;
  }

  bool is_json() const { return table_.form == Form::kJsonLines; }
  bool IsSurveyed() const { return !options_.choices && options_.subject != Subject::kIds; }

  absl::StatusOr<NumberReader> OpenJsonLines(const ModelChoice& choice) {
    if (choice.known_features) names_ = *choice.known_features;
    const std::size_t known = names_.size();
    RETURN_IF_ERROR(LookAhead([this](LineReader& lines) { return JsonRecords(lines, names_); }));
    // Every expert is in the first row.
    if (options_.label.empty() && options_.subject == Subject::kLog) names_.resize(known);
    table_.records = JsonRecords(lines_, names_);
    ASSIGN_OR_RETURN(table_.has_record, table_.records->Next());
    if (!table_.has_record) return absl::InvalidArgumentError("the table is empty: it has no rows");
    ASSIGN_OR_RETURN(columns_, BindColumns(names_, options_, /*more_may_come=*/true));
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
    if (!IsSurveyed()) return absl::OkStatus();
    ASSIGN_OR_RETURN(survey_, SurveyRows(lines_, read, names_, options_));
    return absl::OkStatus();
  }

  absl::Status ChooseText() {
    if (options_.subject == Subject::kItems && sharing_.existing != nullptr) {
      const bool typed = table_.form == Form::kTyped && options_.features.empty();
      return ChooseItemColumns(typed ? survey_ : Survey(), *sharing_.existing, columns_);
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

  void AddWarnings() {
    std::vector<std::string>& warnings = table_.warnings;
    std::ranges::move(ColumnWarnings(survey_, names_, options_, columns_),
                      std::back_inserter(warnings));
    std::vector<std::string> lacking;
    for (const Columns::Text& column : columns_.shared) {
      if (column.index == Columns::kNowhere && !is_json()) lacking.push_back(column.name);
    }
    if (!lacking.empty() && options_.subject == Subject::kLog) {
      warnings.push_back("the model shares " + ShowAll(lacking) + ", which these rows go without");
    }
  }

  absl::StatusOr<NumberReader> OpenDelimited(const std::string& sample) {
    ASSIGN_OR_RETURN(const Layout layout, FindLayout(sample, options_));
    names_ = layout.names;
    table_.has_header = layout.has_header;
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
    table_.records = ReadDelimited(lines_, delimiter_, names_);
    if (options_.decimal != 0) return NumberReader({options_.decimal, true});
    NumberStyle style = SampledNumberStyle(layout, columns_);
    if (style.mark == 0 && delimiter_ == ",") style.mark = '.';
    return NumberReader(style, delimiter_ != ";");
  }

  // A log in time order can begin with a great many dates that could be either way.
  absl::StatusOr<std::optional<DateOrder>> FindTextDateOrder(const TableInput& input) {
    std::optional<DateOrder> order;
    const auto search = [&](std::istream& in, std::uint64_t skipped_lines) {
      LineReader lines(in);
      std::vector<std::string> names = names_;
      if (!SkipLines(lines, skipped_lines).ok()) return;
      const auto records =
          is_json() ? JsonRecords(lines, names) : ReadDelimited(lines, delimiter_, names);
      order = FindDateOrder(*records, columns_.time->index);
    };
    std::istringstream held(sample_);
    search(held, is_json() ? 0 : lines_.number() - options_.skip_rows);
    if (order == DateOrder::kUnknown && input.read_again) {
      RETURN_IF_ERROR(input.read_again([&](std::istream& in) { search(in, lines_.number()); }));
    } else if (order == DateOrder::kUnknown) {
      ASSIGN_OR_RETURN(std::string ahead, lines_.Sample(kMostRowBytes / 2));
      held = std::istringstream(std::move(ahead));
      search(held, 0);
    }
    return order;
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

  OpenedTable& table_;
  const Listeners& listeners_;
  LineReader& lines_ = table_.lines;
  TableOptions& options_ = table_.options;
  std::vector<std::string>& names_ = table_.names;
  Survey& survey_ = table_.survey;
  Columns& columns_ = table_.columns;
  v1::ModelOptions& model_options_ = table_.model;

  Sharing sharing_;
  std::string sample_;
  std::string delimiter_;
};

}  // namespace

absl::Status OpenedTable::Open(const TableInput& input, const ModelChoice& choice,
                               const Listeners& listeners) {
  return TableOpener(*this, listeners).Open(input, choice);
}

}  // namespace priorstream::replay
