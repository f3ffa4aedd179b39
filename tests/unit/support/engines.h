#ifndef PRIORSTREAM_TESTS_SUPPORT_ENGINES_H_
#define PRIORSTREAM_TESTS_SUPPORT_ENGINES_H_

#include <memory>
#include <string>

#include "core/tuning.h"
#include "priorstream/engine.h"

namespace priorstream::test {

inline EngineOptions At(const std::string& data_dir, std::size_t memory_budget = 0) {
  EngineOptions options;
  options.data_dir = data_dir;
  options.memory_budget = memory_budget;
  return options;
}

// A checkpoint every few dozen requests.
inline core::Tuning Hasty(store::Disk disk = store::Disk()) {
  core::Tuning tuning;
  tuning.disk = disk;
  tuning.journal_bytes = 4096;
  return tuning;
}

// No checkpoint but those that are asked for: between calls, no file changes.
inline core::Tuning Quiet(store::Disk disk = store::Disk()) {
  core::Tuning tuning;
  tuning.disk = disk;
  tuning.busy_time = std::chrono::hours(1);
  tuning.retry_delay = std::chrono::hours(1);
  return tuning;
}

// Throws, and so fails the test with the reason, if the engine does not open.
inline std::unique_ptr<Engine> MustOpen(const EngineOptions& options = {},
                                        const core::Tuning& tuning = Quiet()) {
  return core::OpenEngine(options, tuning).value();
}

}  // namespace priorstream::test

#endif  // PRIORSTREAM_TESTS_SUPPORT_ENGINES_H_
