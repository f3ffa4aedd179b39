#ifndef PRIORSTREAM_TESTS_SUPPORT_FAULTY_DISK_H_
#define PRIORSTREAM_TESTS_SUPPORT_FAULTY_DISK_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "store/disk.h"
#include "support/files.h"

namespace priorstream::test {

// The real files below `root`, behind a layer that can fail and that knows which
// bytes and which names have been synced. What is there at first counts as synced.
class FaultyDisk {
 public:
  enum class Fault { kFull, kError };

  explicit FaultyDisk(const std::string& root);
  ~FaultyDisk();

  store::Disk disk() const { return store::Disk(env_.get()); }

  // After `operations` more writes, syncs, renames or deletions, all of them fail.
  void FailAfter(std::int64_t operations, Fault fault = Fault::kError);
  // The next one finds the disk full, and no later one does.
  void FailOnce();
  void Mend();
  bool has_failed() const;

  // Is called before each sync of a file, with its path. Set it while nothing writes.
  void OnSync(std::function<void(const std::string&)> hook);

  // What a power cut now might leave. With a seed of 0, that is only what was
  // synced. Otherwise a file may also keep some later bytes, the last of them
  // garbled, and a directory may keep its later names.
  Tree AfterPowerCut(std::uint64_t seed) const;

 private:
  class Layer;
  std::shared_ptr<Layer> layer_;
  std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace priorstream::test

#endif  // PRIORSTREAM_TESTS_SUPPORT_FAULTY_DISK_H_
