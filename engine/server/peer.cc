#include "server/peer.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/log.h"

namespace priorstream::server {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kLinger = std::chrono::seconds(2);
// The stall timeout of a server that is stopping.
constexpr milliseconds kStopGrace = std::chrono::seconds(5);
// Once a peer has let that pass, for those that waited for its room.
constexpr milliseconds kLateStopGrace(500);

}  // namespace

void Hub::ResumeWaiting() {
  if (waiting.empty() || !(budget.has_room() || stopping)) return;
  asio::post(io, [resumed = std::exchange(waiting, {})] {
    for (const std::shared_ptr<Peer>& peer : resumed) peer->Guard([&] { peer->Resume(); });
  });
}

Peer::Peer(Hub& hub, Accepted accepted)
    : hub_(hub),
      socket_(std::move(accepted.socket)),
      name_(std::move(accepted.name)),
      count_(accepted.count),
      share_(hub.budget),
      trusted_(hub.options.token.empty()) {
  Log(Level::kDebug, "connected to " + name_);
  hub_.peers.insert(this);
  ++*count_;
}

Peer::~Peer() {
  hub_.peers.erase(this);
  Hold(0);
  --*count_;
}

void Peer::Expect(Expecting expecting) {
  expecting_ = expecting;
  since_ = Clock::now();
}

void Peer::CheckDeadline(Clock::time_point now) {
  if (expecting_ == Expecting::kNothing) return;
  const bool idle = expecting_ == Expecting::kRequest;
  milliseconds limit = idle && trusted_ ? hub_.options.idle_timeout : hub_.options.stall_timeout;
  const milliseconds grace = hub_.grace_spent ? kLateStopGrace : kStopGrace;
  if (hub_.stopping && (limit == milliseconds(0) || limit > grace)) limit = grace;
  if (expecting_ == Expecting::kHangUp) limit = kLinger;
  if (limit == milliseconds(0) || now - since_ < limit) return;
  if (hub_.stopping && expecting_ == Expecting::kReading &&
      now - hub_.stopping_since >= kStopGrace) {
    hub_.grace_spent = true;
  }
  if (expecting_ != Expecting::kHangUp) {
    const char* what = expecting_ == Expecting::kReading ? "it left replies unread"
                       : idle                            ? "it was idle"
                                                         : "it left a request unfinished";
    ReportDrop(idle ? "idle" : "stalled", absl::StrCat(what, " for ", limit.count(), " ms"));
  }
  Close();
}

void Peer::Hold(std::size_t bytes) {
  share_.Set(bytes);
  hub_.gateway.metrics().SetLoad(hub_.peers.size(), hub_.budget.used());
  hub_.ResumeWaiting();
}

bool Peer::MayRead(bool unfinished) {
  if (share_.MayRead(unfinished)) return true;
  if (unfinished && !std::exchange(waiting_, true)) hub_.waiting.push_back(shared_from_this());
  return false;
}

void Peer::Resume() {
  if (std::exchange(waiting_, false) && !ended_) Advance();
}

void Peer::Offload(std::function<void()> work, std::function<void()> then) {
  auto attempt = [this, work = std::move(work)] {
    try {
      work();
    } catch (const std::exception&) {
      thrown_ = std::current_exception();
    }
  };
  // It is emptied here, so that a peer is never destroyed on a worker.
  auto finish = std::make_shared<std::function<void()>>(Handler([this, then = std::move(then)] {
    if (thrown_) std::rethrow_exception(thrown_);
    then();
  }));
  auto announce = [guard = asio::make_work_guard(hub_.io), finish] {
    asio::post(guard.get_executor(), [finish] { std::exchange(*finish, nullptr)(); });
  };
  hub_.workers.Submit({std::move(attempt), std::move(announce)});
}

// Without a farewell, which would say that no unanswered request has run.
void Peer::Abandon(const std::exception& error) {
  Close();
  ReportDrop("failed", absl::StrCat("the server failed while serving it: ", error.what()));
}

// Closing a socket that has input unread resets it, which throws away output that
// is still on its way. So the input is read until the peer hangs up.
void Peer::Finish() {
  ErrorCode error;
  int undelivered = 0;
  if (hub_.stopping && ioctl(socket_.native_handle(), SIOCOUTQ, &undelivered) == 0 &&
      undelivered == 0 && socket_.available(error) == 0) {
    return Close();
  }
  ended_ = true;
  socket_.cancel(error);
  socket_.shutdown(Socket::shutdown_send, error);
  Expect(Expecting::kHangUp);
  Discard();
}

void Peer::Discard() {
  socket_.async_read_some(asio::buffer(discarded_),
                          [self = shared_from_this()](const ErrorCode& error, std::size_t) {
                            if (!error) self->Discard();
                          });
}

void Peer::Close() {
  ended_ = true;
  expecting_ = Expecting::kNothing;
  // Its own worker may be waiting for this room.
  kept_.clear();
  ErrorCode ignored;
  socket_.close(ignored);
}

void Peer::ReportDrop(const std::string& reason, const std::string& detail) {
  hub_.gateway.metrics().CountDrop(reason);
  Level level = Level::kDebug;
  // Peers must not be able to fill the log.
  if (const auto now = Clock::now(); reason != "idle" && now >= hub_.next_drop_line) {
    hub_.next_drop_line = now + std::chrono::seconds(1);
    level = reason == "failed" ? Level::kError : Level::kWarning;
  }
  Log(level, absl::StrCat("dropped ", name_, ": ", detail));
}

}  // namespace priorstream::server
