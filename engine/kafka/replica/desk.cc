#include "kafka/replica/desk.h"

#include <algorithm>
#include <cmath>
#include <shared_mutex>

#include "api/messages.h"
#include "core/checks.h"

namespace priorstream::kafka::replica {
namespace {

constexpr char kNotReady[] = "this worker is still catching up with its group";
// Beyond this, a worker is not one to send requests to.
constexpr auto kStalest = std::chrono::seconds(10);

}  // namespace

std::chrono::duration<double> Progress::staleness() const {
  using Seconds = std::chrono::duration<double>;
  const Clock::time_point time = fresh;
  return time == Clock::time_point() ? Seconds(INFINITY) : Seconds(Clock::now() - time);
}

void Desk::Show(core::Replica* replica) {
  const std::lock_guard lock(showing_);
  replica_ = replica;
}

void Desk::Report(std::string trouble) {
  const std::lock_guard lock(mutex_);
  trouble_ = std::move(trouble);
}

void Desk::CallMany(std::span<const v1::Request> requests, std::span<v1::Reply> replies) {
  // For all of them, so that none overtakes one that was refused.
  const bool ready = replica_ != nullptr;
  const auto is_event = [&](const v1::Request& request) {
    return ready && IsChange(request) && core::CheckEnvelope(request).ok();
  };
  for (std::size_t done = 0; done < requests.size();) {
    const auto rest = requests.subspan(done);
    const auto count =
        static_cast<std::size_t>(std::ranges::find_if_not(rest, is_event) - rest.begin());
    if (count > 0) {
      calls_.Run(rest.first(count), replies.subspan(done, count));
    } else {
      Read(requests[done], replies[done]);
    }
    done += std::max<std::size_t>(count, 1);
  }
}

void Desk::Read(const v1::Request& request, v1::Reply& reply) {
  const std::shared_lock lock(showing_);
  core::Replica* replica = replica_;
  // Until it has once reached the input's end, it may lack a change that it has acknowledged.
  const double staleness = progress_.staleness().count();
  if (replica != nullptr && !IsChange(request) && (request.has_stats() || staleness < INFINITY)) {
    reply.set_stale_seconds(staleness);
    replica->Read(request, reply);
  } else {
    reply.Clear();
    reply.set_id(request.id());
    absl::Status status = core::CheckEnvelope(request);
    if (!request.has_stats() || !request.stats().model().empty()) {
      status.Update(absl::UnavailableError(kNotReady));
    }
    if (!status.ok()) SetError(status, reply);
  }
  if (request.has_stats() && reply.code() == 0) Describe(*reply.mutable_stats());
}

void Desk::Describe(v1::StatsReply& stats) {
  v1::StatsReply::Partition& partition = *stats.add_partitions();
  partition.set_topic(topic_);
  partition.set_standby(!progress_.active);
  partition.set_restoring(replica_ == nullptr);
  if (const std::int64_t end = progress_.end; end >= 0) {
    partition.set_lag(std::max<std::int64_t>(end - progress_.outputs, 0));
  }
  if (replica_ == nullptr) return stats.set_write_failure(kNotReady);
  partition.set_stale_seconds(progress_.staleness().count());
  const std::lock_guard lock(mutex_);
  stats.set_write_failure(progress_.staleness() > kStalest
                              ? "this worker is behind its input, or held up by a broker"
                              : trouble_);
}

}  // namespace priorstream::kafka::replica
