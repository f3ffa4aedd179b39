#ifndef PRIORSTREAM_SERVER_GATEWAY_H_
#define PRIORSTREAM_SERVER_GATEWAY_H_

#include <atomic>
#include <chrono>
#include <span>

#include "absl/status/statusor.h"
#include "priorstream/service.h"
#include "server/messages.h"
#include "server/metrics.h"
#include "server/options.h"

namespace priorstream::server {

using Clock = std::chrono::steady_clock;

// The way from either protocol to the service. Thread-safe.
class Gateway {
 public:
  Gateway(Service& service, const ServerOptions& options) : service_(service), options_(options) {}

  // Removes the token, which the caller has checked, and confines a backup.
  absl::Status Prepare(v1::Request& request) const;

  // Runs prepared requests, and counts them. Blocks.
  void Run(std::span<const v1::Request> requests, std::span<v1::Reply> replies,
           Clock::time_point arrival);

  // Counts and logs a request that did not reach the service.
  void CountRefusal(v1::Request::VerbCase verb, const absl::Status& status);

  // For the server's own use, and so not counted. Blocks.
  absl::StatusOr<v1::StatsReply> Stats() { return service_.Stats(); }

  const ServerOptions& options() const { return options_; }
  Metrics& metrics() { return metrics_; }
  SpareMessages& spare() { return spare_; }

 private:
  void LogOutcome(const v1::Request& request, const v1::Reply& reply);

  Service& service_;
  const ServerOptions& options_;
  Metrics metrics_;
  SpareMessages spare_;
  std::atomic<Clock::time_point> next_fault_line_{};
};

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_GATEWAY_H_
