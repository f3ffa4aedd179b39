#include "cli/daemon.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include <iostream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "google/protobuf/stubs/logging.h"
#include "server/log.h"

namespace priorstream::cli {
namespace {

using server::Level;
using server::Log;

// The process sends it to itself, when its work has ended.
constexpr int kWorkEnded = SIGUSR2;

// The usual soft limit, 1,024, would let connections take the store's descriptors.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Daemon::Daemon(const std::string& log_level) {
  server::SetLogLevel(log_level);
  // It would otherwise write a line for each frame with bad UTF-8.
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel severity, const char*, int, const std::string& text) {
        Log(severity == google::protobuf::LOGLEVEL_FATAL ? Level::kError : Level::kDebug, text);
      });
  RaiseDescriptorLimit();
  // A closed log or a limit on file size is an error to report, not to die of.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigemptyset(&signals_);
  for (const int signal : {SIGINT, SIGTERM, kWorkEnded}) sigaddset(&signals_, signal);
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
}

void Daemon::Announce(const server::Server& server, const server::ServerOptions& options,
                      const std::string& state) {
  std::string lines = "listening on " + server.address() + "\n";
  if (!server.http_address().empty()) lines += "http on " + server.http_address() + "\n";
  std::cout << lines << std::flush;
  Log(Level::kInfo,
      absl::StrCat("serving on ", server.address(),
                   options.token.empty() ? " without a token; " : " with a token; ", state));
}

void Daemon::AwaitSignal() const {
  int received = 0;
  sigwait(&signals_, &received);
  if (received == kWorkEnded) return;
  Log(Level::kInfo, received == SIGINT ? "stopping on SIGINT" : "stopping on SIGTERM");
}

absl::Status Daemon::Run(kafka::Participant& participant, server::Server& server) const {
  absl::Status status;
  server.Start(participant.service());
  std::jthread work([&](const std::stop_token& stop) {
    status = participant.Run(stop);
    kill(getpid(), kWorkEnded);
  });
  AwaitSignal();
  work.request_stop();
  work.join();
  server.Stop();
  if (!status.ok() && !absl::IsCancelled(status)) return status;
  Log(Level::kInfo, "stopped");
  return absl::OkStatus();
}

}  // namespace priorstream::cli
