#include "cli/daemon.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "google/protobuf/stubs/logging.h"
#include "grpc/transport.h"
#include "server/certificate.h"
#include "server/log.h"

namespace priorstream::cli {
namespace {

using server::Level;
using server::Log;

// A closed terminal or log, a limit on file size, and what tools send to ask for a reload.
constexpr std::array kHarmlessSignals = {SIGHUP, SIGPIPE, SIGXFSZ, SIGUSR1, SIGUSR2, SIGALRM};

// The usual soft limit, 1,024, would let connections take the store's descriptors.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Left to itself, glibc lets each thread keep up to 64 MiB that a large reply has freed. With
// much lower thresholds, a stream's batches would fault their pages in afresh.
void ReturnLargeBlocks() {
  mallopt(M_MMAP_THRESHOLD, 2 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
}

}  // namespace

Daemon::Daemon(const std::string& log_level, const server::ServerOptions& options)
    : options_(options) {
  server::SetLogLevel(log_level);
  // It would otherwise write a line for each frame with bad UTF-8.
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel severity, const char*, int, const std::string& text) {
        Log(severity == google::protobuf::LOGLEVEL_FATAL ? Level::kError : Level::kDebug, text);
      });
  RaiseDescriptorLimit();
  ReturnLargeBlocks();
  sigemptyset(&signals_);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals_, signal);
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
}

void Daemon::IgnoreHarmlessSignals() {
  for (const int signal : kHarmlessSignals) std::signal(signal, SIG_IGN);
}

absl::StatusOr<std::unique_ptr<server::Server>> Daemon::Listen() const {
  if (options_.certificate != nullptr) RETURN_IF_ERROR(options_.certificate->Load());
  std::shared_ptr<server::Transport> grpc;
  if (!options_.grpc.empty()) {
    ASSIGN_OR_RETURN(grpc, rpc::MakeTransport(options_));
  }
  return server::Server::Listen(options_, std::move(grpc));
}

void Daemon::Announce(const server::Server& server, const std::string& state) const {
  std::string lines = "listening on " + server.address() + "\n";
  if (!server.http_address().empty()) lines += "http on " + server.http_address() + "\n";
  if (!server.grpc_address().empty()) lines += "grpc on " + server.grpc_address() + "\n";
  std::cout << lines << std::flush;
  Log(Level::kInfo,
      absl::StrCat("serving on ", server.address(),
                   options_.token.empty() ? " without a token" : " with a token",
                   options_.read_token.empty() ? "; " : " and a read-only one; ", state));
}

void Daemon::Reload() const {
  if (options_.certificate == nullptr) {
    return Log(Level::kInfo, "ignored SIGHUP; new settings need a restart");
  }
  if (const absl::Status status = options_.certificate->Load(); !status.ok()) {
    Log(Level::kError, absl::StrCat("kept the old certificate: ", status.message()));
  }
}

void Daemon::AwaitSignal(const std::function<bool()>& can_serve) const {
  constexpr timespec kBetweenChecks = {0, 100'000'000};
  siginfo_t sent{};
  bool ready = false;
  for (int received = 0; received != SIGINT && received != SIGTERM;) {
    if (!ready && can_serve()) {
      ready = true;
      sd_notify(0, "READY=1");
    }
    received =
        ready ? sigwaitinfo(&signals_, &sent) : sigtimedwait(&signals_, &sent, &kBetweenChecks);
    if (received == SIGHUP) Reload();
  }
  sd_notify(0, "STOPPING=1");
  // The process signals itself when its work has ended.
  if (sent.si_pid == getpid()) return;
  Log(Level::kInfo, sent.si_signo == SIGINT ? "stopping on SIGINT" : "stopping on SIGTERM");
}

absl::Status Daemon::Run(kafka::Participant& participant, server::Server& server) const {
  absl::Status status;
  server.Start(participant.service());
  std::jthread work([&](const std::stop_token& stop) {
    status = participant.Run(stop);
    kill(getpid(), SIGTERM);
  });
  AwaitSignal([&participant] {
    const absl::StatusOr<v1::StatsReply> stats = participant.service().Stats();
    return stats.ok() && stats->write_failure().empty();
  });
  work.request_stop();
  work.join();
  server.Stop();
  if (!status.ok() && !absl::IsCancelled(status)) return status;
  Log(Level::kInfo, "stopped");
  return absl::OkStatus();
}

}  // namespace priorstream::cli
