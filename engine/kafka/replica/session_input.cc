// How a session reads its input.

#include <algorithm>
#include <deque>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "kafka/replica/session.h"
#include "server/log.h"

namespace priorstream::kafka::replica {

struct Session::Input {
  Place place;
  CleanupWatch cleanup;
  Reader reader;
  // Its messages must not outlive the reader.
  Applier applier;
  PriorWatch prior;
  Holes holes = {};
  // The input's ends that have yet to be reached, each with a time before it was asked for.
  std::deque<std::pair<std::int64_t, Clock::time_point>> ends = {};
  Clock::time_point next_end = {};
  Clock::time_point next_prior = {};

  absl::Status Start(const core::Replica::Position& at) {
    server::Log(server::Level::kInfo,
                absl::StrCat("reading ", place.Name(), " from offset ", at.offset));
    return reader.StartExactly(place, at.offset, {at.last_offset, at.last_hash});
  }
};

absl::Status Session::Learn(const std::stop_token& stop) {
  const WorkerOptions& options = station_.options;
  // Only the worker that writes the checkpoints may decide to go past a gap.
  Cluster strict = options.cluster;
  std::erase_if(strict.properties, SkipsGaps);
  ASSIGN_OR_RETURN(Admin admin, Admin::Make(options.cluster, stop));
  ASSIGN_OR_RETURN(Reader reader, Reader::Make(strict, options.group, true));
  Input input{{station_.topics.input.name, 0},
              {std::move(admin), station_.topics},
              std::move(reader),
              {station_.topics, founding_, *replica_, station_.calls, options.threads},
              PriorWatch(founding_.model())};
  RETURN_IF_ERROR(input.Start(replica_->position()));
  while (!stop.stop_requested()) {
    RETURN_IF_ERROR(input.cleanup.CheckAtTimes());
    if (outbox_.full()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    } else {
      RETURN_IF_ERROR(LearnSome(input, stop));
    }
    NoteProgress(input);
  }
  return absl::OkStatus();
}

absl::Status Session::LearnSome(Input& input, const std::stop_token& stop) {
  const std::int64_t begin = replica_->position().offset;
  std::int64_t next = begin;
  bool hole = false;
  bool gap = false;
  std::chrono::milliseconds wait(50);
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(std::optional<Message> message, input.reader.Next(std::exchange(wait, {})));
    gap = message && message->is_gap();
    if (!message || gap) break;
    if (message->offset() > next) {
      hole = true;
      input.holes.Note(input.place, next, message->offset());
    }
    next = std::max(next, message->next_offset());
    more = !message->is_end() && input.applier.Add(*std::move(message));
  }
  // The state moves past a hole only once the input is known not to be compacted.
  if (hole) RETURN_IF_ERROR(input.cleanup.admin().Patiently([&] { return input.cleanup.Check(); }));
  if (next > begin) {
    Progress& progress = station_.progress;
    progress.end = std::max(progress.end.load(), next);
    progress.applied = std::max(progress.applied.load(), next);
    ASSIGN_OR_RETURN(Batch batch, input.applier.Apply(progress.outputs));
    // Kafka may delete the markers of transactions, and a position before them would look lost.
    const core::Replica::Position last = replica_->position();
    if (last.offset < next) replica_->Advance({next, last.last_offset, last.last_hash});
    batch.end = next;
    if (next > progress.outputs) outbox_.Add(std::move(batch));
  }
  return gap ? CrossGap(input, stop) : absl::OkStatus();
}

absl::Status Session::CrossGap(Input& input, const std::stop_token& stop) {
  const std::int64_t from = replica_->position().offset;
  std::unique_lock lock(mutex_);
  state_.gap = from;
  if (!changed_.wait(lock, stop, [&] { return skips_ == from; })) return Stopped();
  lock.unlock();
  Admin& admin = input.cleanup.admin();
  Admin::Bounds bounds;
  RETURN_IF_ERROR(admin.Patiently([&] {
    ASSIGN_OR_RETURN(bounds, admin.BoundsOf(input.place, std::chrono::seconds(2)));
    return absl::OkStatus();
  }));
  if (bounds.begin <= from) return MadeAnew(input.place, from);
  server::Log(server::Level::kWarning,
              absl::StrCat("offsets ", from, " to ", bounds.begin - 1, " of ", input.place.Name(),
                           " were deleted unread; going on without them"));
  lock.lock();
  stored::Descent descent = state_.descent.value_or(stored::Descent());
  Branch(known_, absl::StrCat(from, " ", bounds.begin), descent);
  state_.descent = descent;
  state_.gap.reset();
  lock.unlock();
  store::Changes changes;
  changes.Put(kDescentKey, descent.SerializeAsString());
  RETURN_IF_ERROR(station_.database.Write(changes));
  replica_->Advance({bounds.begin});
  outbox_.Add({bounds.begin});
  lock.lock();
  checkpoint_wanted_ = true;
  lock.unlock();
  RETURN_IF_ERROR(input.reader.Stop(input.place));
  return input.Start(replica_->position());
}

void Session::NoteProgress(Input& input) {
  constexpr auto kBetweenEnds = std::chrono::milliseconds(200);
  constexpr auto kBetweenPriors = std::chrono::milliseconds(500);
  Progress& progress = station_.progress;
  const Clock::time_point now = Clock::now();
  if (now >= input.next_end) {
    const auto bounds = input.cleanup.admin().BoundsOf(input.place, std::chrono::seconds(1));
    input.next_end = Clock::now() + kBetweenEnds;
    if (bounds.ok()) {
      progress.end = std::max(progress.end.load(), bounds->end);
      if (!input.ends.empty() && input.ends.back().first == bounds->end) input.ends.pop_back();
      input.ends.emplace_back(bounds->end, now);
    }
  }
  const std::int64_t offset = replica_->position().offset;
  for (; !input.ends.empty() && input.ends.front().first <= offset; input.ends.pop_front()) {
    progress.fresh = input.ends.front().second;
  }

  std::unique_lock lock(mutex_);
  // No caller is shown a state that is older than the outputs, or than an earlier session's.
  const bool becomes_ready = !state_.ready && progress.end >= 0 && offset >= progress.outputs &&
                             offset >= progress.applied;
  state_.ready = state_.ready || becomes_ready;
  if (std::exchange(prior_wanted_, false)) input.prior.Forget();
  const bool publishes = term_ != nullptr && state_.ready && now >= input.next_prior;
  lock.unlock();
  if (becomes_ready) station_.desk.Show(replica_.get());
  if (!publishes) return;
  std::optional<std::string> prior = input.prior.Look(*replica_);
  // It may be large.
  input.next_prior = now + std::max<Clock::duration>(kBetweenPriors, 50 * (Clock::now() - now));
  lock.lock();
  if (prior) prior_ = std::move(prior);
}

}  // namespace priorstream::kafka::replica
