#ifndef PRIORSTREAM_SERVER_PEER_H_
#define PRIORSTREAM_SERVER_PEER_H_

#include <array>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <unordered_set>
#include <vector>

#include "server/budget.h"
#include "server/gateway.h"
#include "server/link.h"
#include "server/transport.h"
#include "server/workers.h"

// Connections. Everything here belongs to the I/O thread.
namespace priorstream::server {

class Peer;

// What the connections share.
struct Hub {
  Hub(asio::io_context& io, Service& service, const ServerOptions& options, Transport* grpc)
      : io(io),
        options(options),
        grpc(grpc),
        gateway(service, options),
        budget(options.max_queued_bytes, options.max_peer_bytes) {}

  // Tells the metrics, and lets the peers that wait for the budget try again.
  void OnLoadChanged();

  asio::io_context& io;
  const ServerOptions& options;
  // Null without an address for it.
  Transport* grpc;
  Gateway gateway;
  Budget budget;
  std::unordered_set<Peer*> peers;
  std::vector<std::shared_ptr<Peer>> waiting;
  bool stopping = false;
  Clock::time_point stopping_since{};
  // A peer has left its replies unread for all the grace since then.
  bool grace_spent = false;
  Workers workers;
};

// An accepted connection. It counts in `*count` for as long as its peer lives.
struct Accepted {
  Socket socket;
  std::string name;
  std::size_t* count;
  // Null unless it must use TLS.
  const Certificate* certificate;
};

// What the protocols have in common: TLS, a deadline, a share of the budget, work
// on another thread, and an orderly end. It is owned by its pending
// operations, and by the hub while it waits for the budget.
class Peer : public std::enable_shared_from_this<Peer> {
 public:
  Peer(Hub& hub, Accepted accepted);
  virtual ~Peer();

  // Starts, with the handshake if there is one. With a `refusal`, only to tell the peer of that.
  void Start(const absl::Status& refusal = {});
  // Reads the first request, or goes on after waiting for the budget.
  virtual void Advance() = 0;
  // Answers what has been read in full, and ends.
  virtual void Drain() = 0;

  void CheckDeadline(Clock::time_point now);
  void Resume();

  // Runs `step`. An exception, as from a lack of memory, ends this connection and no more.
  template <class Step>
  void Guard(const Step& step) {
    try {
      step();
    } catch (const std::exception& error) {
      Abandon(error);
    }
  }

 protected:
  // Bytes to a read, and what a slow peer must move within the stall timeout.
  static constexpr std::size_t kChunk = std::size_t{64} << 10;

  // In place of `Advance`: tells the peer why it is not served.
  virtual void Refuse(const absl::Status& status) = 0;
  // Its name in TLS's ALPN, if it has one.
  virtual const char* protocol() const { return ""; }
  // Called when the connection ends, perhaps twice.
  virtual void OnEnd() {}

  // What the peer is expected to do next.
  enum class Expecting : std::uint8_t {
    kNothing,
    kHandshake,
    kRequest,
    kMoreBytes,
    kReading,
    kHangUp
  };

  // Starts the time allowed for it.
  void Expect(Expecting expecting);
  Expecting expecting() const { return expecting_; }
  // Until this is called, a server with a token gives the peer little time to idle.
  void Trust() { trusted_ = true; }
  bool trusted() const { return trusted_; }

  void Hold(std::size_t bytes);
  // As Budget::Share::MayRead. If an unfinished request must wait, `Advance` is
  // called when it may try again.
  bool MayRead(bool unfinished);

  // Keeps the room that some output takes until that is written, in order, or never will be.
  void Keep(Room::Lease lease) { kept_.push_back(std::move(lease)); }
  void ReleaseOldest() {
    if (!kept_.empty()) kept_.pop_front();
  }

  // Runs `work` on a worker, and then `then` here, unless it threw.
  void Offload(std::function<void()> work, std::function<void()> then);

  // Ends the connection once the peer has what was written.
  void Finish();
  void Close();
  // Counts and logs why the server is ending the connection.
  void ReportDrop(const std::string& reason, const std::string& detail);
  bool ended() const { return ended_; }

  // `handler`, guarded, made to keep this peer alive, and skipped once it has ended.
  template <class Function>
  auto Handler(Function handler) {
    return [this, self = shared_from_this(), handler](const auto&... results) {
      if (!ended_) Guard([&] { handler(results...); });
    };
  }

  // The same, but an I/O error closes the connection.
  template <class Function>
  auto OnSuccess(Function handler) {
    return Handler([this, handler](const ErrorCode& error, std::size_t size) {
      error ? Close() : handler(size);
    });
  }

  Hub& hub() { return hub_; }
  Link& link() { return link_; }

 private:
  void OnGreeting(const absl::Status& refusal);
  void Discard();
  void Abandon(const std::exception& error);

  Hub& hub_;
  Link link_;
  const Certificate* certificate_;
  std::string name_;
  std::size_t* count_;
  Budget::Share share_;
  std::deque<Room::Lease> kept_;
  // What a worker threw.
  std::exception_ptr thrown_;
  Expecting expecting_ = Expecting::kNothing;
  Clock::time_point since_;
  bool trusted_;
  bool waiting_ = false;
  bool ended_ = false;
  std::array<char, 4096> discarded_{};
};

std::shared_ptr<Peer> MakeFramePeer(Hub& hub, Accepted accepted);
std::shared_ptr<Peer> MakeHttpPeer(Hub& hub, Accepted accepted);
std::shared_ptr<Peer> MakeGrpcPeer(Hub& hub, Accepted accepted);

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_PEER_H_
