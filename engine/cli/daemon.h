#ifndef PRIORSTREAM_CLI_DAEMON_H_
#define PRIORSTREAM_CLI_DAEMON_H_

#include <csignal>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "kafka/worker.h"
#include "server/server.h"

namespace priorstream::cli {

// A process that runs until SIGINT or SIGTERM. Make it before any thread starts, so
// that all inherit its mask of signals.
class Daemon {
 public:
  // `options` must outlive it.
  Daemon(const std::string& log_level, const server::ServerOptions& options);

  // Keeps SIGHUP and its like from ending the process. Call it first of all.
  static void IgnoreHarmlessSignals();

  // Loads the certificate, if there is one, and takes the addresses.
  absl::StatusOr<std::unique_ptr<server::Server>> Listen() const;
  // Prints the server's addresses. `state` ends the line in the log.
  void Announce(const server::Server& server, const std::string& state) const;

  // Tells systemd as soon as the process `can_serve`, and again when a signal to stop has come.
  // Meanwhile SIGHUP reloads the certificate.
  void AwaitSignal(const std::function<bool()>& can_serve) const;
  // Runs the participant behind the server, until a signal or its failure.
  absl::Status Run(kafka::Participant& participant, server::Server& server) const;

 private:
  void Reload() const;

  const server::ServerOptions& options_;
  sigset_t signals_{};
};

}  // namespace priorstream::cli

#endif  // PRIORSTREAM_CLI_DAEMON_H_
