#ifndef PRIORSTREAM_CORE_RECOVERY_H_
#define PRIORSTREAM_CORE_RECOVERY_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/catalog.h"
#include "store/directory.h"
#include "store/journal.h"

namespace priorstream::core {

// Loads the last checkpoint into an empty catalog, applies the journal to it up to
// `limit`, and returns where that ends. Writes nothing.
//
// `release` applies what it or any earlier release wrote, so it must go on taking
// every request that they took. A later one's entries may hold what it cannot read.
absl::StatusOr<store::JournalPosition> RecoverCatalog(const store::Directory& directory,
                                                      const std::string& release,
                                                      std::optional<store::JournalPosition> limit,
                                                      Commons& commons, Catalog& catalog);

}  // namespace priorstream::core

#endif  // PRIORSTREAM_CORE_RECOVERY_H_
