#include "replay/table/layout.h"

#include <algorithm>
#include <optional>
#include <span>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "replay/table/cells.h"
#include "replay/table/columns.h"
#include "replay/table/records.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

constexpr std::size_t kSampledRows = 1000;
constexpr std::size_t kMostTitleRows = 30;

struct SampleRow {
  std::vector<std::string> cells;
  std::uint64_t first_line = 0;
  std::uint64_t last_line = 0;

  std::size_t Filled() const { return cells.size() - std::count(cells.begin(), cells.end(), ""); }
  bool Names(const std::string& column) const {
    const std::string wanted = Fold(column);
    return std::any_of(cells.begin(), cells.end(),
                       [&](auto& cell) { return Fold(cell) == wanted; });
  }
};

// The sample as one delimiter cuts it, up to any fault.
struct Cut {
  std::string delimiter;
  std::vector<SampleRow> rows;
  absl::Status fault;

  // How many of the first rows have the commonest number of cells, if that is over 1.
  std::size_t Regularity() const {
    const auto end = rows.begin() + std::min<std::ptrdiff_t>(std::ssize(rows), kMostTitleRows);
    std::size_t best = 0;
    for (auto row = rows.begin(); row != end; ++row) {
      const auto alike = [&](auto& other) { return other.cells.size() == row->cells.size(); };
      if (row->cells.size() > 1) best = std::max<std::size_t>(best, std::count_if(row, end, alike));
    }
    return best;
  }

  // Whether the row has several cells, and the next, if any, as many.
  bool IsLikeNext(std::size_t at) const {
    const std::size_t cells = rows[at].cells.size();
    return cells > 1 && (at + 1 == rows.size() || rows[at + 1].cells.size() == cells);
  }
};

Cut CutSample(const std::string& sample, const std::string& delimiter) {
  std::istringstream in(sample);
  LineReader lines(in);
  const std::unique_ptr<Records> records = ReadDelimited(lines, delimiter);
  Cut cut{delimiter, {}, {}};
  while (cut.rows.size() < kSampledRows) {
    const absl::StatusOr<bool> more = records->Next();
    cut.fault = more.status();
    if (!more.value_or(false)) break;
    cut.rows.push_back(
        {{records->cells().begin(), records->cells().end()}, records->line(), lines.number()});
  }
  return cut;
}

// In order of preference, where several cut the table equally well: a comma is the
// likeliest to be part of a cell.
std::vector<Cut> CandidateCuts(const std::string& sample, const TableOptions& options) {
  std::vector<Cut> cuts;
  if (!options.delimiter.empty()) return {CutSample(sample, options.delimiter)};
  for (const char* delimiter : {"::", "\t", ";", ",", "|"}) {
    const bool occurs = sample.find(delimiter) != std::string::npos;
    if (occurs || *delimiter == ',') cuts.push_back(CutSample(sample, delimiter));
  }
  return cuts;
}

// These are also found inside cells, so they are tried last, and must cut the header
// and the next row alike.
std::vector<Cut> RareCuts(const std::string& sample, const TableOptions& options) {
  std::vector<Cut> cuts;
  for (const char* delimiter : {"\x01", "\x1f", kSpaces, ":", "^", "~"}) {
    if (!options.delimiter.empty() || sample.find(*delimiter) == std::string::npos) continue;
    cuts.push_back(CutSample(sample, delimiter));
  }
  return cuts;
}

Layout WithoutHeader(const Cut& cut, std::vector<std::string> names) {
  Layout layout{cut.delimiter, std::move(names), false, 0, 0, {}};
  for (const SampleRow& row : cut.rows) layout.rows.push_back(row.cells);
  return layout;
}

