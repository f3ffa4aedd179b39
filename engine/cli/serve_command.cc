#include <memory>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "cli/command.h"
#include "cli/daemon.h"
#include "cli/kafka_flags.h"
#include "cli/serve_flags.h"
#include "priorstream/engine.h"
#include "replay/recorder.h"
#include "server/log.h"
#include "server/server.h"

namespace priorstream::cli {
namespace {

using server::Level;
using server::Log;

// Null without a path.
absl::StatusOr<std::unique_ptr<replay::Recorder>> OpenRecorder(Service& service,
                                                               const std::string& path) {
  if (path.empty()) return nullptr;
  return replay::Recorder::Open(service, path, [](const absl::Status& status) {
    Log(Level::kError, absl::StrCat("the recording has stopped: ", status.message()));
  });
}

class Serve final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags_.DeclareListening(flags, server::ServerOptions().listen);
    flags_.DeclareEngine(flags);
    flags_.DeclareGuards(flags);
    kafka_flags_.DeclareCluster(flags);
    flags.Add("--follow", "GROUP", &group_,
              "Hold no tasks, and predict under the prior of this group of workers");
  }

  absl::Status Run(const Flags& given) override {
    Daemon::IgnoreHarmlessSignals();
    Flags flags = given;
    ASSIGN_OR_RETURN(const ServeOptions options, flags_.Resolve(flags));
    const Daemon daemon(options.log_level, options.server);
    // First, so that a server that cannot have its address touches no file.
    ASSIGN_OR_RETURN(const auto server, daemon.Listen());
    if (KafkaFlags::Given(flags)) return Follow(flags, daemon, *server);
    RETURN_IF_ERROR(MakeBackupDirectory(options.server.backup_dir));
    ASSIGN_OR_RETURN(const auto engine, Engine::Open(options.engine));
    ASSIGN_OR_RETURN(const auto recorder, OpenRecorder(*engine, options.record));
    server->Start(recorder ? static_cast<Service&>(*recorder) : *engine,
                  engine->Stats().value_or(v1::StatsReply()));
    const std::string& directory = options.engine.data_dir;
    daemon.Announce(*server, directory.empty()
                                 ? "state is in memory only, as there is no --data-dir"
                                 : "state is in " + Quote(directory));
    // Even on a full disk, where it serves reads and the requests that make room.
    daemon.AwaitSignal([] { return true; });
    server->Stop();
    absl::Status status = engine->Close();
    if (recorder) status.Update(recorder->Close());
    if (status.ok()) Log(Level::kInfo, "stopped");
    return status;
  }

 private:
  absl::Status Follow(const Flags& flags, const Daemon& daemon, server::Server& server) const {
    for (const Flag& flag : flags.all()) {
      if (!flag.given || flag.group != ServeFlags::kStateGroup) continue;
      return absl::InvalidArgumentError(flag.name + " is for a server with state of its own, " +
                                        "and one that follows a group has none");
    }
    ASSIGN_OR_RETURN(const kafka::Cluster cluster, kafka_flags_.Cluster());
    ASSIGN_OR_RETURN(const auto follower, kafka::MakeFollower(cluster, group_));
    daemon.Announce(server, "following the group " + Quote(group_));
    return daemon.Run(*follower, server);
  }

  ServeFlags flags_;
  KafkaFlags kafka_flags_;
  std::string group_;
};

const bool kServe =
    Register<Serve>("serve", "Run the engine behind a socket",
                    "priorstream serve --listen 127.0.0.1:7400 --data-dir state\n"
                    "priorstream serve --listen unix:priorstream.sock --http 127.0.0.1:7401");

}  // namespace
}  // namespace priorstream::cli
