#include "server/peer.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/log.h"
#include "server/stop_grace.h"

namespace priorstream::server {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kLinger = std::chrono::seconds(2);

}  // namespace

void Hub::OnLoadChanged() {
  gateway.metrics().SetLoad(peers.size(), budget.used());
  if (waiting.empty() || !(budget.has_room() || stopping)) return;
  asio::post(io, [resumed = std::exchange(waiting, {})] {
    for (const std::shared_ptr<Peer>& peer : resumed) peer->Guard([&] { peer->Resume(); });
  });
}

Peer::Peer(Hub& hub, Accepted accepted)
    : hub_(hub),
      link_(std::move(accepted.socket)),
      certificate_(accepted.certificate),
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

void Peer::Start(const absl::Status& refusal) {
  if (!refusal.ok()) ReportDrop("too_many", std::string(refusal.message()));
  if (!refusal.ok() && certificate_ == nullptr) return Refuse(refusal);
  Expect(certificate_ == nullptr ? Expecting::kRequest : Expecting::kHandshake);
  link_.socket().async_wait(Socket::wait_read, Handler([this, refusal](const ErrorCode& error) {
                              error ? Close() : OnGreeting(refusal);
                            }));
}

void Peer::OnGreeting(const absl::Status& refusal) {
  const Link::Greeting greeting = link_.PeekGreeting();
  if (certificate_ == nullptr) {
    if (greeting != Link::Greeting::kTls) return Advance();
    ReportDrop("tls", "it began a TLS handshake, and this address has no --tls-cert");
    return Refuse(absl::FailedPreconditionError("this address does not speak TLS"));
  }
  if (greeting == Link::Greeting::kPlain) {
    ReportDrop("tls", "it sent plain text to an address that takes only TLS");
    return Refuse(absl::FailedPreconditionError(
        "this address takes only TLS; use tls://HOST:PORT, https:// or gRPC's TLS credentials"));
  }
  link_.Handshake(*certificate_, protocol(),
                  Handler([this, refusal](const ErrorCode& error, std::size_t) {
                    if (!error) {
                      Expect(Expecting::kRequest);
                      return refusal.ok() ? Advance() : Refuse(refusal);
                    }
                    // A prober that only connects and hangs up has done nothing wrong.
                    if (!link_.tls_error().empty()) {
                      ReportDrop("tls", "its TLS handshake failed: " + link_.tls_error());
                    }
                    Finish();
                  }));
}

void Peer::Expect(Expecting expecting) {
  expecting_ = expecting;
  since_ = Clock::now();
}

void Peer::CheckDeadline(Clock::time_point now) {
  if (expecting_ == Expecting::kNothing) return;
  const bool idle = expecting_ == Expecting::kRequest;
  milliseconds limit = idle && trusted_ ? hub_.options.idle_timeout : hub_.options.stall_timeout;
  if (hub_.stopping) limit = WhileStopping(limit, hub_.grace_spent);
  if (expecting_ == Expecting::kHangUp) limit = kLinger;
  if (limit == milliseconds(0) || now - since_ < limit) return;
  if (hub_.stopping && expecting_ == Expecting::kReading &&
      now - hub_.stopping_since >= kStopGrace) {
    hub_.grace_spent = true;
  }
  if (expecting_ != Expecting::kHangUp) {
    const char* what = expecting_ == Expecting::kReading ? "it left replies unread"
                       : expecting_ == Expecting::kHandshake
                           ? "it left its TLS handshake unfinished"
                       : idle ? "it was idle"
                              : "it left a request unfinished";
    ReportDrop(idle ? "idle" : "stalled", absl::StrCat(what, " for ", limit.count(), " ms"));
  }
  Close();
}

void Peer::Hold(std::size_t bytes) {
  share_.Set(bytes);
  hub_.OnLoadChanged();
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
  Socket& socket = link_.socket();
  link_.EndTls();
  ErrorCode error;
  int undelivered = 0;
  if (hub_.stopping && ioctl(socket.native_handle(), SIOCOUTQ, &undelivered) == 0 &&
      undelivered == 0 && socket.available(error) == 0) {
    return Close();
  }
  ended_ = true;
  OnEnd();
  socket.cancel(error);
  socket.shutdown(Socket::shutdown_send, error);
  Expect(Expecting::kHangUp);
  Discard();
}

void Peer::Discard() {
  link_.ReadSome(asio::buffer(discarded_),
                 [self = shared_from_this()](const ErrorCode& error, std::size_t) {
                   if (!error) self->Discard();
                 });
}

void Peer::Close() {
  ended_ = true;
  expecting_ = Expecting::kNothing;
  // Its own worker may be waiting for this room.
  kept_.clear();
  link_.Close();
  OnEnd();
}

void Peer::ReportDrop(const std::string& reason, const std::string& detail) {
  hub_.gateway.ReportDrop(name_, reason, detail);
}

}  // namespace priorstream::server
