#include <iostream>

#include "api/status_macros.h"
#include "cli/command.h"
#include "cli/service_flags.h"

namespace priorstream::cli {
namespace {

class BackupCommand : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("BACKUP", "", request_.mutable_directory(),
              "A new directory; for a server, a name within its --backup-dir");
    service_.Declare(flags);
  }

  absl::Status Run(const Flags& /*flags*/) override {
    service_.patient = true;
    ASSIGN_OR_RETURN(const auto service, service_.OpenExisting());
    ASSIGN_OR_RETURN(const v1::BackupReply reply, service->Backup(request_));
    std::cout << "backed up " << reply.bytes() << " bytes to " << request_.directory() << "\n";
    return service_.Close(*service);
  }

 private:
  v1::BackupRequest request_;
  ServiceFlags service_;
};

const bool kBackupCommand = Register<BackupCommand>(
    "backup", "Copy every model as it is at one instant, also while it is served",
    "priorstream backup monday --server 127.0.0.1:7400\n"
    "priorstream backup backups/monday --data-dir data");

}  // namespace
}  // namespace priorstream::cli
