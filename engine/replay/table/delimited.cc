#include <algorithm>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "csv.h"
#include "replay/table/options.h"
#include "replay/table/records.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

// A row without quoted cells is split in place, which is several times faster
// than libcsv. Every other row goes through libcsv.
class Delimited final : public Records {
 public:
  Delimited(LineReader& lines, std::string delimiter)
      : lines_(lines), delimiter_(std::move(delimiter)) {
    csv_init(&parser_, CSV_STRICT | CSV_STRICT_FINI);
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
      if (!Split(lines_.line())) RETURN_IF_ERROR(ParseQuoted());
      if (cells_.size() > kMostColumns) {
        return Fault(absl::StrCat("has more than the limit of ", kMostColumns, " columns"));
      }
    } while (std::all_of(cells_.begin(), cells_.end(), [](auto cell) { return cell.empty(); }));
    return true;
  }

 private:
  // False if a cell is quoted.
  bool Split(std::string_view rest) {
    cells_.clear();
    const bool single = delimiter_.size() == 1;
    const char separator = delimiter_.front();
    while (cells_.size() <= kMostColumns) {
      const std::size_t end = single ? rest.find(separator) : rest.find(delimiter_);
      std::string_view cell = rest.substr(0, end);
      if (!cell.empty() && (cell.front() <= '"' || cell.back() <= ' ')) {
        cell = Trim(cell);
        if (single && cell.starts_with('"')) return false;
      }
      cells_.emplace_back(cell.data(), cell.size());
      if (end == std::string_view::npos) break;
      rest.remove_prefix(end + delimiter_.size());
    }
    return true;
  }

  absl::Status ParseQuoted() {
    text_.clear();
    ends_.clear();
    row_ended_ = false;
    for (std::size_t bytes = 0; !row_ended_;) {
      const std::string_view line = lines_.whole_line();
      if (csv_parse(&parser_, line.data(), line.size(), OnCell, OnRowEnd, this) != line.size()) {
        return Fault(absl::StrCat("has a stray quote in column ", ends_.size() + 1,
                                  "; quote the whole cell, and double each quote inside it"));
      }
      if (row_ended_) break;
      bytes += line.size();
      ASSIGN_OR_RETURN(const bool more, lines_.Next());
      if (bytes > kMostRowBytes || (!more && csv_fini(&parser_, OnCell, OnRowEnd, this) != 0)) {
        return Fault(
            absl::StrCat("opens a quote in column ", ends_.size() + 1, " and never closes it"));
      }
      if (!more) break;
    }
    cells_.clear();
    std::size_t begin = 0;
    for (const std::size_t end : ends_) {
      const std::string_view cell = cells_.emplace_back(text_.data() + begin, end - begin);
      // Many programs write tabs with no quoting, so that a quote is just text.
      if (delimiter_ == "\t" && cell.find('\t') != std::string_view::npos &&
          cell.find('\n') != std::string_view::npos) {
        return Fault(absl::StrCat("opens a quote in column ", cells_.size(),
                                  " that takes in later rows; remove the quotes, or quote the "
                                  "whole cell and double them"));
      }
      begin = end;
    }
    return absl::OkStatus();
  }

  static void OnCell(void* data, std::size_t size, void* self) {
    auto& reader = *static_cast<Delimited*>(self);
    if (reader.ends_.size() > kMostColumns) return;
    reader.text_.append(static_cast<const char*>(data), size);
    reader.ends_.push_back(reader.text_.size());
  }
  static void OnRowEnd(int /*terminator*/, void* self) {
    static_cast<Delimited*>(self)->row_ended_ = true;
  }

  absl::Status Fault(const std::string& what) const {
    return absl::InvalidArgumentError(absl::StrCat("row ", line_, " ", what));
  }

  LineReader& lines_;
  const std::string delimiter_;
  csv_parser parser_{};
  // The cells of a quoted row, end to end.
  std::string text_;
  std::vector<std::size_t> ends_;
  bool row_ended_ = false;
};

}  // namespace

std::unique_ptr<Records> ReadDelimited(LineReader& lines, const std::string& delimiter) {
  return std::make_unique<Delimited>(lines, delimiter);
}

}  // namespace priorstream::replay
