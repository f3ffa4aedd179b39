#ifndef PRIORSTREAM_ENGINE_H_
#define PRIORSTREAM_ENGINE_H_

#include <cstddef>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "priorstream/service.h"

namespace priorstream {

// No option here changes a result.
struct EngineOptions {
  // Where state is stored. Empty keeps it in memory only.
  std::string data_dir;
  // Whether a `data_dir` that is missing or unused is set up, or refused.
  bool create_if_missing = true;
  // Whether a change reaches the disk before it is acknowledged. If not, it
  // survives a crash of the process, but maybe not of the machine.
  bool sync = true;
  // Bytes. Beyond it, cold tasks stay on disk. 0: no budget. Needs `data_dir`.
  std::size_t memory_budget = 0;
  // Threads that share a batch of `Observe` requests.
  int threads = 1;
  int max_models = 1024;
};

// Named models in this process. Thread-safe: one writer at a time orders a
// model's changes, and reads wait for neither a refit nor a sync.
class Engine : public Service {
 public:
  static absl::StatusOr<std::unique_ptr<Engine>> Open(const EngineOptions& options = {});

  // Builds a new data directory from the directory that `Backup` made. A damaged
  // backup is refused, and so is a `data_dir` that holds data.
  static absl::Status Restore(const std::string& backup, const std::string& data_dir);

  // Writes everything out and refuses further requests. The destructor does the
  // same, but cannot report a failure.
  virtual absl::Status Close() = 0;
};

}  // namespace priorstream

#endif  // PRIORSTREAM_ENGINE_H_
