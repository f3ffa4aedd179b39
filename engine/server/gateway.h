#ifndef PRIORSTREAM_SERVER_GATEWAY_H_
#define PRIORSTREAM_SERVER_GATEWAY_H_

#include <atomic>
#include <chrono>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "priorstream/service.h"
#include "server/access.h"
#include "server/messages.h"
#include "server/metrics.h"
#include "server/options.h"
#include "server/room.h"

namespace priorstream::server {

// The way from every protocol to the service. Thread-safe.
class Gateway {
 public:
  Gateway(Service& service, const ServerOptions& options) : service_(service), options_(options) {}

  // Refuses what the caller's token does not admit to, removes the token, and confines a backup.
  absl::Status Prepare(v1::Request& request, Access access) const;

  // Runs prepared requests, and counts them. Blocks. If the service throws, reads fail. A change
  // may have been applied, which no reply can say, so with one the exception is passed on.
  void Run(std::span<const v1::Request> requests, std::span<v1::Reply> replies,
           Clock::time_point arrival);

  // Counts and logs a request that did not reach the service.
  void CountRefusal(v1::Request::VerbCase verb, const absl::Status& status);

  // Counts and logs why the server is ending a connection or a call. `reason` is as for `Metrics`.
  void ReportDrop(const std::string& name, const std::string& reason, const std::string& detail);

  // For the server's own use, and so not counted. Blocks.
  absl::StatusOr<v1::StatsReply> Stats() { return service_.Stats(); }
  // Whether changes are being taken. Blocks.
  bool Ready();

  const ServerOptions& options() const { return options_; }
  Metrics& metrics() { return metrics_; }
  SpareMessages& spare() { return spare_; }
  // For parsed requests, and for replies until they are sent. Whoever has a lease of the second
  // must not wait for the first.
  Room& request_room() { return request_room_; }
  Room& reply_room() { return reply_room_; }

 private:
  void CountRows(std::span<const v1::Request> requests, std::span<const v1::Reply> replies);
  void LogOutcome(const v1::Request& request, const v1::Reply& reply);

  Service& service_;
  const ServerOptions& options_;
  Metrics metrics_;
  SpareMessages spare_;
  Room request_room_{options_.max_queued_bytes / 2};
  Room reply_room_{options_.max_queued_bytes / 2};
  std::atomic<Clock::time_point> next_fault_line_{};
  std::atomic<Clock::time_point> next_drop_line_{};
};

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_GATEWAY_H_
