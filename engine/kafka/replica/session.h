#ifndef PRIORSTREAM_KAFKA_REPLICA_SESSION_H_
#define PRIORSTREAM_KAFKA_REPLICA_SESSION_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "core/replica.h"
#include "kafka/cleanup.h"
#include "kafka/replica/applier.h"
#include "kafka/replica/desk.h"
#include "kafka/replica/outbox.h"
#include "kafka/replica/prior.h"
#include "kafka/replica/stored.pb.h"

namespace priorstream::kafka::replica {

// What must be equal for two workers to reach the same bits.
std::string ThisBuild();

// What outlasts a session.
struct Station {
  const WorkerOptions& options;
  const Topics& topics;
  store::Database& database;
  Progress& progress;
  Calls& calls;
  Desk& desk;
};

// A time in which this worker alone can write checkpoints.
struct Term {
  Transactor transactor;
  // The changelog's last.
  stored::Checkpoint head = {};
  std::stop_source end = {};
};

// One replica, from its restore on. One thread applies the input as it comes, whichever worker
// writes the outputs: an event that is in the topic is never taken back, so neither is its effect.
// Another thread takes the checkpoints. The methods are for the worker's own.
class Session {
 public:
  // With `reuse`, it goes on from what the database has, if that is of any use.
  Session(const Station& station, stored::Founding founding, stored::Checkpoint known, bool reuse);
  ~Session();

  struct State {
    // Not OK once it has stopped for good.
    absl::Status failure;
    // Set once the replica is loaded.
    std::optional<stored::Descent> descent;
    // It has caught up once, and is shown to callers.
    bool ready = false;
    // The offset that it needs next, if the input no longer has that.
    std::optional<std::int64_t> gap;
  };
  State state() const;

  // Whether a state that descends so can bring the changelog on from `checkpoint`.
  static bool Continues(const stored::Descent& descent, const stored::Checkpoint& checkpoint);

  // The changelog's last checkpoint, and the term of this worker or null.
  void Follow(const stored::Checkpoint& known, std::shared_ptr<Term> term);
  // Goes on past that gap.
  void Skip(std::int64_t gap);

  Outbox& outbox() { return outbox_; }
  // For followers, if there is a new one.
  std::optional<std::string> TakePrior();

  // Stops learning.
  void Halt();
  // Then takes a last checkpoint. In a term, the outbox must be empty.
  void Finish();

 private:
  using Clock = Progress::Clock;
  // What the applying thread works with.
  struct Input;

  static constexpr std::string_view kDescentKey = "zzd";

  // Begins a lineage, the same as any other worker would that has this `cause` at `from`.
  static void Branch(const stored::Checkpoint& from, const std::string& cause,
                     stored::Descent& descent);
  void Guard(const absl::Status& status);
  absl::Status Load(const std::stop_token& stop, bool reuse);
  absl::StatusOr<std::optional<stored::Descent>> Reusable(const stored::Checkpoint& known) const;
  absl::Status Learn(const std::stop_token& stop);
  absl::Status LearnSome(Input& input, const std::stop_token& stop);
  absl::Status CrossGap(Input& input, const std::stop_token& stop);
  void NoteProgress(Input& input);

  absl::Status Keep(const std::stop_token& stop);
  absl::Status Checkpoint(bool sends);

  const Station station_;
  const stored::Founding founding_;
  std::unique_ptr<core::Replica> replica_;
  // That of the checkpoint that it has restored, which may be later than `known_` for a moment.
  std::int64_t restored_offset_ = -1;
  Outbox outbox_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  State state_;
  stored::Checkpoint known_;
  std::shared_ptr<Term> term_;
  std::optional<std::int64_t> skips_;
  bool checkpoint_wanted_ = false;
  bool prior_wanted_ = false;
  std::optional<std::string> prior_;

  std::jthread learning_;
  std::jthread keeping_;
};

}  // namespace priorstream::kafka::replica

#endif  // PRIORSTREAM_KAFKA_REPLICA_SESSION_H_
