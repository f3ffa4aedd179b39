#include <iostream>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "cli/catalogue_pages.h"
#include "cli/command.h"
#include "cli/service_flags.h"
#include "replay/json.h"
#include "replay/summary.h"
#include "replay/text.h"

namespace priorstream::cli {
namespace {

absl::StatusOr<std::string> CatalogueLine(Service& service, const std::string& model) {
  v1::ListItemsRequest request;
  request.set_model(model);
  std::uint64_t items = 0;
  std::uint64_t retired = 0;
  std::uint64_t featured = 0;
  RETURN_IF_ERROR(ForEachListed(service, request, [&](const v1::ListItemsReply::Item& item) {
    ++items;
    retired += item.retired() ? 1 : 0;
    featured += item.has_features() ? 1 : 0;
    return absl::OkStatus();
  }));
  request.set_limit(1);
  request.set_want_embeddings(true);
  ASSIGN_OR_RETURN(const v1::ListItemsReply first, service.ListItems(request));
  const int factors = first.items().empty() ? 0 : first.items(0).embedding_size();
  return absl::StrCat("\nCatalogue: ", replay::Counted(items, "item"), ", ",
                      replay::Grouped(featured), " with features and ", replay::Grouped(retired),
                      " retired",
                      factors > 0 ? "; each has " + replay::Counted(factors, "factor") : "", "\n");
}

std::string TheoryLines(const v1::GetPriorReply& prior) {
  std::string text = absl::StrCat("\nThe bound of the paper's Theorem 5 ",
                                  prior.theorem_applies() ? "applies.\n" : "does not apply:\n");
  for (const std::string& obstacle : prior.theorem_obstacles()) {
    absl::StrAppend(&text, "- ", obstacle, "\n");
  }
  return text;
}

class Inspect final : public Command {
 public:
  void Declare(Flags& flags) override {
    service_flags_.Declare(flags);
    flags.Add("--model", "NAME", &model_, kModelHelp);
    flags.AddSwitch("--theory", &theory_, "Also say whether the paper's bound covers this model");
    flags.AddSwitch("--json", &json_, "Print one JSON object");
  }

  absl::Status Run(const Flags& /*flags*/) override {
    ASSIGN_OR_RETURN(const std::unique_ptr<Service> service, service_flags_.OpenExisting());
    ASSIGN_OR_RETURN(const v1::ListModelsReply list, service->ListModels());
    ASSIGN_OR_RETURN(const replay::ModelView view, ViewChosenModel(*service, model_));
    std::cout << (json_ ? replay::ToJson(view) + "\n" : replay::Summary(view));
    if (!json_ && view.options.has_items()) {
      // A server of an earlier release has no catalogue to tell of.
      std::cout << CatalogueLine(*service, view.stats.name()).value_or("");
    }
    if (!json_ && theory_) std::cout << TheoryLines(view.prior);
    std::vector<std::string> others;
    for (const v1::ListModelsReply::Model& model : list.models()) {
      if (model.name() != view.stats.name()) others.push_back(model.name());
    }
    if (!json_ && !others.empty())
      std::cout << "\nOther models: " << replay::ShowAll(others) << "\n";
    return absl::OkStatus();
  }

 private:
  ServiceFlags service_flags_;
  std::string model_;
  bool theory_ = false;
  bool json_ = false;
};

const bool kInspect =
    Register<Inspect>("inspect", "Show a model's options, its counts and what it has learned",
                      "priorstream inspect --server 127.0.0.1:7400\n"
                      "priorstream inspect --data-dir state --model clicks --json");

}  // namespace
}  // namespace priorstream::cli