absl::StatusOr<Layout> WithHeader(const Cut& cut, std::size_t at, const TableOptions& options) {
  const SampleRow& header = cut.rows[at];
  const std::uint64_t above = options.skip_rows + header.first_line - 1;
  for (std::size_t i = 0; i < at; ++i) {
    const std::vector<std::string>& cells = cut.rows[i].cells;
    if (cut.rows[i].Filled() >= header.Filled() &&
        std::any_of(cells.begin(), cells.end(), LooksNumeric)) {
      return absl::InvalidArgumentError(
          absl::StrCat("the header is in row ", above + 1,
                       ", below rows that look like data; to pass over "
                       "them, give --skip-rows ",
                       above));
    }
  }
  Layout layout = WithoutHeader(cut, {});
  layout.rows.erase(layout.rows.begin(), layout.rows.begin() + static_cast<std::ptrdiff_t>(at) + 1);
  layout.has_header = true;
  layout.title_lines = at == 0 ? 0 : header.first_line - 1;
  layout.leading_lines = header.last_line;
  for (const std::string& cell : header.cells) {
    if (cell.find('\0') != std::string::npos || !Compose(Trim(cell), layout.names.emplace_back())) {
      return absl::InvalidArgumentError(
          absl::StrCat("row ", above + 1, " is not UTF-8 text: ", Show(cell),
                       "; save the table as CSV in UTF-8, and compress it only with gzip or zstd"));
    }
  }
  return layout;
}

// With no label, a row of data too may hold no number. Empty if the sample does not tell.
std::optional<bool> ChoicesHaveHeader(const Cut& cut) {
  const std::vector<std::string>& first = cut.rows.front().cells;
  const auto below = std::span(cut.rows).subspan(1);
  bool recurs = false;
  for (std::size_t i = 0; i < first.size() && !below.empty(); ++i) {
    const auto number = [&](auto& row) {
      return i < row.cells.size() && LooksNumeric(row.cells[i]);
    };
    if (std::ranges::all_of(below, number)) return true;
    // A header comes again whole, where files were joined.
    const auto same = [&](auto& row) {
      return i < row.cells.size() && row.cells[i] == first[i] && row.cells != first;
    };
    recurs = recurs || (!first[i].empty() && std::ranges::any_of(below, same));
  }
  return recurs ? std::optional(false) : std::nullopt;
}

// The columns are given by number, so only the cells can tell a header from data.
absl::StatusOr<Layout> Numbered(const Cut& cut, const TableOptions& options) {
  const std::vector<std::string>& first = cut.rows.front().cells;
  // A title has a cell or two, in a table of wider rows.
  const auto is_wide = [&](const SampleRow& row) {
    return row.Filled() > 2 || std::any_of(row.cells.begin(), row.cells.end(), LooksNumeric) ||
           row.Filled() >= cut.rows.back().Filled();
  };
  const auto top = std::find_if(cut.rows.begin(), cut.rows.end(), is_wide);
  if (top != cut.rows.begin()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the first row, ", ShowAll(first),
                     ", looks like a title; to pass over it, give --skip-rows ",
                     options.skip_rows + top->first_line - 1));
  }
  const std::size_t label = ColumnNumber(options.label).value_or(first.size());
  const bool labelled =
      label <= first.size() && !IsMissingNumber(first[label - 1]) && !IsYesOrNo(first[label - 1]);
  const bool no_label = options.choices || options.subject != Subject::kLog;
  if ((labelled || no_label) && std::none_of(first.begin(), first.end(), LooksNumeric)) {
    const std::optional<bool> has_header = no_label ? ChoicesHaveHeader(cut) : true;
    if (!has_header) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the first row, ", ShowAll(first),
          ", could be a header or data; if it is a header, give the columns by name, and if not, "
          "name them with --columns a,b"));
    }
    if (*has_header) return WithHeader(cut, 0, options);
  }
  std::vector<std::string> names;
  bool counts_from_0 = first.size() > 2;
  bool counts_from_1 = counts_from_0;
  for (std::size_t i = 0; i < first.size(); ++i) {
    names.push_back(std::to_string(i + 1));
    counts_from_0 = counts_from_0 && first[i] == std::to_string(i);
    counts_from_1 = counts_from_1 && first[i] == names.back();
  }
  if (counts_from_0 || counts_from_1) {
    return absl::InvalidArgumentError(
        "the first row numbers the columns, and could be a header or data; name the columns with "
        "--columns a,b,c and, if it is a header, add --skip-rows 1");
  }
  for (std::size_t i = first.size(); i > 0 && first[i - 1].empty(); --i) {
    const auto empty = [&](auto& row) { return row.cells.size() < i || row.cells[i - 1].empty(); };
    if (std::all_of(cut.rows.begin(), cut.rows.end(), empty)) names[i - 1].clear();
  }
  return WithoutHeader(cut, std::move(names));
}

