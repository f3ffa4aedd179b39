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
  // Whether a change reaches the disk before it is acknowledged.
  bool sync = true;
  // Bytes. Beyond it, cold tasks stay on disk. 0: no budget.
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

  // Writes everything out and refuses further requests. The destructor does the
  // same, but cannot report a failure.
  virtual absl::Status Close() = 0;
};

}  // namespace priorstream

#endif  // PRIORSTREAM_ENGINE_H_
