#ifndef PRIORSTREAM_REPLAY_TABLE_TABLE_SOURCE_H_
#define PRIORSTREAM_REPLAY_TABLE_TABLE_SOURCE_H_

#include <functional>
#include <istream>
#include <memory>

#include "absl/status/statusor.h"
#include "replay/source.h"
#include "replay/table/options.h"

namespace priorstream::replay {

class TypedTable;

struct TableInput {
  // Must outlive the source.
  std::istream& stream;
  // Otherwise it is JSON Lines only if it begins with a brace.
  bool json_lines = false;
  // Calls its argument with the same contents from their start. Empty for a pipe.
  std::function<absl::Status(const std::function<void(std::istream&)>&)> read_again;
  // Of a table with types, which is read in place of the stream, and can always be read again.
  std::shared_ptr<TypedTable> typed{};
  std::function<absl::Status(const std::function<void(TypedTable&)>&)> read_typed_again{};
};

// Reads a table as `Observe` requests, each a run of one task's rows. The source is
// also a `BlockSource`.
absl::StatusOr<std::unique_ptr<FileSource>> OpenTable(const TableInput& input, TableOptions options,
                                                      const ModelChoice& model,
                                                      Listeners listeners);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_TABLE_SOURCE_H_
