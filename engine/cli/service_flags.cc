#include "cli/service_flags.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "absl/strings/ascii.h"
#include "api/messages.h"
#include "api/status_macros.h"

namespace priorstream::cli {

void ServiceFlags::Declare(Flags& flags) {
  flags.Add("--server", "ADDRESS", &server, "Use the server at HOST:PORT or unix:PATH");
  flags.Add("--token-file", "FILE", &token_file,
            "Holds the server's token; otherwise $PRIORSTREAM_TOKEN does");
  flags.Add("--data-dir", "DIR", &engine.data_dir, "Use the state in this directory");
}

absl::StatusOr<std::unique_ptr<Service>> ServiceFlags::Open() const {
  if (!server.empty() && !engine.data_dir.empty()) {
    return absl::InvalidArgumentError("give either --server or --data-dir, not both");
  }
#ifdef PRIORSTREAM_CORE
  if (server.empty()) return Engine::Open(engine);
#endif
  return absl::UnimplementedError("this build has no such service");
}

absl::StatusOr<std::unique_ptr<Service>> ServiceFlags::OpenExisting() const {
  if (server.empty() && engine.data_dir.empty()) {
    return absl::InvalidArgumentError("give --server ADDRESS or --data-dir DIR");
  }
  std::error_code error;
  if (server.empty() && (!std::filesystem::is_directory(engine.data_dir, error) ||
                         std::filesystem::is_empty(engine.data_dir, error))) {
    return absl::NotFoundError("--data-dir " + Quote(engine.data_dir) + " is not a data directory");
  }
  return Open();
}

absl::Status ServiceFlags::Close(Service& service) const {
  return server.empty() ? dynamic_cast<Engine&>(service).Close() : absl::OkStatus();
}

absl::StatusOr<std::string> ReadToken(const std::string& file) {
  std::string token;
  if (file.empty()) {
    const char* variable = std::getenv("PRIORSTREAM_TOKEN");  // NOLINT(concurrency-mt-unsafe)
    if (variable != nullptr) token = variable;
  } else {
    std::ifstream in(file);
    if (!in) return absl::ErrnoToStatus(errno, "cannot read the token file " + Quote(file));
    std::getline(in, token);
  }
  absl::StripAsciiWhitespace(&token);
  if (token.empty() && !file.empty()) {
    return absl::InvalidArgumentError("the token file " + Quote(file) + " is empty");
  }
  return token;
}

}  // namespace priorstream::cli
