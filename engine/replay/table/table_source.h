#ifndef PRIORSTREAM_REPLAY_TABLE_TABLE_SOURCE_H_
#define PRIORSTREAM_REPLAY_TABLE_TABLE_SOURCE_H_

#include <istream>
#include <memory>

#include "absl/status/statusor.h"
#include "replay/source.h"
#include "replay/table/options.h"

namespace priorstream::replay {

// Reads a table as `Observe` requests, each a run of one task's rows. It is JSON
// Lines if `json_lines` says so or it begins with a brace. `in` must outlive it.
absl::StatusOr<std::unique_ptr<FileSource>> OpenTable(std::istream& in, bool json_lines,
                                                      TableOptions options,
                                                      const ModelChoice& model,
                                                      Listeners listeners);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_TABLE_SOURCE_H_
