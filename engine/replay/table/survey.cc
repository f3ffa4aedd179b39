#include "replay/table/survey.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "api/status_macros.h"
#include "replay/table/cells.h"
#include "replay/table/times.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

constexpr std::size_t kSurveyedRows = 2000;
constexpr std::size_t kSurveyedBytes = std::size_t{4} << 20;
constexpr std::string_view kDigitCharacters = "0123456789";

enum class CellKind {
  kWord,
  kNumber,
  kMeasure,  // An amount with a unit, a date, or a number that is badly written.
  kMark,     // Such as ? or #DIV/0!, which a column of any kind may have.
};

// Whether what stands before a cell's digits makes a name of them, as in item_12 and not USD 12.
bool IsStemOfName(std::string_view stem) {
  static constexpr std::array<std::string_view, 16> kCurrencies = {
      "USD", "EUR", "GBP", "JPY", "CHF", "CAD", "AUD", "CNY",
      "INR", "SEK", "NOK", "DKK", "PLN", "kr",  "Rs",  "Fr"};
  stem = stem.substr(0, stem.find_last_not_of(" .-") + 1);
  return HasLetter(stem) && !stem.ends_with('$') && std::ranges::count(kCurrencies, stem) == 0;
}

CellKind KindOfCell(std::string_view cell, std::string_view separator) {
  if (IsMissingNumber(cell) ||
      (cell.starts_with('#') && cell.find_last_of("!?") == cell.size() - 1))
    return CellKind::kMark;
  if (LooksNumeric(cell) || IsYesOrNo(cell)) return CellKind::kNumber;
  if (IsDotted(cell)) return CellKind::kWord;
  const std::size_t digit = cell.find_first_of(kDigitCharacters);
  if (digit == std::string_view::npos) return HasLetter(cell) ? CellKind::kWord : CellKind::kMark;
  if (!absl::IsInvalidArgument(ReadDateTime(cell).status())) return CellKind::kMeasure;
  if (IsStemOfName(cell.substr(0, digit))) return CellKind::kWord;
  const std::string_view inner =
      cell.substr(digit, cell.find_last_of(kDigitCharacters) + 1 - digit);
  // As in a hash, 3_17, the ages 18-24 or the tags 4|7.
  const bool joined = inner.find('_') != std::string_view::npos ||
                      inner.find(separator) != std::string_view::npos ||
                      std::ranges::count(inner, '-') == 1;
  const bool word = joined || (digit == 0 && HasLetter(inner) && IsAscii(inner) &&
                               inner.find_first_of(" :") == std::string_view::npos);
  return word && !IsDressedNumber(cell) ? CellKind::kWord : CellKind::kMeasure;
}

// As are "id", "item_id", "movieId" and "userid", but not "paid".
bool IsNamedAsId(const std::string& name) {
  const std::string lower = absl::AsciiStrToLower(name);
  if (!lower.ends_with("id")) {
    return lower == "user" || lower == "item" || lower == "sku" || lower == "zip" ||
           lower.ends_with("_code");
  }
  const std::string stem = lower.substr(0, lower.size() - 2);
  const bool capital =
      name[stem.size()] == 'I' && !stem.empty() && absl::ascii_islower(name[stem.size() - 1]);
  return stem.empty() || !absl::ascii_isalpha(stem.back()) || capital || stem == "user" ||
         stem == "item" || stem == "movie" || stem == "product";
}

// `values` are different whole numbers, from `rows` rows.
bool AreSpreadLikeIds(std::vector<double> values, std::size_t rows) {
  const std::size_t count = values.size();
  if (count < 20) return false;
  std::ranges::sort(values);
  // A count has many small values, and a measurement many repeats.
  const bool scattered = count >= 50 && count * 4 >= rows && values.back() >= 1000;
  const bool all_different = count >= 50 && count == rows;
  // Codes come again and again with wide gaps between them. So do prices, which are round.
  const std::size_t round = std::ranges::count_if(
      values, [](double value) { return std::fmod(value, 5) == 0 || std::fmod(value, 10) == 9; });
  const bool coded = count * 2 <= rows && values[count / 2] >= 1000 && round * 3 < count * 2 &&
                     values.back() - values.front() >= 10 * static_cast<double>(count);
  return scattered || all_different || coded;
}

// As a spreadsheet or pandas writes an id that it has taken for a quantity.
bool IsFormattedWhole(std::string_view cell) {
  if (cell.ends_with(".0")) {
    return cell.size() > 2 && cell.find_first_not_of(kDigitCharacters) == cell.size() - 2;
  }
  const std::size_t last = cell.find_last_not_of(kDigitCharacters);
  return last != std::string_view::npos && last > 0 && last + 4 == cell.size() &&
         LooksNumeric(cell);
}

class ColumnTally {
 public:
  void Add(std::string_view cell, const TableOptions& options) {
    if (cell.empty()) return;
    if (!options.na_is_text && IsMissingText(cell)) {
      column_.has_na = true;
      return;
    }
    ++column_.filled;
    // Most cells of most tables, which need not be told apart.
    if (double value = 0; fractions_ >= kSurveyedRows / 8 && plain_.ReadPlain(cell, value)) {
      ++fractions_;
    } else if (++counts_[absl::string_view(cell.data(), cell.size())] == 1) {
      fractions_ += plain_.ReadPlain(cell, value) && value != std::floor(value);
    }
  }
  void AddList() { column_.has_lists = true; }