std::optional<std::size_t> FindHeader(const Cut& cut, const std::vector<std::string>& wanted) {
  for (std::size_t at = 0; at < std::min(cut.rows.size(), kMostTitleRows); ++at) {
    const auto named = [&](const std::string& name) { return cut.rows[at].Names(name); };
    if (std::all_of(wanted.begin(), wanted.end(), named)) return at;
  }
  return std::nullopt;
}

const std::string& OutcomeColumn(const TableOptions& options) {
  return options.choices ? options.item : options.label;
}

// No row names the wanted columns. The layout is for a file that needs no header,
// or else for the error that lists the columns.
absl::StatusOr<Layout> WithoutMatch(const Cut& cut, const TableOptions& options) {
  const std::vector<std::string>& first = cut.rows.front().cells;
  if (!std::any_of(first.begin(), first.end(), LooksNumeric)) {
    const auto wide = [](const SampleRow& row) { return row.Filled() > 1; };
    const auto header = std::find_if(cut.rows.begin(), cut.rows.end(), wide);
    return WithHeader(cut, header == cut.rows.end() ? 0 : header - cut.rows.begin(), options);
  }
  if (cut.delimiter == "::" && first.size() == 4) {
    return WithoutHeader(cut, {"userId", "movieId", "rating", "timestamp"});
  }
  if (options.subject != Subject::kLog) {
    return absl::InvalidArgumentError(absl::StrCat(
        "no header names the column ", Show(options.task), ", and the first row looks like data (",
        ShowAll(first), "); name the columns with --columns a,b,c, or give its number, as in ",
        options.task_flag, " 1"));
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "no header names the columns ", Show(options.task), " and ", Show(OutcomeColumn(options)),
      ", and the first row looks like data (", ShowAll(first),
      "); name the columns with --columns a,b,c, or give their numbers, as in --task 1 ",
      options.choices ? "--item 2" : "--label 3",
      options.choices || options.item.empty() || !options.propensity.empty() ? "" : kChoiceHint));
}

}  // namespace

absl::StatusOr<Layout> FindLayout(const std::string& sample, const TableOptions& options) {
  const std::vector<Cut> cuts = CandidateCuts(sample, options);
  std::vector<Cut> rare = RareCuts(sample, options);
  std::vector<std::string> wanted;
  for (const bool with_task : {true, false}) {
    if (!with_task && !options.task_is_optional) break;
    wanted.clear();
    for (const std::string& column : {with_task ? options.task : "", OutcomeColumn(options)}) {
      if (!column.empty() && !ColumnNumber(column)) wanted.push_back(column);
    }
    if (wanted.empty() || !options.columns.empty()) continue;
    for (const Cut& cut : cuts) {
      const auto at = FindHeader(cut, wanted);
      if (at && (with_task || cut.rows[*at].Filled() > 1)) return WithHeader(cut, *at, options);
    }
    for (const Cut& cut : rare) {
      const auto at = FindHeader(cut, wanted);
      if (at && cut.IsLikeNext(*at)) return WithHeader(cut, *at, options);
    }
  }
  const Cut& common = *std::max_element(cuts.begin(), cuts.end(), [](const Cut& a, const Cut& b) {
    return a.Regularity() < b.Regularity();
  });
  std::erase_if(rare, [](const Cut& cut) { return cut.rows.empty() || !cut.IsLikeNext(0); });
  const Cut& cut = common.Regularity() == 0 && rare.size() == 1 ? rare.front() : common;
  if (!options.columns.empty()) return WithoutHeader(cut, options.columns);
  if (cut.rows.empty()) {
    RETURN_IF_ERROR(cut.fault);
    return absl::InvalidArgumentError("the table is empty: it has neither a header nor rows");
  }
  return wanted.empty() ? Numbered(cut, options) : WithoutMatch(cut, options);
}

}  // namespace priorstream::replay
