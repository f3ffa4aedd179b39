#ifndef PRIORSTREAM_REPLAY_EXPORT_H_
#define PRIORSTREAM_REPLAY_EXPORT_H_

#include <cstdint>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "replay/output_file.h"
#include "replay/source.h"

// Writing a source to a file. Each function returns the rows or requests that it
// wrote, and leaves `Commit` to the caller.
namespace priorstream::replay {

// Fails if the name promises a format that is not written here.
absl::Status CheckExportName(const std::string& path);

absl::StatusOr<std::uint64_t> WriteRecording(const std::string& model,
                                             const v1::ModelOptions& options, Source& source,
                                             OutputFile& file);

// Copies a recording's requests up to any damage, which goes to `damage`.
absl::StatusOr<std::uint64_t> SalvageRecording(std::istream& in, OutputFile& file,
                                               absl::Status& damage);

// The columns that a table needs besides the task, the label and the dense features.
struct TableShape {
  bool weights = false;
  bool offsets = false;
  bool times = false;
  std::set<std::string> numbers;
  // Text, whether it comes by name, in lists or as a shared column.
  std::set<std::string> categories;
  // Those of them that come in lists.
  std::set<std::string> lists;
  // Whether any row's task is not `kOnlyTask`.
  bool tasks = false;
  // A column with a list that cannot be told apart again once it is joined by bars.
  std::string barred_list;
  // Changes that are not rows, which a table cannot hold.
  std::uint64_t other_changes = 0;
};
absl::StatusOr<TableShape> FindShape(Source& source);

// Writes the source's scored rows under a header.
absl::StatusOr<std::uint64_t> WriteTable(const v1::ModelOptions& options, const TableShape& shape,
                                         Source& source, OutputFile& file);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_EXPORT_H_
