#include <iostream>
#include <map>
#include <string>

#include "api/defaults.h"
#include "api/status_macros.h"
#include "cli/command.h"
#include "cli/model_flags.h"
#include "cli/service_flags.h"
#include "replay/options_text.h"
#include "replay/text.h"

namespace priorstream::cli {
namespace {

// The flags that can change, and the options that "none" turns off.
const std::map<std::string, std::string>& ChangeableFlags() {
  static const std::map<std::string, std::string> kFlags = {
      {"--label-range", "label_range"},
      {"--task-half-life", "task_half_life"},
      {"--prior-half-life", "prior_half_life"},
      {"--expire-after", "expire_after_microseconds"},
      {"--max-time-jump", "max_time_jump_microseconds"}};
  return kFlags;
}

class UpdateCommand final : public Command {
 public:
  // The other options are taken too, and hidden, so that the engine can say why they are fixed.
  void Declare(Flags& flags) override {
    service_.Declare(flags);
    model_.Declare(flags);
    for (Flag& flag : flags.all()) {
      if (flag.name == "--model") flag.help = kModelHelp;
      if (!ModelFlags::IsOption(flag)) continue;
      options_.push_back(&flag);
      flag.group = ChangeableFlags().contains(flag.name) ? "Changes; none turns one off" : "";
    }
  }

  absl::Status Run(const Flags& flags) override {
    RETURN_IF_ERROR(RefuseEmptyValues(flags));
    v1::UpdateModelRequest request;
    bool given = false;
    for (Flag* flag : options_) {
      given = given || flag->given;
      const auto found = ChangeableFlags().find(flag->name);
      if (found == ChangeableFlags().end()) continue;
      std::string& value = *std::get<std::string*>(flag->target);
      if (value != "none") continue;
      request.add_clear(found->second);
      value.clear();
      flag->given = false;
    }
    if (!given) {
      return absl::InvalidArgumentError(
          "nothing to change; give --task-half-life, --prior-half-life, --expire-after, "
          "--max-time-jump or --label-range");
    }
    ASSIGN_OR_RETURN(const replay::ModelChoice choice, model_.Choose(flags));
    service_.patient = true;
    ASSIGN_OR_RETURN(const auto service, service_.OpenExisting());
    ASSIGN_OR_RETURN(const replay::ModelView before, ViewChosenModel(*service, choice.name));
    request.set_model(before.stats.name());
    // On top of the fixed options, as some flags change a part of one.
    *request.mutable_options() = FixedOptions(before.options);
    RETURN_IF_ERROR(choice.adjust(*request.mutable_options()));
    RETURN_IF_ERROR(service->UpdateModel(request).status());

    ASSIGN_OR_RETURN(const replay::ModelView after, ViewChosenModel(*service, request.model()));
    std::cout << "Updated " << replay::Show(request.model()) << ", which has "
              << replay::Counted(after.stats.tasks(), "task");
    if (after.stats.tasks() < before.stats.tasks()) {
      std::cout << " of the " << replay::Grouped(before.stats.tasks()) << " that it had";
    }
    std::cout << "\n" << replay::OptionsLine(after.options);
    return service_.Close(*service);
  }

 private:
  ServiceFlags service_;
  ModelFlags model_;
  std::vector<Flag*> options_;
};

const bool kUpdateCommand = Register<UpdateCommand>(
    "update", "Change a live model's half-lives, expiry or label range",
    "priorstream update --server 127.0.0.1:7400 --task-half-life 90d\n"
    "priorstream update --data-dir state --label-range 1:5 --expire-after none");

}  // namespace
}  // namespace priorstream::cli
