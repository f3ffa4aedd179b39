#include "server/server.h"

#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <exception>
#include <thread>
#include <utility>

#include "api/status_macros.h"
#include "server/listener.h"
#include "server/log.h"
#include "server/peer.h"

namespace priorstream::server {
namespace {

// One timer checks every deadline, which is cheaper than a timer for each read.
constexpr auto kSweepPeriod = std::chrono::milliseconds(100);

class AsioServer final : public Server {
 public:
  AsioServer(ServerOptions options, std::shared_ptr<Transport> grpc)
      : options_(std::move(options)), transport_(std::move(grpc)) {}
  ~AsioServer() override { Stop(); }

  absl::Status Open() {
    RETURN_IF_ERROR(frames_.Open(options_.listen, options_));
    if (transport_ != nullptr) RETURN_IF_ERROR(grpc_.Open(options_.grpc, options_));
    if (options_.http.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Address address, ParseAddress(options_.http));
    if (!address.host.empty()) options_.allowed_hosts.push_back(address.host);
    return http_.Open(options_.http, options_);
  }

  void Start(Service& service, const v1::StatsReply& earlier) override {
    hub_ = std::make_unique<Hub>(io_, service, options_, transport_.get());
    for (const auto& model : earlier.models()) CountRows(model.name(), model.rows());
    if (transport_ != nullptr) transport_->Start(hub_->gateway, hub_->budget);
    for (Listener* listener : {&frames_, &http_, &grpc_}) listener->Accept(*hub_);
    Sweep();
    thread_ = std::thread([this] { Run(); });
  }

  void CountRows(const std::string& model, std::uint64_t rows) override {
    hub_->gateway.metrics().rows().Add(model, rows);
  }

  void Stop() override {
    if (!thread_.joinable()) return;
    asio::post(io_, [this] { Drain(); });
    if (transport_ != nullptr) transport_->Stop();
    thread_.join();
    hub_.reset();
  }

  std::string address() const override { return frames_.address(); }
  std::string http_address() const override { return http_.address(); }
  std::string grpc_address() const override { return grpc_.address(); }

 private:
  // Peers guard their own steps. This is for what lies between those.
  void Run() {
    bool threw = false;
    while (!io_.stopped()) {
      try {
        if (std::exchange(threw, false))
          Log(Level::kError, "a connection was lost to a lack of resources");
        io_.run();
      } catch (const std::exception&) {
        threw = true;
      }
    }
  }

  // Closing a peer only cancels its operations, so none is destroyed in this loop.
  void Sweep() {
    if (hub_->stopping && hub_->peers.empty()) return;
    sweeper_.expires_after(hub_->stopping ? kSweepPeriod / 20 : kSweepPeriod);
    sweeper_.async_wait([this](const ErrorCode&) { Sweep(); });
    const Clock::time_point now = Clock::now();
    for (Peer* peer : hub_->peers) peer->Guard([&] { peer->CheckDeadline(now); });
    // The transport takes and frees bytes without a word to this thread.
    hub_->OnLoadChanged();
  }

  void Drain() {
    hub_->stopping = true;
    hub_->stopping_since = Clock::now();
    for (Listener* listener : {&frames_, &http_, &grpc_}) listener->Close();
    for (Peer* peer : hub_->peers) peer->Guard([peer] { peer->Drain(); });
    hub_->OnLoadChanged();
    sweeper_.cancel();
  }

  ServerOptions options_;
  std::shared_ptr<Transport> transport_;
  asio::io_context io_{1};
  Listener frames_{io_, MakeFramePeer};
  Listener http_{io_, MakeHttpPeer};
  Listener grpc_{io_, MakeGrpcPeer};
  asio::steady_timer sweeper_{io_};
  std::unique_ptr<Hub> hub_;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Listen(const ServerOptions& options,
                                                       std::shared_ptr<Transport> grpc) {
  auto server = std::make_unique<AsioServer>(options, std::move(grpc));
  RETURN_IF_ERROR(server->Open());
  return server;
}

}  // namespace priorstream::server
