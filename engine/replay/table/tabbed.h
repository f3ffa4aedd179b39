#ifndef PRIORSTREAM_REPLAY_TABLE_TABBED_H_
#define PRIORSTREAM_REPLAY_TABLE_TABBED_H_

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace priorstream::replay {

// Cells that are not views of their line, end to end.
struct CopiedCells {
  std::string text;
  std::vector<std::size_t> ends;

  void Clear() {
    text.clear();
    ends.clear();
  }
  void EndCell() { ends.push_back(text.size()); }
};

// How far `CutTabbedRow` went.
struct TabbedRow {
  // The row's size, without what ends its last line.
  std::size_t bytes = 0;
  // More text might have given another row.
  bool wants_more = false;
};

// Cuts the row with which `text` begins, up to the first cell past `width` that is not
// empty. Some programs quote cells between tabs and many do not, so a quote is text
// unless it opens a whole quoted cell. That may hold tabs or `line_break`s, but not
// both: it would then have taken in other rows.
TabbedRow CutTabbedRow(std::string_view text, char line_break, std::size_t width,
                       CopiedCells& cells);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_TABBED_H_
