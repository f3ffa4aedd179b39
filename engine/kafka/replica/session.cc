// A session's beginning and end, and its checkpoints.

#include "kafka/replica/session.h"

#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "core/tuning.h"
#include "gibbs/kernels.h"
#include "kafka/replica/changelog.h"
#include "server/log.h"

namespace priorstream::kafka::replica {

std::string ThisBuild() {
  return absl::StrCat(core::ThisRelease(), " (", gibbs::KernelName(), " kernels)");
}

Session::Session(const Station& station, stored::Founding founding, stored::Checkpoint known,
                 bool reuse)
    : station_(station), founding_(std::move(founding)), known_(std::move(known)) {
  learning_ = std::jthread([this, reuse](const std::stop_token& stop) {
    const absl::Status loaded = Load(stop, reuse);
    Guard(loaded.ok() ? Learn(stop) : loaded);
  });
  keeping_ = std::jthread([this](const std::stop_token& stop) { Guard(Keep(stop)); });
}

Session::~Session() {
  Halt();
  station_.desk.Show(nullptr);
  // A checkpoint that is on its way is given up.
  if (term_ != nullptr) term_->end.request_stop();
  keeping_ = {};
}

void Session::Guard(const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  if (!absl::IsCancelled(status)) state_.failure.Update(status);
}

Session::State Session::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

bool Session::Continues(const stored::Descent& descent, const stored::Checkpoint& checkpoint) {
  return checkpoint.lineage() == descent.lineage() ||
         (checkpoint.lineage() == descent.former_lineage() &&
          checkpoint.offset() <= descent.former_offset());
}

void Session::Follow(const stored::Checkpoint& known, std::shared_ptr<Term> term) {
  const std::lock_guard lock(mutex_);
  known_ = known;
  if (term != term_) prior_wanted_ = true;
  term_.swap(term);
}

void Session::Skip(std::int64_t gap) {
  const std::lock_guard lock(mutex_);
  skips_ = gap;
  changed_.notify_all();
}

std::optional<std::string> Session::TakePrior() {
  const std::lock_guard lock(mutex_);
  return std::exchange(prior_, std::nullopt);
}

void Session::Halt() { learning_ = {}; }

void Session::Finish() {
  keeping_ = {};
  const State last = state();
  const bool is_kept = term_ != nullptr || !station_.options.data_dir.empty();
  if (is_kept && last.descent && last.failure.ok()) Guard(Checkpoint(/*sends=*/true));
}

absl::StatusOr<std::optional<stored::Descent>> Session::Reusable(
    const stored::Checkpoint& known) const {
  // More would take longer to learn again than most changelogs take to read.
  constexpr std::int64_t kMostEventsBehind = 5'000'000;
  stored::Descent descent;
  RETURN_IF_ERROR(station_.database.Get(kDescentKey, [&](std::string_view value) {
    descent.ParseFromString(std::string(value));
    return absl::OkStatus();
  }));
  ASSIGN_OR_RETURN(const auto position, core::Replica::PositionOf(station_.database));
  // One that is ahead of the outputs could not make them again.
  const bool usable = descent.group() == founding_.group() && descent.build() == ThisBuild() &&
                      Continues(descent, known) && position.offset <= station_.progress.outputs &&
                      known.offset() - position.offset <= kMostEventsBehind;
  return usable ? std::optional(descent) : std::nullopt;
}

void Session::Branch(const stored::Checkpoint& from, const std::string& cause,
                     stored::Descent& descent) {
  const std::string text = absl::StrCat(descent.lineage(), " ", from.offset(), " ", cause);
  descent.set_lineage(XXH3_64bits(text.data(), text.size()));
  descent.set_former_lineage(from.lineage());
  descent.set_former_offset(from.offset());
}

absl::Status Session::Load(const std::stop_token& stop, bool reuse) {
  const WorkerOptions& options = station_.options;
  std::unique_lock lock(mutex_);
  const stored::Checkpoint known = known_;
  lock.unlock();
  ASSIGN_OR_RETURN(std::optional<stored::Descent> descent, Reusable(known));
  if (!reuse || !descent) {
    store::Changes rest;
    ASSIGN_OR_RETURN(const stored::Checkpoint head,
                     Restore(options.cluster, options.group, station_.topics, known, stop,
                             station_.database, rest));
    restored_offset_ = head.offset();
    descent.emplace();
    descent->set_group(head.group());
    descent->set_lineage(head.lineage());
    descent->set_build(ThisBuild());
    if (head.build() != ThisBuild()) Branch(head, ThisBuild(), *descent);
    rest.Put(kDescentKey, descent->SerializeAsString());
    RETURN_IF_ERROR(station_.database.Commit(rest));
    server::Log(server::Level::kInfo, "restored from topic " + Quote(station_.topics.tasks.name));
  }
  EngineOptions engine;
  engine.data_dir = options.data_dir;
  engine.threads = options.threads;
  if (!options.data_dir.empty()) engine.memory_budget = kBudgetPerCache * options.cache_bytes;
  ASSIGN_OR_RETURN(replica_, core::Replica::Load(station_.database, engine));
  if (replica_->position().offset < 0) {
    v1::Request create;
    create.mutable_create_model()->set_model(founding_.model());
    *create.mutable_create_model()->mutable_options() = founding_.options();
    const core::Replica::Position begin{founding_.begin()};
    v1::Reply reply;
    RETURN_IF_ERROR(replica_->Apply({&create, 1}, {&begin, 1}, {&reply, 1}));
    RETURN_IF_ERROR(StatusOf(reply));
  }
  lock.lock();
  state_.descent = descent;
  changed_.notify_all();
  return absl::OkStatus();
}

absl::Status Session::Keep(const std::stop_token& stop) {
  // Checkpoints take at most a fifth of the time.
  constexpr int kRestPerWork = 4;
  constexpr auto kBetweenLooks = std::chrono::milliseconds(100);
  const auto interval = station_.options.checkpoint_interval.value_or(std::chrono::minutes(1));
  std::unique_lock lock(mutex_);
  changed_.wait(lock, stop, [&] { return state_.descent.has_value(); });
  for (Clock::time_point due = Clock::now() + interval; !stop.stop_requested();) {
    changed_.wait_for(lock, stop, kBetweenLooks, [&] { return checkpoint_wanted_; });
    const Clock::time_point start = Clock::now();
    const bool sends = std::exchange(checkpoint_wanted_, false) || start >= due;
    if (stop.stop_requested() || !(sends || replica_->crowded())) continue;
    lock.unlock();
    RETURN_IF_ERROR(Checkpoint(sends));
    const Clock::time_point end = Clock::now();
    if (sends) due = end + std::max<Clock::duration>(interval, kRestPerWork * (end - start));
    lock.lock();
  }
  return absl::OkStatus();
}

absl::Status Session::Checkpoint(bool sends) {
  ASSIGN_OR_RETURN(core::Replica::Snapshot snapshot, replica_->Checkpoint());
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Term> term = term_;
  const stored::Checkpoint known = known_;
  const stored::Descent descent = state_.descent.value_or(stored::Descent());
  lock.unlock();
  const std::uint64_t lineage = descent.lineage();
  if (known.lineage() == lineage) {
    RETURN_IF_ERROR(replica_->Settle(known.offset()));
  } else if (known.offset() > restored_offset_ && !Continues(descent, known)) {
    // It will restore before it writes a checkpoint.
    return replica_->Settle(snapshot.position.offset);
  }
  if (!sends || term == nullptr || snapshot.position.offset <= term->head.offset()) {
    return absl::OkStatus();
  }
  // Whoever restores it cannot make the outputs before it.
  const std::stop_token ended = term->end.get_token();
  while (station_.progress.outputs < snapshot.position.offset && !ended.stop_requested()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  if (ended.stop_requested()) return absl::OkStatus();
  stored::Checkpoint head = term->head;
  head.set_lineage(lineage);
  head.set_build(ThisBuild());
  absl::Status status = term->transactor.Commit([&](Writer& writer) {
    return WriteCheckpoint(station_.topics, snapshot, ended, writer, head);
  });
  if (status.ok()) {
    term->head = head;
    server::Log(server::Level::kDebug, absl::StrCat("wrote the checkpoint at ", head.offset()));
    return replica_->Settle(head.offset());
  }
  // It may have committed even so, which the next claim shows.
  term->end.request_stop();
  if (absl::IsUnavailable(status)) {
    WarnSparingly(Concern::kBroker, absl::StrCat("a checkpoint has failed: ", status.message()));
  }
  return absl::IsUnavailable(status) || absl::IsCancelled(status) ? absl::OkStatus() : status;
}

}  // namespace priorstream::kafka::replica
