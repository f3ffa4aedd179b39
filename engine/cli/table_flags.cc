#include "cli/table_flags.h"

#include "absl/strings/str_split.h"
#include "replay/text.h"

namespace priorstream::cli {
namespace {

constexpr const char* kColumnsGroup = "Columns of a table, by name or number";
constexpr const char* kFormatGroup = "Form of a table";

}  // namespace

void SplitAtCommas(std::vector<std::string>& lists) {
  std::vector<std::string> names;
  for (const std::string& list : lists) {
    for (const absl::string_view name : absl::StrSplit(list, ',')) {
      replay::Compose(replay::Trim({name.data(), name.size()}), names.emplace_back());
    }
  }
  lists = std::move(names);
}

void TableFlags::Declare(Flags& flags) {
  flags.Group(kColumnsGroup);
  flags.Add("--task", "COLUMN", &options_.task,
            "The task's id, such as a user; optional with shared columns");
  flags.Add("--label", "COLUMN", &options_.label, "What to predict; none under --loss choice");
  flags.Add("--item", "COLUMN", &options_.item, "An id that tasks share, such as a product");
  flags.Add("--time", "COLUMN", &options_.time, "Unix seconds, or a date and time");
  flags.Add("--weight", "COLUMN", &options_.weight, "How many times the row counts");
  flags.Add("--offset", "COLUMN", &options_.offset, "Added to the linear score");
  flags.Add("--features", "A,B", &options_.features,
            "Numeric features, or none (default: every other column that is not text)");
  flags.Add("--categorical", "A,B", &options_.categorical,
            "Text: the task's own features if its values are few, and shared if many");
  flags.Add("--shared", "A,B", &options_.shared,
            "Names or ids, any number of them, with effects that all tasks share");
  flags.Add("--tags", "A,B", &options_.tags, "The same, with several in a cell: jazz|folk");
  flags.Add("--ignore", "A,B", &options_.ignore, "Columns to leave out");

  flags.Group(kFormatGroup);
  flags.Add("--columns", "A,B", &options_.columns, "The columns' names, if there is no header");
  flags.Add("--delimiter", "TEXT", &options_.delimiter,
            "One character, tab, or :: (default: detected)");
  flags.Add("--decimal", "MARK", &decimal_, "'.' or ',' (default: detected)");
  flags.Add("--tag-separator", "TEXT", &options_.tag_separator, "Between the values of --tags");
  flags.Add("--skip-rows", "N", &options_.skip_rows, "Lines to pass over at the top");
  flags.Add("--missing", "WHAT", &missing_, "For an empty or NA cell").choices = {"error", "skip",
                                                                                  "zero"};
  flags.AddSwitch("--na-is-text", &options_.na_is_text,
                  "Read NA as an id or category like any other");
  flags.Add("--time-unit", "UNIT", &time_unit_, "Of a numeric time, s by default").choices = {
      "s", "ms", "us", "ns"};
  flags
      .Add("--date-order", "ORDER", &date_order_,
           "Of a date such as 01/02/2024 (default: detected)")
      .choices = {"dmy", "mdy"};
}

bool TableFlags::Owns(const Flag& flag) {
  return flag.group == kColumnsGroup || flag.group == kFormatGroup;
}

absl::StatusOr<replay::TableOptions> TableFlags::Options(const Flags& flags,
                                                         const replay::InputFile& input) const {
  for (const Flag& flag : flags.all()) {
    if (!input.is_recording() || !flag.given || !Owns(flag)) continue;
    return input.Named(absl::InvalidArgumentError(
        flag.name + " is for tables, and a recording has no columns to choose; drop the flag"));
  }
  for (const char* flag : {"--columns", "--delimiter", "--decimal", "--skip-rows"}) {
    if (!input.has_types() || !flags.Given(flag)) continue;
    return input.Named(absl::InvalidArgumentError(
        std::string(flag) + " is for tables of text, and this one has names and types; drop it"));
  }
  replay::TableOptions options = options_;
  if (options.task.empty() || options.label.empty()) {
    return absl::InvalidArgumentError("--task and --label need a column's name or number");
  }
  options.task_is_optional = !flags.Given("--task");
  for (auto* list : {&options.features, &options.categorical, &options.shared, &options.tags,
                     &options.ignore, &options.columns}) {
    SplitAtCommas(*list);
  }
  if (flags.Given("--tag-separator") && (options.tags.empty() || options.tag_separator.empty())) {
    return absl::InvalidArgumentError("--tag-separator needs some text, and columns in --tags");
  }
  std::string& delimiter = options.delimiter;
  if (delimiter == "tab" || delimiter == "\\t") delimiter = "\t";
  if ((delimiter.size() > 1 && delimiter != "::") || delimiter.find_first_of("\"\r\n") == 0) {
    return absl::InvalidArgumentError("--delimiter " + replay::Show(delimiter) +
                                      " is not a character such as ';', nor tab, nor ::");
  }
  if (!decimal_.empty() && decimal_ != "." && decimal_ != ",") {
    return absl::InvalidArgumentError("--decimal " + replay::Show(decimal_) +
                                      " is neither '.' nor ','");
  }
  if (!decimal_.empty()) options.decimal = decimal_.front();
  if (missing_ == "skip") options.missing = replay::Missing::kSkip;
  if (missing_ == "zero") options.missing = replay::Missing::kZero;
  if (!time_unit_.empty()) {
    options.time_units_per_second = time_unit_ == "s"    ? 1
                                    : time_unit_ == "ms" ? 1000
                                    : time_unit_ == "us" ? 1'000'000
                                                         : 1'000'000'000;
  }
  if (date_order_ == "dmy") options.date_order = replay::DateOrder::kDayFirst;
  if (date_order_ == "mdy") options.date_order = replay::DateOrder::kMonthFirst;
  return options;
}

}  // namespace priorstream::cli
