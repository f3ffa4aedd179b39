#include <pthread.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <iostream>
#include <memory>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "cli/command.h"
#include "cli/serve_flags.h"
#include "google/protobuf/stubs/logging.h"
#include "priorstream/engine.h"
#include "replay/recorder.h"
#include "server/log.h"
#include "server/server.h"

namespace priorstream::cli {
namespace {

using server::Level;
using server::Log;

// Called before any thread starts, so that all inherit the mask and `sigwait`
// alone gets the signals that it returns.
sigset_t TakeOverSignals() {
  // A closed log or a limit on file size is an error to report, not to die of.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// The usual soft limit, 1,024, would let connections take the store's descriptors.
void RaiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void StartLog(const std::string& level) {
  server::SetLogLevel(level);
  // It would otherwise write a line for each frame with bad UTF-8.
  google::protobuf::SetLogHandler(
      [](google::protobuf::LogLevel severity, const char*, int, const std::string& text) {
        Log(severity == google::protobuf::LOGLEVEL_FATAL ? Level::kError : Level::kDebug, text);
      });
}

absl::Status MakeBackupDirectory(const std::string& path) {
  std::error_code error;
  if (!path.empty()) std::filesystem::create_directories(path, error);
  if (!error) return absl::OkStatus();
  return absl::ErrnoToStatus(error.value(), "cannot create --backup-dir " + Quote(path));
}

// Null without a path.
absl::StatusOr<std::unique_ptr<replay::Recorder>> OpenRecorder(Service& service,
                                                               const std::string& path) {
  if (path.empty()) return nullptr;
  return replay::Recorder::Open(service, path, [](const absl::Status& status) {
    Log(Level::kError, absl::StrCat("the recording has stopped: ", status.message()));
  });
}

void Announce(const server::Server& server, const ServeOptions& options) {
  std::string lines = "listening on " + server.address() + "\n";
  if (!server.http_address().empty()) lines += "http on " + server.http_address() + "\n";
  std::cout << lines << std::flush;
  const std::string& directory = options.engine.data_dir;
  Log(Level::kInfo,
      absl::StrCat("serving on ", server.address(),
                   options.server.token.empty() ? " without a token" : " with a token",
                   directory.empty() ? "; state is in memory only, as there is no --data-dir"
                                     : "; state is in " + Quote(directory)));
}

class Serve final : public Command {
 public:
  void Declare(Flags& flags) override { flags_.Declare(flags); }

  absl::Status Run(const Flags& flags) override {
    ASSIGN_OR_RETURN(const ServeOptions options, flags_.Resolve(flags));
    StartLog(options.log_level);
    RaiseDescriptorLimit();
    const sigset_t stop_signals = TakeOverSignals();
    // First, so that a server that cannot have its address touches no file.
    ASSIGN_OR_RETURN(const auto server, server::Server::Listen(options.server));
    RETURN_IF_ERROR(MakeBackupDirectory(options.server.backup_dir));
    ASSIGN_OR_RETURN(const auto engine, Engine::Open(options.engine));
    ASSIGN_OR_RETURN(const auto recorder, OpenRecorder(*engine, options.record));
    server->Start(recorder ? static_cast<Service&>(*recorder) : *engine);
    Announce(*server, options);

    int received = 0;
    sigwait(&stop_signals, &received);
    Log(Level::kInfo, received == SIGINT ? "stopping on SIGINT" : "stopping on SIGTERM");
    server->Stop();
    absl::Status status = engine->Close();
    if (recorder) status.Update(recorder->Close());
    if (status.ok()) Log(Level::kInfo, "stopped");
    return status;
  }

 private:
  ServeFlags flags_;
};

const bool kServe =
    Register<Serve>("serve", "Run the engine behind a socket",
                    "priorstream serve --listen 127.0.0.1:7400 --data-dir state\n"
                    "priorstream serve --listen unix:priorstream.sock --http 127.0.0.1:7401");

}  // namespace
}  // namespace priorstream::cli
