#ifndef PRIORSTREAM_CLI_DAEMON_H_
#define PRIORSTREAM_CLI_DAEMON_H_

#include <csignal>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "kafka/worker.h"
#include "server/server.h"

namespace priorstream::cli {

// A process that runs until SIGINT or SIGTERM. Make it before any thread starts, so
// that all inherit its mask of signals.
class Daemon {
 public:
  explicit Daemon(const std::string& log_level);

  // Keeps SIGHUP and its like from ending the process. Call it first of all.
  static void IgnoreHarmlessSignals();

  // Prints the server's addresses. `state` ends the line in the log.
  static void Announce(const server::Server& server, const server::ServerOptions& options,
                       const std::string& state);

  // Tells systemd as soon as the process `can_serve`, and again when a signal to stop has come.
  void AwaitSignal(const std::function<bool()>& can_serve) const;
  // Runs the participant behind the server, until a signal or its failure.
  absl::Status Run(kafka::Participant& participant, server::Server& server) const;

 private:
  sigset_t signals_{};
};

}  // namespace priorstream::cli

#endif  // PRIORSTREAM_CLI_DAEMON_H_
