#include "cli/service_flags.h"

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "absl/strings/ascii.h"
#include "api/status_macros.h"
#include "priorstream/client.h"
#include "replay/text.h"

namespace priorstream::cli {

void ServiceFlags::Declare(Flags& flags) {
  flags.Add("--server", "ADDRESS", &server,
            "Use the server at HOST:PORT, tls://HOST:PORT or unix:PATH");
  flags.Add("--token-file", "FILE", &token_file,
            "Holds the server's token; otherwise $PRIORSTREAM_TOKEN does");
  tls_ca_flag = &flags.Add("--tls-ca", "FILE", &tls_ca,
                           "Use TLS, and trust these authorities and not the system's");
  flags.Add("--data-dir", "DIR", &engine.data_dir, "Use the state in this directory");
}

absl::StatusOr<std::unique_ptr<Service>> ServiceFlags::Open() const {
  if (!server.empty() && !engine.data_dir.empty()) {
    return absl::InvalidArgumentError("give either --server or --data-dir, not both");
  }

  // Taken as absent, it would send the token in the clear.
  if (tls_ca_flag != nullptr && tls_ca_flag->given && tls_ca.empty()) {
    return absl::InvalidArgumentError("--tls-ca is empty; give it a file, or leave it out");
  }
  if (server.empty() && !tls_ca.empty())
    return absl::InvalidArgumentError("--tls-ca needs --server");
  if (server.empty()) return Engine::Open(engine);

  ClientOptions options;
  options.tls_ca = tls_ca;
  if (patient) options.deadline = {};
  ASSIGN_OR_RETURN(options.token, ReadToken(token_file));
  // A server that was started just before may not listen yet.
  for (int tries = 60;; --tries) {
    absl::StatusOr<std::unique_ptr<Client>> client = Client::Connect(server, options);
    if (tries == 0 || !absl::IsUnavailable(client.status())) return client;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

absl::StatusOr<std::unique_ptr<Service>> ServiceFlags::OpenExisting() const {
  if (server.empty() && engine.data_dir.empty()) {
    return absl::InvalidArgumentError("give --server ADDRESS or --data-dir DIR");
  }
  ServiceFlags existing = *this;
  existing.engine.create_if_missing = false;
  return existing.Open();
}

absl::Status ServiceFlags::Close(Service& service) const {
  return server.empty() ? dynamic_cast<Engine&>(service).Close() : absl::OkStatus();
}

absl::StatusOr<replay::ModelView> ViewChosenModel(Service& service, std::string name) {
  if (name.empty()) {
    ASSIGN_OR_RETURN(const v1::ListModelsReply list, service.ListModels());
    name = list.models_size() == 1 ? list.models(0).name() : "default";
  }
  return replay::ViewModel(service, name);
}

absl::StatusOr<replay::ModelView> ViewItemModel(Service& service, const std::string& name) {
  ASSIGN_OR_RETURN(replay::ModelView view, ViewChosenModel(service, name));
  if (view.options.has_items()) return view;
  return absl::FailedPreconditionError(
      "the model " + replay::Show(view.stats.name()) +
      " has no items; replay a log with --item COLUMN into a new one");
}

absl::StatusOr<std::string> ReadToken(const std::string& file, const char* variable) {
  std::string token;
  if (file.empty()) {
    const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
    if (value != nullptr) token = value;
  } else {
    std::ifstream in(file);
    if (!in)
      return absl::ErrnoToStatus(errno, "cannot read the token file " + replay::Printable(file));
    std::getline(in, token);
  }
  absl::StripAsciiWhitespace(&token);
  if (token.empty() && !file.empty()) {
    return absl::InvalidArgumentError("the token file " + replay::Printable(file) + " is empty");
  }
  return token;
}

}  // namespace priorstream::cli
