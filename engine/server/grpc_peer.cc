#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "server/http2_refusal.h"
#include "server/peer.h"

namespace priorstream::server {
namespace {

constexpr std::string_view kNotGrpc =
    "HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Type: text/plain\r\n\r\n"
    "This address takes gRPC. For HTTP or frames, use the one given to --http or --listen.\n";

// Passes bytes both ways between a connection and the hub's `Transport`, which ends it when it is
// idle or the server stops.
class GrpcPeer final : public Peer {
 public:
  using Peer::Peer;

  void Advance() override {
    link().ReadSome(asio::buffer(inward_), OnSuccess([this](std::size_t size) {
                      if (!inner_.is_open()) return Begin(size);
                      PassInward(size);
                    }));
  }

  void Drain() override {
    if (!inner_.is_open() && !ended()) Close();
  }

 private:
  const char* protocol() const override { return "h2"; }

  void Refuse(const absl::Status& status) override {
    farewell_ = Http2Greeting();
    Expect(Expecting::kMoreBytes);
    link().Write(asio::buffer(farewell_),
                 OnSuccess([this, status](std::size_t) { RefuseFirstCall(status, 0); }));
  }

  void RefuseFirstCall(const absl::Status& status, std::size_t size) {
    if (const auto stream = FirstCall({inward_.data(), size})) {
      return Dismiss(Http2Refusal(*stream, status));
    }
    if (size == inward_.size()) return Finish();
    link().ReadSome(asio::buffer(inward_) + size, OnSuccess([this, status, size](std::size_t more) {
                      RefuseFirstCall(status, size + more);
                    }));
  }

  void OnEnd() override {
    ErrorCode ignored;
    inner_.close(ignored);
  }

  void Dismiss(std::string farewell) {
    farewell_ = std::move(farewell);
    Expect(Expecting::kReading);
    link().Write(asio::buffer(farewell_), OnSuccess([this](std::size_t) { Finish(); }));
  }

  void Begin(std::size_t size) {
    if (!kHttp2Preface.starts_with({inward_.data(), std::min(size, kHttp2Preface.size())})) {
      ReportDrop("malformed", "it sent something other than HTTP/2 to the address for gRPC");
      return Dismiss(std::string(kNotGrpc));
    }
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      throw std::system_error(errno, std::generic_category());
    }
    hub().grpc->Adopt(ends[1]);
    ErrorCode error;
    if (inner_.assign(Protocol(AF_UNIX, 0), ends[0], error)) {
      close(ends[0]);
      throw std::system_error(error.value(), std::generic_category());
    }
    PassInward(size);
    PassOutward();
  }

  // If the transport has closed its end, its last words are still to be passed outward.
  void PassInward(std::size_t size) {
    asio::async_write(inner_, asio::buffer(inward_, size),
                      Handler([this](const ErrorCode& error, std::size_t) {
                        if (!error) Advance();
                      }));
  }

  void PassOutward() {
    Expect(Expecting::kNothing);
    inner_.async_read_some(asio::buffer(outward_),
                           Handler([this](const ErrorCode& error, std::size_t size) {
                             if (error) return Finish();
                             Expect(Expecting::kReading);
                             link().Write(asio::buffer(outward_, size),
                                          OnSuccess([this](std::size_t) { PassOutward(); }));
                           }));
  }

  Socket inner_{hub().io};
  std::array<char, kChunk> inward_{};
  std::array<char, kChunk> outward_{};
  std::string farewell_;
};

}  // namespace

std::shared_ptr<Peer> MakeGrpcPeer(Hub& hub, Accepted accepted) {
  return std::make_shared<GrpcPeer>(hub, std::move(accepted));
}

}  // namespace priorstream::server
