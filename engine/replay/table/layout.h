#ifndef PRIORSTREAM_REPLAY_TABLE_LAYOUT_H_
#define PRIORSTREAM_REPLAY_TABLE_LAYOUT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "replay/table/options.h"

namespace priorstream::replay {

// What the first rows of a delimited table show of its form.
struct Layout {
  std::string delimiter;
  // "1", "2", ... if neither the table nor the options give any.
  std::vector<std::string> names;
  bool has_header = false;
  // Lines above the header, and lines up to the first row of data.
  std::uint64_t title_lines = 0;
  std::uint64_t leading_lines = 0;
  // The first rows of data.
  std::vector<std::vector<std::string>> rows;
};

// `sample` is whole lines from the top of the table, after `skip_rows`. The header
// is the first row that names the task and label columns, under whichever
// delimiter makes it do so. An empty `options.label` asks for no label, and in a log
// of choices the item stands in for it. Where the task is optional, the label alone may do.
absl::StatusOr<Layout> FindLayout(const std::string& sample, const TableOptions& options);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_LAYOUT_H_
