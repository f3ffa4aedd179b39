#include <iostream>
#include <string>

#include "api/status_macros.h"
#include "cli/command.h"
#include "priorstream/engine.h"

namespace priorstream::cli {
namespace {

class RestoreCommand : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("BACKUP", "", &backup_, "The directory that `priorstream backup` made");
    flags.Add("--data-dir", "DIR", &data_dir_, "The data directory to build; it must hold no data");
  }

  absl::Status Run(const Flags& /*flags*/) override {
    if (data_dir_.empty()) return absl::InvalidArgumentError("give --data-dir DIR to restore into");
    RETURN_IF_ERROR(Engine::Restore(backup_, data_dir_));
    std::cout << "restored " << backup_ << " to " << data_dir_ << "\n";
    return absl::OkStatus();
  }

 private:
  std::string backup_;
  std::string data_dir_;
};

const bool kRestoreCommand =
    Register<RestoreCommand>("restore", "Check a backup, and build a new data directory from it",
                             "priorstream restore backups/monday --data-dir data");

}  // namespace
}  // namespace priorstream::cli
