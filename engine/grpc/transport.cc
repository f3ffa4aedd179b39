#include "grpc/transport.h"

#include <grpc/grpc.h>
#include <grpc/support/log.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_posix.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <mutex>
#include <thread>
#include <utility>

#include "grpc/call.h"
#include "priorstream/limits.h"
#include "server/log.h"
#include "server/transport.h"

namespace priorstream::rpc {
namespace {

constexpr auto kSweepPeriod = std::chrono::milliseconds(100);
// Of one connection. Its client holds any more back.
constexpr int kCallsAtOnce = 128;
// What a caller may send ahead of what its call has read.
constexpr int kWindowBytes = 256 << 10;

void ApplyLimits(const server::ServerOptions& options, grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(limits::kFrameBytes);
  // For messages that are still on their way in. gRPC cancels calls to keep within it.
  builder.SetResourceQuota(
      grpc::ResourceQuota().Resize(options.max_queued_bytes + 4 * limits::kFrameBytes));
  // gRPC would inflate a message before it looked at its size.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kCallsAtOnce);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindowBytes);
  // A token comes with each call, so no connection has earned the longer time. Clients connect
  // again by themselves.
  std::chrono::milliseconds idle = options.idle_timeout;
  if (!options.token.empty() && options.stall_timeout.count() > 0) {
    idle = idle.count() == 0 ? options.stall_timeout : std::min(idle, options.stall_timeout);
  }
  if (idle.count() > 0 && idle.count() < INT_MAX) {
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, static_cast<int>(idle.count()));
  }
  // By default a client that pings more than once in five minutes is thrown out.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
}

class GrpcTransport final : public server::Transport {
 public:
  ~GrpcTransport() override {
    if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now());
    queue_->Shutdown();
    void* tag = nullptr;
    for (bool ok = false; queue_->Next(&tag, &ok);) {
    }
  }

  absl::Status Open(const server::ServerOptions& options) {
    grpc::ServerBuilder builder;
    ApplyLimits(options, builder);
    builder.RegisterAsyncGenericService(&service_);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    return server_ != nullptr ? absl::OkStatus() : absl::InternalError("gRPC did not start");
  }

  void Start(server::Gateway& gateway, server::Budget& budget) override {
    thread_ = std::thread([this, &gateway, &budget] {
      Switchboard board{gateway, budget, service_, *queue_};
      Run(board);
    });
  }

  void Adopt(int socket) override {
    const std::scoped_lock lock(adopting_);
    if (stopping_) {
      close(socket);
    } else {
      grpc::AddInsecureChannelFromFd(server_.get(), socket);
    }
  }

  // The calls end first. gRPC's own graceful stop would then wait for every client to answer a
  // ping.
  void Stop() override {
    {
      const std::scoped_lock lock(adopting_);
      stopping_ = true;
    }
    drained_.wait(false);
    server_->Shutdown(std::chrono::system_clock::now());
    thread_.join();
  }

 private:
  void Run(Switchboard& board) {
    Call::Listen(board);
    Clock::time_point next_sweep = Clock::now();
    const gpr_timespec period = gpr_time_from_millis(kSweepPeriod.count(), GPR_TIMESPAN);
    while (board.listening || !board.calls.empty()) {
      void* tag = nullptr;
      bool ok = false;
      if (queue_->AsyncNext(&tag, &ok, period) == grpc::CompletionQueue::GOT_EVENT) {
        static_cast<Call::Event*>(tag)->Happen(ok);
      }
      if (const Clock::time_point now = Clock::now(); now >= next_sweep) {
        next_sweep = now + kSweepPeriod;
        if (stopping_ && !board.stopping_since) board.stopping_since = now;
        for (Call* call : board.calls) call->Sweep(now);
        // The other protocols free bytes without a word to this thread.
        board.freed = true;
      }
      while (std::exchange(board.freed, false)) {
        for (Call* call : std::exchange(board.waiting, {})) call->Resume();
      }
      if (board.stopping_since && std::ranges::none_of(board.calls, &Call::admitted)) {
        drained_ = true;
        drained_.notify_all();
      }
    }
    drained_ = true;
    drained_.notify_all();
  }

  grpc::AsyncGenericService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::mutex adopting_;
  std::atomic<bool> stopping_ = false;
  // No call that began before the stop is left.
  std::atomic<bool> drained_ = false;
  std::thread thread_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<server::Transport>> MakeTransport(
    const server::ServerOptions& options) {
  // Most of what it would write is a peer's doing, and peers must not be able to fill the log.
  gpr_set_log_function([](gpr_log_func_args* entry) {
    server::Log(server::Level::kDebug, std::string("gRPC: ") + entry->message);
  });
  // Never undone. After a write that had to wait, shutting the library down takes up to ten
  // seconds.
  grpc_init();
  auto transport = std::make_shared<GrpcTransport>();
  if (absl::Status status = transport->Open(options); !status.ok()) return status;
  return transport;
}

}  // namespace priorstream::rpc
