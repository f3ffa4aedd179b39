#include <algorithm>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "csv.h"
#include "replay/table/options.h"
#include "replay/table/records.h"
#include "replay/table/tabbed.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

// A row without quoted cells is split in place, which is several times faster
// than libcsv. Every other row goes through libcsv, unless it has tabs for delimiters.
class Delimited final : public Records {
 public:
  Delimited(LineReader& lines, std::string delimiter, std::vector<std::string> names)
      : lines_(lines), delimiter_(std::move(delimiter)), names_(std::move(names)) {
    csv_init(&parser_, CSV_STRICT | CSV_STRICT_FINI | (in_runs_ ? CSV_EMPTY_IS_NULL : 0));
    csv_set_delim(&parser_, delimiter_.front());
    csv_set_blk_size(&parser_, std::size_t{64} << 10);
  }
  Delimited(const Delimited&) = delete;
  Delimited& operator=(const Delimited&) = delete;
  ~Delimited() override { csv_free(&parser_); }

  absl::StatusOr<bool> Next() override {
    do {
      ASSIGN_OR_RETURN(const bool more, lines_.Next());
      if (!more) return false;
      line_ = lines_.number();
      if (line_break_ == 0) {
        line_break_ = lines_.ahead().find('\n') == std::string_view::npos ? '\r' : '\n';
      }
      if (!(in_runs_ ? SplitAtSpaces(lines_.line())
                     : Split(lines_.line(), delimiter_.size() == 1))) {
        RETURN_IF_ERROR(delimiter_ == "\t" ? ParseTabbed() : ParseQuoted());
      }
      if (cells_.size() > kMostColumns) {
        return Fault(absl::StrCat("has more than the limit of ", kMostColumns, " columns"));
      }
    } while (std::all_of(cells_.begin(), cells_.end(), [](auto cell) { return cell.empty(); }));
    return true;
  }

 private:
  // False if a cell begins with a quote, and there is `quoting`.
  bool Split(std::string_view rest, bool quoting) {
    cells_.clear();
    const bool single = delimiter_.size() == 1;
    const char separator = delimiter_.front();
    while (cells_.size() <= kMostColumns) {
      const std::size_t end = single ? rest.find(separator) : rest.find(delimiter_);
      std::string_view cell = rest.substr(0, end);
      if (!cell.empty() && (cell.front() <= '"' || cell.back() <= ' ')) {
        cell = Trim(cell);
        if (quoting && cell.starts_with('"')) return false;
      }
      cells_.emplace_back(cell.data(), cell.size());
      if (end == std::string_view::npos) break;
      rest.remove_prefix(end + delimiter_.size());
    }
    return true;
  }

  bool SplitAtSpaces(std::string_view rest) {
    cells_.clear();
    for (rest = Trim(rest); !rest.empty() && cells_.size() <= kMostColumns; rest = Trim(rest)) {
      if (rest.starts_with('"')) return false;
      rest.remove_prefix(cells_.emplace_back(rest.substr(0, rest.find(' '))).size());
    }
    return true;
  }

  absl::Status ParseTabbed() {
    const std::size_t width = names_.empty() ? kMostColumns : names_.size();
    TabbedRow row;
    for (bool again = true; again;) {
      row = CutTabbedRow(lines_.ahead(), line_break_, width, copied_);
      if (!row.wants_more) break;
      ASSIGN_OR_RETURN(again, lines_.ReadAhead());
    }
    ViewCopiedCells();
    if (!names_.empty() && !FitsColumns(cells_, names_)) {
      Split(lines_.line(), /*quoting=*/false);
      return absl::OkStatus();
    }
    for (std::size_t left = row.bytes; left > lines_.line().size();) {
      left -= lines_.whole_line().size();
      RETURN_IF_ERROR(lines_.Next().status());
    }
    return absl::OkStatus();
  }

  absl::Status ParseQuoted() {
    copied_.Clear();
    row_ended_ = false;
    for (std::size_t bytes = 0; !row_ended_;) {
      const std::string_view line = lines_.whole_line();
      if (csv_parse(&parser_, line.data(), line.size(), OnCell, OnRowEnd, this) != line.size()) {
        return Fault(absl::StrCat("has a stray quote in column ", copied_.ends.size() + 1,
                                  "; quote the whole cell, and double each quote inside it"));
      }
      if (row_ended_) break;
      bytes += line.size();
      ASSIGN_OR_RETURN(const bool more, lines_.Next());
      if (bytes > kMostRowBytes || (!more && csv_fini(&parser_, OnCell, OnRowEnd, this) != 0)) {
        return Fault(absl::StrCat("opens a quote in column ", copied_.ends.size() + 1,
                                  " and never closes it"));
      }
      if (!more) break;
    }
    ViewCopiedCells();
    return absl::OkStatus();
  }

  void ViewCopiedCells() {
    cells_.clear();
    std::size_t begin = 0;
    for (const std::size_t end : copied_.ends) {
      cells_.emplace_back(copied_.text.data() + begin, end - begin);
      begin = end;
    }
  }

  static void OnCell(void* data, std::size_t size, void* self) {
    auto& reader = *static_cast<Delimited*>(self);
    CopiedCells& cells = reader.copied_;
    const bool between_spaces = reader.in_runs_ && data == nullptr;
    if (between_spaces || cells.ends.size() > kMostColumns) return;
    cells.text.append(static_cast<const char*>(data), size);
    cells.EndCell();
  }
  static void OnRowEnd(int /*terminator*/, void* self) {
    static_cast<Delimited*>(self)->row_ended_ = true;
  }

  absl::Status Fault(const std::string& what) const {
    return absl::InvalidArgumentError(absl::StrCat("row ", line_, " ", what));
  }

  LineReader& lines_;
  const std::string delimiter_;
  const bool in_runs_ = delimiter_ == kSpaces;
  const std::vector<std::string> names_;
  // What the file's lines end with, once one is read.
  char line_break_ = 0;
  csv_parser parser_{};
  CopiedCells copied_;
  bool row_ended_ = false;
};

}  // namespace

std::unique_ptr<Records> ReadDelimited(LineReader& lines, const std::string& delimiter,
                                       std::vector<std::string> names) {
  return std::make_unique<Delimited>(lines, delimiter, std::move(names));
}

bool FitsColumns(const std::vector<std::string_view>& cells,
                 const std::vector<std::string>& names) {
  const auto both = static_cast<std::ptrdiff_t>(std::min(cells.size(), names.size()));
  const auto empty = [](const auto& text) { return text.empty(); };
  return std::all_of(cells.begin() + both, cells.end(), empty) &&
         std::all_of(names.begin() + both, names.end(), empty);
}

}  // namespace priorstream::replay
