#ifndef PRIORSTREAM_CLI_SERVICE_FLAGS_H_
#define PRIORSTREAM_CLI_SERVICE_FLAGS_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "cli/command.h"
#include "priorstream/engine.h"
#include "priorstream/service.h"
#include "replay/model_view.h"

namespace priorstream::cli {

// Where a command's requests go: to a server, or to an engine in this process.
struct ServiceFlags {
  std::string server;
  std::string token_file;
  std::string tls_ca;
  // `data_dir` is a flag; a command may set the rest.
  EngineOptions engine;
  // Wait for a server's reply however long it takes.
  bool patient = false;
  const Flag* tls_ca_flag = nullptr;

  // --server, --token-file, --tls-ca and --data-dir.
  void Declare(Flags& flags);

  // With neither a server nor a directory, an engine in memory.
  absl::StatusOr<std::unique_ptr<Service>> Open() const;
  // The same, but needs a server or a directory that exists already.
  absl::StatusOr<std::unique_ptr<Service>> OpenExisting() const;
  // Writes out a service from `Open` if it is an engine, and reports a failure.
  absl::Status Close(Service& service) const;
};

inline constexpr char kModelHelp[] = "The model (default: default, or the only one)";
// The model that a --model with that help means.
absl::StatusOr<replay::ModelView> ViewChosenModel(Service& service, std::string name);
// The same, but it must have items.
absl::StatusOr<replay::ModelView> ViewItemModel(Service& service, const std::string& name);

// The first line of `file` or, if that name is empty, the environment's `variable`.
absl::StatusOr<std::string> ReadToken(const std::string& file,
                                      const char* variable = "PRIORSTREAM_TOKEN");

}  // namespace priorstream::cli

#endif  // PRIORSTREAM_CLI_SERVICE_FLAGS_H_
