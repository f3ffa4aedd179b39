#include <iostream>

#include "api/status_macros.h"
#include "cli/command.h"
#include "cli/service_flags.h"
#include "replay/json.h"
#include "replay/summary.h"
#include "replay/text.h"

namespace priorstream::cli {
namespace {

class Inspect final : public Command {
 public:
  void Declare(Flags& flags) override {
    service_flags_.Declare(flags);
    flags.Add("--model", "NAME", &model_, "The model (default: default, or the only one)");
    flags.AddSwitch("--json", &json_, "Print one JSON object");
  }

  absl::Status Run(const Flags& /*flags*/) override {
    ASSIGN_OR_RETURN(const std::unique_ptr<Service> service, service_flags_.OpenExisting());
    ASSIGN_OR_RETURN(const v1::ListModelsReply list, service->ListModels());
    if (model_.empty()) model_ = list.models_size() == 1 ? list.models(0).name() : "default";
    ASSIGN_OR_RETURN(const replay::ModelView view, replay::ViewModel(*service, model_));
    std::cout << (json_ ? replay::ToJson(view) + "\n" : replay::Summary(view));
    std::vector<std::string> others;
    for (const v1::ListModelsReply::Model& model : list.models()) {
      if (model.name() != model_) others.push_back(model.name());
    }
    if (!json_ && !others.empty())
      std::cout << "\nOther models: " << replay::ShowAll(others) << "\n";
    return absl::OkStatus();
  }

 private:
  ServiceFlags service_flags_;
  std::string model_;
  bool json_ = false;
};

const bool kInspect = Register<Inspect>(
    "inspect", "Show a model's prior, its candidates, and whether Theorem 5 applies",
    "priorstream inspect --server 127.0.0.1:7400\n"
    "priorstream inspect --data-dir state --model clicks --json");

}  // namespace
}  // namespace priorstream::cli
