#include "replay/table/tabbed.h"

#include "replay/table/options.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

class TabbedCutter {
 public:
  TabbedCutter(std::string_view text, char line_break, CopiedCells& cells)
      : text_(text), line_break_(line_break), cells_(cells) {}

  TabbedRow Cut(std::size_t width) {
    cells_.Clear();
    for (std::size_t at = 0;; ++at) {
      const std::size_t cell_begin = cells_.text.size();
      if (!TakeQuoted(at)) {
        cells_.text.resize(cell_begin);
        const std::size_t begin = at;
        while (!EndsCell(at)) ++at;
        cells_.text += Trim(text_.substr(begin, at - begin));
      }
      cells_.EndCell();
      const std::size_t most = cells_.text.size() > cell_begin ? width : kMostColumns;
      if (At(at) != '\t' || cells_.ends.size() > most) return {at, wants_more_};
    }
  }

 private:
  // If a whole quoted cell begins at `begin`, copies it and moves `begin` to its end.
  bool TakeQuoted(std::size_t& begin) {
    std::size_t at = AfterSpaces(begin);
    if (At(at++) != '"') return false;
    bool has_tab = false;
    bool has_line_break = false;
    for (; At(at) != '"' || At(++at) == '"'; ++at) {
      has_tab = has_tab || At(at) == '\t';
      has_line_break = has_line_break || At(at) == line_break_;
      if (at == text_.size() || (has_tab && has_line_break)) return false;
      cells_.text += text_[at];
    }
    at = AfterSpaces(at);
    if (!EndsCell(at)) return false;
    begin = at;
    return true;
  }

  std::size_t AfterSpaces(std::size_t at) {
    while (At(at) == ' ') ++at;
    return at;
  }
  bool EndsCell(std::size_t at) { return At(at) == '\t' || At(at) == '\n' || At(at) == '\r'; }
  // The text is followed by the end of a line.
  char At(std::size_t at) {
    if (at < text_.size()) return text_[at];
    wants_more_ = true;
    return '\n';
  }

  const std::string_view text_;
  const char line_break_;
  CopiedCells& cells_;
  bool wants_more_ = false;
};

}  // namespace

TabbedRow CutTabbedRow(std::string_view text, char line_break, std::size_t width,
                       CopiedCells& cells) {
  return TabbedCutter(text, line_break, cells).Cut(width);
}

}  // namespace priorstream::replay
