#ifndef PRIORSTREAM_SERVER_SERVER_H_
#define PRIORSTREAM_SERVER_SERVER_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "priorstream/service.h"
#include "server/options.h"

namespace priorstream::server {

class Transport;

// Serves a `Service` as frames, over HTTP and over gRPC. One thread moves bytes for every
// connection and never blocks. Each connection's requests are parsed and run on
// a worker thread, so that a slow call holds up its own connection alone.
//
// For use from one thread.
class Server {
 public:
  // Takes the addresses. Peers that connect wait for `Start`. An address for gRPC needs `grpc`.
  static absl::StatusOr<std::unique_ptr<Server>> Listen(const ServerOptions& options,
                                                        std::shared_ptr<Transport> grpc = nullptr);

  // Stops, if that has not been done.
  virtual ~Server() = default;

  // Called once. `service` must be thread-safe and live until `Stop` returns. The metrics
  // count each model's rows on from those in `earlier`.
  virtual void Start(Service& service, const v1::StatsReply& earlier = {}) = 0;

  // Counts rows that the service has learned other than through this server. From any thread,
  // between `Start` and `Stop`.
  virtual void CountRows(const std::string& model, std::uint64_t rows) = 0;

  // Takes no more connections or requests, and returns when the requests that it
  // had read in full are answered.
  virtual void Stop() = 0;

  // With the port that was picked. The last two are empty if they were not asked for.
  virtual std::string address() const = 0;
  virtual std::string http_address() const = 0;
  virtual std::string grpc_address() const = 0;
};

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_SERVER_H_
