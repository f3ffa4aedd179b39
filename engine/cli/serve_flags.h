#ifndef PRIORSTREAM_CLI_SERVE_FLAGS_H_
#define PRIORSTREAM_CLI_SERVE_FLAGS_H_

#include <string>

#include "absl/status/statusor.h"
#include "cli/command.h"
#include "priorstream/engine.h"
#include "server/options.h"

namespace priorstream::cli {

struct ServeOptions {
  server::ServerOptions server;
  EngineOptions engine;
  std::string record;
  std::string log_level = "info";
};

// The flags of a command that serves. All of its flags are also the keys of its
// configuration file.
class ServeFlags {
 public:
  static constexpr char kStateGroup[] = "State";

  // `listen` is the default address.
  void DeclareListening(Flags& flags, const std::string& listen);
  void DeclareEngine(Flags& flags);
  // Access and limits.
  void DeclareGuards(Flags& flags);

  // Takes from --config what the command line left out, and checks the whole.
  absl::StatusOr<ServeOptions> Resolve(Flags& flags);

 private:
  absl::Status ResolveLimits();
  absl::Status ResolveAccess();
  absl::Status ResolveTls();

  ServeOptions options_;
  std::string config_;
  std::string token_file_;
  std::string read_token_file_;
  std::string tls_cert_;
  std::string tls_key_;
  bool no_create_ = false;
  bool no_sync_ = false;
  std::string memory_budget_;
  int max_connections_ = 0;
  std::string max_queued_bytes_;
  std::string max_peer_bytes_;
  double idle_seconds_ = 0;
  double stall_seconds_ = 0;
};

// Does nothing for an empty path.
absl::Status MakeBackupDirectory(const std::string& path);

}  // namespace priorstream::cli

#endif  // PRIORSTREAM_CLI_SERVE_FLAGS_H_
