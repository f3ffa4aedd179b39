#ifndef PRIORSTREAM_CORE_REPLICA_H_
#define PRIORSTREAM_CORE_REPLICA_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/catalog.h"
#include "core/thread_pool.h"
#include "priorstream/engine.h"
#include "store/database.h"

namespace priorstream::core {

// The models as a function of a log that is kept elsewhere, and stands in for the journal. Two
// replicas of one log are in the same state at the same position, so either can bring a copy of
// the other's database up to date. One thread applies the log, and any may call the rest.
//
// The database's keys from `kEndKey` on are not of the state. Those after "zz" are the owner's.
class Replica {
 public:
  struct Position {
    // The next to apply, or -1 before the log's beginning is known.
    std::int64_t offset = -1;
    // The owner's note of the last entry.
    std::int64_t last_offset = 0;
    std::uint64_t last_hash = 0;
  };

  // The database as it was at a checkpoint.
  struct Snapshot {
    // A key that has been deleted has no value.
    using Visitor =
        absl::FunctionRef<absl::Status(std::string_view key, std::optional<std::string_view>)>;
    // Once only. It visits at least the keys that have changed since the log was at `offset`, but
    // for those that `Complete` makes.
    absl::Status ChangesSince(std::int64_t offset, Visitor visit);

    Position position;
    store::Cursor state;
    store::Cursor lists;
  };

  // Of the state that a database holds.
  static absl::StatusOr<Position> PositionOf(const store::Database& database);
  static void SetPosition(const Position& position, store::Changes& changes);
  // Adds what a copy leaves out: the tasks' order of expiry. Its keys depend on when checkpoints
  // were taken, so one replica cannot know which of another's to delete.
  static absl::Status Complete(store::Database& copy);

  // Goes on from what `database` holds, which must outlive it. Of `options`, `data_dir` only
  // keeps backups out.
  static absl::StatusOr<std::unique_ptr<Replica>> Load(store::Database& database,
                                                       const EngineOptions& options);

  // Applies changes, each of which brings the log to its position. A change that is refused is
  // refused by every replica. After an error this one is of no more use.
  absl::Status Apply(std::span<const v1::Request> requests, std::span<const Position> positions,
                     std::span<v1::Reply> replies);
  // Past offsets that hold nothing.
  void Advance(const Position& position);
  // For the thread that applies.
  const Position& position() const { return position_; }
  // Likewise: the model's learner as it is stored, or nothing if there is no such model.
  std::optional<std::string> SavedLearner(const std::string& model) const {
    return catalog_.SavedLearner(model);
  }

  // Any verb that is not a change.
  void Read(const v1::Request& request, v1::Reply& reply);

  // Whether memory is short without a checkpoint. If none comes, `Apply` takes one.
  bool crowded() const { return commons_.changed_bytes >= changed_limit_; }
  absl::StatusOr<Snapshot> Checkpoint();
  // No later snapshot is asked for the changes up to `offset`.
  absl::Status Settle(std::int64_t offset);

 private:
  Replica(store::Database& database, const EngineOptions& options);
  // Needs both locks, and lets go of any `applying` once the state is sealed.
  absl::Status Store(std::unique_lock<std::mutex>* applying);
  absl::Status ListKeys(std::int64_t offset, store::Changes& changes) const;
  absl::Status Backup(const std::string& directory, v1::BackupReply& reply);
  void EvictExcess() { catalog_.EvictDownTo(resident_limit_); }

  store::Database& database_;
  const std::string data_dir_;
  const std::size_t resident_limit_;
  const std::size_t changed_limit_;
  ThreadPool pool_;
  Commons commons_;
  Catalog catalog_{commons_};

  // Locked in this order.
  std::mutex applying_;
  std::mutex storing_;
  Position position_;
};

}  // namespace priorstream::core

#endif  // PRIORSTREAM_CORE_REPLICA_H_