  Survey::Column Finish(const std::string& name, const TableOptions& options) {
    std::array<std::size_t, 4> kinds{};
    std::size_t word_cells = 0;
    std::size_t several = 0;
    std::size_t ids = 0;
    std::vector<double> wholes;
    // Some addresses read as thousands, as 192.168.100.200 does. Then most others do not.
    std::ptrdiff_t dotted_lead = 0;
    for (const auto& entry : counts_) {
      if (IsDotted(entry.first)) dotted_lead += LooksNumeric(entry.first) ? -1 : 1;
    }
    for (const auto& [cell, count] : counts_) {
      double value = 0;
      const bool plain = plain_.ReadPlain(cell, value);
      CellKind kind = plain ? CellKind::kNumber : KindOfCell(cell, options.tag_separator);
      if (dotted_lead > 0 && IsDotted(cell)) kind = CellKind::kWord;
      column_.longest = std::max(column_.longest, cell.size());
      ++kinds[static_cast<int>(kind)];
      if (plain && value >= 0 && value == std::floor(value)) wholes.push_back(value);
      const bool formatted = kind == CellKind::kNumber && IsFormattedWhole(cell);
      ids += formatted || cell.find_first_not_of(kDigitCharacters) == std::string::npos;
      if (formatted) column_.formatted_id = std::max(column_.formatted_id, cell);
      if (kind == CellKind::kWord) word_cells += count;
      if (plain || cell.find(options.tag_separator) == std::string::npos) continue;
      several += count;
      if (column_.several.empty() || cell < column_.several) column_.several = cell;
    }
    if (several * 20 < column_.filled) column_.several.clear();
    if (ids < counts_.size()) column_.formatted_id.clear();
    const auto [words, numbers, measures, marks] = kinds;
    // Some hashes are all digits, and some names read as measures: 9th, 720p.
    column_.is_text = words > 0 && words >= 4 * std::max(numbers, fractions_) &&
                      words >= 2 * (numbers + measures) && word_cells * 4 >= column_.filled;
    column_.is_text = column_.is_text || (words > 0 && numbers + measures == 0);
    column_.only_truths = !counts_.empty() && std::ranges::all_of(counts_, [](const auto& entry) {
      const std::string lower = absl::AsciiStrToLower(entry.first);
      return IsYesOrNo(lower) || lower == "true" || lower == "false";
    });
    column_.values = counts_.size();
    if (counts_.size() == 1) column_.only_value = counts_.begin()->first;
    column_.looks_like_id =
        !wholes.empty() && wholes.size() + marks == counts_.size() &&
        (IsNamedAsId(name) || AreSpreadLikeIds(std::move(wholes), column_.filled));
    return column_;
  }

 private:
  NumberReader plain_;
  Survey::Column column_;
  absl::flat_hash_map<std::string, std::size_t> counts_;
  std::size_t fractions_ = 0;
};

// Returns whether there were enough rows.
bool TallyRows(Records& records, const std::vector<std::string>& names, const TableOptions& options,
               Survey& survey) {
  std::vector<ColumnTally> tallies;
  std::size_t rows = 0;
  while (rows < kSurveyedRows && records.Next().value_or(false)) {
    const std::vector<std::string_view>& cells = records.cells();
    if (survey.first_row_columns == 0) survey.first_row_columns = cells.size();
    if (std::ranges::equal(cells, names)) continue;  // Where files were joined.
    ++rows;
    tallies.resize(names.size());
    for (std::size_t i = 0; i < std::min(cells.size(), names.size()); ++i) {
      if (records.list(i).empty()) {
        tallies[i].Add(cells[i], options);
      } else {
        tallies[i].AddList();
      }
    }
  }
  tallies.resize(names.size());
  survey.columns.clear();
  for (std::size_t i = 0; i < names.size(); ++i) {
    survey.columns.push_back(tallies[i].Finish(names[i], options));
  }
  return rows == kSurveyedRows;
}

}  // namespace

Survey SurveyRecords(Records& records, const std::vector<std::string>& names,
                     const TableOptions& options) {
  Survey survey;
  TallyRows(records, names, options, survey);
  return survey;
}

absl::StatusOr<Survey> SurveyRows(LineReader& lines,
                                  const std::function<std::unique_ptr<Records>(LineReader&)>& read,
                                  const std::vector<std::string>& names,
                                  const TableOptions& options) {
  Survey survey;
  for (std::size_t bytes = kSurveyedBytes / 64;; bytes *= 2) {
    ASSIGN_OR_RETURN(std::string sample, lines.Sample(bytes));
    const bool last = lines.exhausted() || bytes >= kSurveyedBytes;
    const std::size_t breaks =
        std::max(std::ranges::count(sample, '\n'), std::ranges::count(sample, '\r'));
    if (!last && breaks < kSurveyedRows) continue;
    std::istringstream in(std::move(sample));
    LineReader sampled(in);
    if (TallyRows(*read(sampled), names, options, survey) || last) return survey;
  }
}

}  // namespace priorstream::replay
