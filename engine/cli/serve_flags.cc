#include "cli/serve_flags.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "cli/service_flags.h"
#include "replay/nearest.h"
#include "server/certificate.h"
#include "server/settings.h"

namespace priorstream::cli {
namespace {

using server::Setting;
using TimeoutSeconds = std::chrono::duration<double>;

absl::Status ApplySetting(const Setting& setting, Flags& flags) {
  Flag* flag = nullptr;
  std::vector<std::string> keys;
  for (Flag& each : flags.all()) {
    if (each.name == "--config") continue;
    keys.push_back(each.name.substr(2));
    if (keys.back() == setting.key) flag = &each;
  }
  if (flag == nullptr) {
    return absl::InvalidArgumentError(absl::StrCat("unknown setting ", Quote(setting.key),
                                                   replay::DidYouMean(setting.key, keys)));
  }
  const bool is_switch = std::holds_alternative<bool*>(flag->target);
  if (is_switch != (setting.kind == Setting::Kind::kBoolean)) {
    return absl::InvalidArgumentError(
        setting.key + (is_switch ? " takes true or false, without quotes"
                                 : absl::StrCat(" takes a ", flag->value, ", not a boolean")));
  }
  if (setting.kind == Setting::Kind::kList &&
      !std::holds_alternative<std::vector<std::string>*>(flag->target)) {
    return absl::InvalidArgumentError(setting.key + " takes one value, not a list");
  }
  if (flag->given || (is_switch && setting.values.front() == "false")) return absl::OkStatus();
  for (const std::string& value : setting.values) RETURN_IF_ERROR(SetFlag(*flag, value));
  return absl::OkStatus();
}

absl::Status ApplyConfig(const std::string& path, Flags& flags) {
  ASSIGN_OR_RETURN(const std::vector<Setting> settings, server::ReadSettings(path));
  for (const Setting& setting : settings) {
    if (const absl::Status status = ApplySetting(setting, flags); !status.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat(Quote(path), ", line ", setting.line, ": ", status.message()));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::chrono::milliseconds> ToTimeout(const char* name, double seconds) {
  if (seconds < 0 || seconds > 1e9) {
    return absl::InvalidArgumentError(
        absl::StrCat(name, " ", Number(seconds), " is outside 0 to 1e9; use 0 for no limit"));
  }
  return std::chrono::ceil<std::chrono::milliseconds>(TimeoutSeconds(seconds));
}

absl::StatusOr<std::size_t> ToQueueSize(const char* name, const std::string& text) {
  ASSIGN_OR_RETURN(const std::size_t bytes, server::ParseSize(name, text));
  if (bytes == 0) return absl::InvalidArgumentError(absl::StrCat(name, " must be above 0"));
  return bytes;
}

absl::Status RequireOneOrMore(const char* name, int value) {
  if (value >= 1) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(name, " ", value, " must be 1 or more"));
}

}  // namespace

void ServeFlags::DeclareListening(Flags& flags, const std::string& listen) {
  server::ServerOptions& server = options_.server;
  server.listen = listen;
  flags.Add("--listen", "ADDRESS", &server.listen, "HOST:PORT or unix:PATH; port 0 picks one");
  flags.Add("--http", "ADDRESS", &server.http, "Also serve the verbs, health and metrics by HTTP");
  flags.Add("--grpc", "ADDRESS", &server.grpc,
            "Also serve the verbs, health and reflection by gRPC");
  flags.Add("--config", "FILE", &config_, "TOML with these flags as keys; flags override it");
  flags.Add("--log-level", "LEVEL", &options_.log_level, "What is logged").choices = {
      "debug", "info", "warning", "error", "off"};
}

void ServeFlags::DeclareEngine(Flags& flags) {
  EngineOptions& engine = options_.engine;
  flags.Group(kStateGroup);
  flags.Add("--data-dir", "DIR", &engine.data_dir, "Store the state; otherwise it is lost on exit");
  flags.AddSwitch("--no-create", &no_create_, "Refuse a --data-dir that is missing or unused");
  flags.AddSwitch("--no-sync", &no_sync_,
                  "Reply before the disk has a change: a power cut loses it");
  flags.Add("--memory-budget", "SIZE", &memory_budget_, "Such as 2GiB; cold tasks stay on disk");
  flags.Add("--threads", "N", &engine.threads, "Threads that share a batch of Observe requests");
  flags.Add("--record", "FILE", &options_.record, "Write every change to a new recording");
  flags.Add("--backup-dir", "DIR", &options_.server.backup_dir,
            "Allow Backup, into this directory only");
  flags.Add("--max-models", "N", &engine.max_models, "Models at one time");
}

void ServeFlags::DeclareGuards(Flags& flags) {
  server::ServerOptions& server = options_.server;
  max_connections_ = static_cast<int>(server.max_connections);
  max_queued_bytes_ = absl::StrCat(server.max_queued_bytes >> 20, "MiB");
  max_peer_bytes_ = absl::StrCat(server.max_peer_bytes >> 20, "MiB");
  idle_seconds_ = TimeoutSeconds(server.idle_timeout).count();
  stall_seconds_ = TimeoutSeconds(server.stall_timeout).count();

  flags.Group("Access");
  flags.Add("--token-file", "FILE", &token_file_,
            "Holds the token that requests must carry; otherwise $PRIORSTREAM_TOKEN does");
  flags.Add("--read-token-file", "FILE", &read_token_file_,
            "Holds a second token, for reads alone; otherwise $PRIORSTREAM_READ_TOKEN does");
  flags.Add("--tls-cert", "FILE", &tls_cert_,
            "Take only TLS, with this PEM chain; SIGHUP reloads it");
  flags.Add("--tls-key", "FILE", &tls_key_, "Its private key, in PEM, without a passphrase");
  flags.AddSwitch("--allow-unauthenticated", &server.allow_unauthenticated,
                  "Listen beyond loopback without a token");
  flags.Add("--allow-host", "NAME", &server.allowed_hosts,
            "A name by which HTTP callers reach the server; may be repeated");

  flags.Group("Limits");
  flags.Add("--max-connections", "N", &max_connections_, "For each of --listen, --http and --grpc");
  flags.Add("--max-queued-bytes", "SIZE", &max_queued_bytes_, "Requests and replies held in all");
  flags.Add("--max-peer-bytes", "SIZE", &max_peer_bytes_, "The same, for one connection");
  flags.Add("--idle-timeout", "SECONDS", &idle_seconds_, "Close a silent connection; 0: never");
  flags.Add("--stall-timeout", "SECONDS", &stall_seconds_,
            "Close one that stops in the middle of a request or reply; 0: never");
}

absl::StatusOr<ServeOptions> ServeFlags::Resolve(Flags& flags) {
  if (!config_.empty()) RETURN_IF_ERROR(ApplyConfig(config_, flags));
  RETURN_IF_ERROR(RefuseEmptyValues(flags));
  options_.engine.create_if_missing = !no_create_;
  options_.engine.sync = !no_sync_;
  RETURN_IF_ERROR(ResolveLimits());
  RETURN_IF_ERROR(ResolveAccess());
  RETURN_IF_ERROR(ResolveTls());
  return options_;
}

absl::Status ServeFlags::ResolveLimits() {
  server::ServerOptions& server = options_.server;
  EngineOptions& engine = options_.engine;
  RETURN_IF_ERROR(RequireOneOrMore("--threads", engine.threads));
  RETURN_IF_ERROR(RequireOneOrMore("--max-models", engine.max_models));
  RETURN_IF_ERROR(RequireOneOrMore("--max-connections", max_connections_));
  server.max_connections = static_cast<std::size_t>(max_connections_);
  ASSIGN_OR_RETURN(server.max_queued_bytes, ToQueueSize("--max-queued-bytes", max_queued_bytes_));
  ASSIGN_OR_RETURN(server.max_peer_bytes, ToQueueSize("--max-peer-bytes", max_peer_bytes_));
  ASSIGN_OR_RETURN(server.idle_timeout, ToTimeout("--idle-timeout", idle_seconds_));
  ASSIGN_OR_RETURN(server.stall_timeout, ToTimeout("--stall-timeout", stall_seconds_));
  if (memory_budget_.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(engine.memory_budget, server::ParseSize("--memory-budget", memory_budget_));
  if (engine.memory_budget != 0 && engine.data_dir.empty()) {
    return absl::InvalidArgumentError("--memory-budget needs --data-dir, where cold tasks stay");
  }
  return absl::OkStatus();
}

absl::Status ServeFlags::ResolveAccess() {
  server::ServerOptions& server = options_.server;
  ASSIGN_OR_RETURN(server.token, ReadToken(token_file_));
  ASSIGN_OR_RETURN(server.read_token, ReadToken(read_token_file_, "PRIORSTREAM_READ_TOKEN"));
  const auto fits_a_header = [](unsigned char c) { return absl::ascii_isprint(c); };
  if (!std::ranges::all_of(server.token + server.read_token, fits_a_header)) {
    return absl::InvalidArgumentError(
        "a token is not printable ASCII; make one with `openssl rand -hex 32`");
  }
  if (!server.read_token.empty() && server.token.empty()) {
    return absl::InvalidArgumentError(
        "a read-only token guards nothing while changes need no token; give --token-file or "
        "PRIORSTREAM_TOKEN too");
  }
  if (!server.read_token.empty() && server.read_token == server.token) {
    return absl::InvalidArgumentError(
        "the read-only token is the same as the full one; make another with `openssl rand -hex "
        "32`");
  }
  for (const std::string& host : server.allowed_hosts) {
    if (host.empty() || host.find_first_of(":/*, ") != std::string::npos) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--allow-host ", Quote(host), " is not one host name, such as models.example.com"));
    }
  }
  if (!server.backup_dir.empty()) server.backup_dir = std::filesystem::absolute(server.backup_dir);
  return absl::OkStatus();
}

absl::Status ServeFlags::ResolveTls() {
  server::ServerOptions& server = options_.server;
  if (tls_cert_.empty() != tls_key_.empty()) {
    return absl::InvalidArgumentError("give both --tls-cert and --tls-key, or neither");
  }
  if (tls_cert_.empty()) return absl::OkStatus();
  const auto is_tcp = [](const std::string& text) {
    return !text.empty() && !text.starts_with("unix:");
  };
  if (!is_tcp(server.listen) && !is_tcp(server.http) && !is_tcp(server.grpc)) {
    return absl::InvalidArgumentError(
        "--tls-cert needs a HOST:PORT, since a Unix socket has no TLS");
  }
  server.certificate = std::make_shared<server::Certificate>(tls_cert_, tls_key_);
  return absl::OkStatus();
}

absl::Status MakeBackupDirectory(const std::string& path) {
  std::error_code error;
  if (!path.empty()) std::filesystem::create_directories(path, error);
  if (!error) return absl::OkStatus();
  return absl::ErrnoToStatus(error.value(), "cannot create --backup-dir " + Quote(path));
}

}  // namespace priorstream::cli
