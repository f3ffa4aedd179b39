#include <iostream>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "cli/command.h"
#include "cli/model_flags.h"
#include "cli/service_flags.h"
#include "priorstream/limits.h"
#include "replay/bandit.h"
#include "replay/choice_simulation.h"
#include "replay/export.h"
#include "replay/json.h"
#include "replay/log.h"
#include "replay/simulation.h"
#include "replay/summary.h"
#include "replay/text.h"

namespace priorstream::cli {
namespace {

class Simulate final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add(
        "OUT", "", &out_path_,
        "A table (.csv, .tsv, .parquet, .arrow) or a recording (.pb); - is CSV on standard output");
    flags.Add("--kind", "KIND", &population_.kind, "How tasks differ").choices =
        replay::PopulationKinds();
    flags.Add("--loss", "LOSS", &loss_, "The kind of label").choices = {
        "squared", "logistic", "poisson", "negative-binomial", "choice"};
    flags.Add("--tasks", "N", &stream_.tasks, "Tasks, or the bandit's users");
    flags.Add("--rows", "N", &stream_.rows, "Rows of each task, or the bandit's rounds");
    flags.Add("--features", "N", &population_.features, "Besides the intercept");
    flags.Add("--items", "N", &items_, "To choose from, under --loss choice");
    flags.Add("--clusters", "K", &population_.clusters, "For --kind clusters");
    flags.Add("--noise", "SD", &population_.noise, "Of a label under squared loss");
    flags.Add("--dispersion", "D", &population_.dispersion,
              "A negative binomial label of mean m has the variance m + D m^2");
    flags.Add("--interleave", "N", &stream_.interleave, "Tasks under way at a time");
    flags.Add("--seed", "N", &population_.seed, "The same seed gives the same stream");
    flags.Add("--true-prior", "OUT.json", &prior_path_, "Write the tasks' prior, for --prior-file");
    flags.Group("Bandit");
    flags.AddSwitch("--bandit", &bandit_,
                    "Write no stream; compare policies of Rank by their regret");
    flags.Add("--candidates", "N", &candidates_, "Offered in each round");
    flags.AddSwitch("--same-candidates", &same_candidates_,
                    "Offer a user the same ones in every round, in place of new ones");
    flags.AddSwitch("--json", &json_, "Print one JSON object");
  }

  absl::Status Run(const Flags& flags) override {
    const std::vector<const char*> for_stream = {"OUT", "--interleave", "--true-prior"};
    const std::vector<const char*> for_bandit = {"--candidates", "--same-candidates", "--json"};
    for (const char* flag : bandit_ ? for_stream : for_bandit) {
      if (!flags.Given(flag)) continue;
      return absl::InvalidArgumentError(
          absl::StrCat(flag, bandit_ ? " does not go with" : " needs", " --bandit"));
    }
    RETURN_IF_ERROR(CheckCount("--tasks", stream_.tasks, 1'000'000'000'000));
    RETURN_IF_ERROR(CheckCount("--rows", stream_.rows, bandit_ ? 1'000'000 : 1'000'000'000'000));
    RETURN_IF_ERROR(CheckCount("--interleave", stream_.interleave, 100'000'000));
    RETURN_IF_ERROR(CheckCount("--candidates", candidates_, 10'000));
    SetLoss(loss_, population_.loss);
    stream_.seed = population_.seed;
    RETURN_IF_ERROR(CheckChoiceFlags(flags));
    return bandit_ ? PlayBandit() : WriteStream();
  }

 private:
  absl::Status CheckChoiceFlags(const Flags& flags) const {
    if (!population_.loss.has_choice()) {
      return flags.Given("--items") ? absl::InvalidArgumentError("--items needs --loss choice")
                                    : absl::OkStatus();
    }
    for (const char* flag : {"--kind", "--features", "--clusters", "--noise", "--dispersion",
                             "--true-prior", "--bandit"}) {
      if (!flags.Given(flag)) continue;
      return absl::InvalidArgumentError(absl::StrCat(flag, " does not go with --loss choice"));
    }
    RETURN_IF_ERROR(CheckCount("--items", items_, limits::kItems));
    return CheckCount("--rows", stream_.rows, items_);
  }

  absl::Status PlayBandit() const {
    ASSIGN_OR_RETURN(const std::unique_ptr<Service> scratch, ServiceFlags().Open());
    const replay::BanditOptions options{stream_.tasks, stream_.rows, candidates_, same_candidates_};
    ASSIGN_OR_RETURN(const replay::BanditResult result,
                     replay::RunBandit(population_, options, *scratch));
    std::cout << (json_ ? replay::ToJson(result) + "\n" : replay::Summary(result));
    if (json_) return absl::OkStatus();
    std::cout
        << (same_candidates_
                ? "A user had the same items in every round. Greedy can settle on a poor one "
                  "for good,\nso exploring pays once there are enough --rows.\n"
                : "Every round had new random items, which show greedy a user's tastes for "
                  "free.\nFor a case where exploring pays, add --same-candidates --rows 200.\n");
    return absl::OkStatus();
  }

  absl::Status WriteStream() const {
    RETURN_IF_ERROR(replay::CheckOutputs({}, {out_path_, prior_path_}));
    RETURN_IF_ERROR(replay::CheckExportName(out_path_));
    ASSIGN_OR_RETURN(const replay::Population population, replay::Population::Make(population_));
    std::unique_ptr<replay::OutputFile> prior;
    if (!prior_path_.empty()) {
      ASSIGN_OR_RETURN(prior, replay::OutputFile::Open(prior_path_));
      prior->stream() << replay::ToJson(population.TruePrior()) << "\n";
    }
    v1::ModelOptions options;
    *options.mutable_loss() = population_.loss;
    std::unique_ptr<replay::Source> simulation;
    if (options.loss().has_choice()) {
      options.mutable_items();
      simulation = std::make_unique<replay::ChoiceSimulation>(items_, stream_);
    } else {
      options.mutable_features()->Assign(population.features().begin(),
                                         population.features().end());
      simulation = std::make_unique<replay::Simulation>(population, stream_);
    }
    ASSIGN_OR_RETURN(const auto out, replay::OutputFile::OpenTable(out_path_));
    ASSIGN_OR_RETURN(const std::uint64_t rows,
                     replay::HasExtension(out_path_, ".pb")
                         ? replay::WriteRecording("", options, *simulation, *out)
                         : replay::WriteTable(options, {}, *simulation, *out));
    RETURN_IF_ERROR(out->Commit());
    if (prior) RETURN_IF_ERROR(prior->Commit());
    if (out_path_ != "-" && prior_path_ != "-") {
      std::cout << "Wrote " << replay::Counted(rows, "row") << " of "
                << replay::Counted(stream_.tasks, "task") << " to " << replay::Printable(out_path_)
                << "\n";
    }
    return absl::OkStatus();
  }

  std::string out_path_ = "-";
  std::string prior_path_;
  std::string loss_ = "squared";
  replay::PopulationOptions population_;
  replay::StreamOptions stream_;
  int items_ = 400;
  bool bandit_ = false;
  int candidates_ = replay::BanditOptions().candidates;
  bool same_candidates_ = false;
  bool json_ = false;
};

const bool kSimulate = Register<Simulate>(
    "simulate", "Write a seeded stream of tasks from a known prior, or run a bandit on them",
    "priorstream simulate users.csv --tasks 2000 --rows 20\n"
    "priorstream simulate plays.csv --loss choice --items 400\n"
    "priorstream simulate --bandit\n"
    "priorstream simulate --bandit --same-candidates --tasks 300 --rows 200");

}  // namespace
}  // namespace priorstream::cli
