#ifndef PRIORSTREAM_STORE_TABLES_H_
#define PRIORSTREAM_STORE_TABLES_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "store/disk.h"

namespace rocksdb {
class Cache;
class DB;
struct Options;
}  // namespace rocksdb

// How RocksDB is to keep its tables, and what that asks of the disk.
namespace priorstream::store {

// `tables_changed` is called, from any thread, as files come and go.
rocksdb::Options OptionsFor(Disk disk, const std::shared_ptr<rocksdb::Cache>& cache,
                            std::function<void()> tables_changed);

// In bytes.
struct Shape {
  // Of level 0, and the level that it is merged into.
  std::uint64_t first = 0;
  // Of the last level, and all those above it.
  std::uint64_t last = 0;
  std::uint64_t upper = 0;
  // Below level 0.
  std::uint64_t largest_file = 0;
};
Shape ShapeOf(rocksdb::DB& db);

// Whether a step of compaction is due or under way.
bool IsCompacting(rocksdb::DB& db);

// Whether the next write should wait: RocksDB itself lets levels swell for as long
// as writes come faster than it compacts. Levels that were too large `before` the
// last write, as an earlier release leaves them, need only get back to that.
bool CompactionIsBehind(rocksdb::DB& db, const Shape& before);

// The last key of the last level's first file from `begin` on, unless no file follows it.
std::optional<std::string> EndOfSlice(rocksdb::DB& db, const std::string& begin);

// The most that a step of compaction writes before it deletes, less most of what one
// that is under way has taken already.
std::uint64_t RoomForCompaction(rocksdb::DB& db);

}  // namespace priorstream::store

#endif  // PRIORSTREAM_STORE_TABLES_H_
