#include <algorithm>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "api/defaults.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/model_flags.h"
#include "cli/table_flags.h"
#include "cli/time_flags.h"
#include "priorstream/engine.h"
#include "replay/evaluation/doubts.h"
#include "replay/evaluation/item_columns.h"
#include "replay/evaluation/results.h"
#include "replay/log.h"
#include "replay/output_file.h"
#include "replay/rows.h"
#include "replay/text.h"

namespace priorstream::cli {
namespace {

namespace evaluation = replay::evaluation;

class Evaluate final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("LOG", "", &path_,
              "A table of items shown, in order of time, with their propensities and rewards "
              "(--label); - is standard input");
    flags.Group("The log");
    flags.Add("--propensity", "COLUMN", &propensity_,
              "The probability with which the item was shown in its slot");
    flags.Add("--position", "COLUMN", &position_, "The slot, if lists had several");
    flags.Group("The policy to judge");
    flags.Add("--policy", "POLICY", &policy_name_, "How it picks an item").choices = {
        "uniform", "mean", "thompson"};
    flags.Add("--exploration", "P", &result_.policy.exploration,
              "The probability that it fills a slot at random");
    flags.Add("--draws", "N", &draws_,
              "Of Thompson sampling, for the average row (default: 16, or fewer in a large log)");
    flags.Group("Results");
    flags.AddSwitch("--json", &json_, "Print one JSON object");
    flags.Add("--report", "OUT.html", &report_path_, "Write a page of charts");
    flags.Add("--decisions", "OUT.csv", &decisions_path_,
              "Write what the policy would have done in each row; also .parquet or .arrow");
    flags.Add("--for-python", "", &for_python_, "Those as priorstream.evaluate reads them").group =
        "";
    table_flags_.Declare(flags);
    time_flags_.Declare(flags);
    model_flags_.Declare(flags);
  }

  absl::Status Run(const Flags& flags) override {
    RETURN_IF_ERROR(SetPolicy(flags));
    std::vector<std::string> inputs = model_flags_.prior_files();
    inputs.push_back(path_);
    RETURN_IF_ERROR(replay::CheckOutputs(inputs, {decisions_path_, report_path_}));
    ASSIGN_OR_RETURN(input_, replay::InputFile::Open(path_));
    if (!report_path_.empty()) {
      ASSIGN_OR_RETURN(report_, replay::OutputFile::Open(report_path_));
    }
    if (!decisions_path_.empty()) {
      ASSIGN_OR_RETURN(decisions_, replay::OutputFile::OpenTable(decisions_path_, for_python_));
    }
    RETURN_IF_ERROR(ReadLog(flags));

    ASSIGN_OR_RETURN(const std::unique_ptr<Engine> engine, Engine::Open());
    auto decisions = evaluation::Decide(result_.log, result_.policy, *engine, [&](auto rows) {
      console_.Progress("evaluating", rows, result_.log.rows.size());
    });
    console_.Erase();
    RETURN_IF_ERROR(input_->Named(decisions.status()));
    result_.decisions = *std::move(decisions);
    result_.estimates = evaluation::Estimated(result_.log, result_.decisions);
    result_.doubts = evaluation::Doubts(result_.log, result_.estimates);
    return WriteResults();
  }

 private:
  absl::Status SetPolicy(const Flags& flags) {
    using Kind = evaluation::Policy::Kind;
    evaluation::Policy& policy = result_.policy;
    for (const Kind kind : {Kind::kUniform, Kind::kMean, Kind::kThompson}) {
      if (policy_name_ == evaluation::PolicyName(kind)) policy.kind = kind;
    }
    if (!(policy.exploration >= 0 && policy.exploration <= 1)) {
      return absl::InvalidArgumentError("--exploration " + Number(policy.exploration) +
                                        " is not a probability, from 0 to 1");
    }
    if (!flags.Given("--draws")) return absl::OkStatus();
    if (policy.kind != Kind::kThompson) {
      return absl::InvalidArgumentError("--draws is for --policy thompson; drop it");
    }
    RETURN_IF_ERROR(CheckCount("--draws", draws_, evaluation::kMostDraws));
    policy.draws = static_cast<int>(draws_);
    return absl::OkStatus();
  }

  absl::StatusOr<replay::TableOptions> ChooseColumns(const Flags& flags) const {
    if (input_->is_recording()) {
      return input_->Named(absl::InvalidArgumentError(
          "a recording has no propensities; give a table with a column of them"));
    }
    if (propensity_.empty()) {
      return absl::InvalidArgumentError("--propensity needs a column's name or number");
    }
    ASSIGN_OR_RETURN(replay::TableOptions table, table_flags_.Options(flags, *input_));
    if (table.item.empty()) table.item = "item";
    table.propensity = propensity_;
    table.position = position_;
    return table;
  }

  absl::Status ReadLog(const Flags& flags) {
    ASSIGN_OR_RETURN(const replay::TableOptions table, ChooseColumns(flags));
    ASSIGN_OR_RETURN(replay::ModelChoice choice, model_flags_.Choose(flags));
    ASSIGN_OR_RETURN(choice.times, time_flags_.Selection(flags, table));
    choice.adjust = [&table, adjust = choice.adjust](v1::ModelOptions& options) {
      RETURN_IF_ERROR(adjust(options));
      if (!replay::HasLabels(options.loss())) {
        return absl::InvalidArgumentError(
            "--loss " + replay::LossName(options.loss()) +
            " has no reward to judge a policy by; use logistic for clicks, or squared");
      }
      return UsesTime(options) && table.time.empty()
                 ? absl::InvalidArgumentError(
                       "a half-life or expiry in event time needs --time COLUMN")
                 : absl::OkStatus();
    };
    replay::Listeners listeners;
    listeners.on_warning = [this](const std::string& text) { Note(text); };
    ASSIGN_OR_RETURN(const auto source, input_->Read(table, choice, listeners));
    auto log = evaluation::ReadPolicyLog(*source, [&](const evaluation::PolicyLog& so_far) {
      console_.Progress("reading", 0, *input_);
      return evaluation::CheckWork(so_far, result_.policy);
    });
    RETURN_IF_ERROR(input_->Named(log.status()));
    result_.log = *std::move(log);
    result_.left_out = source->left_out();
    ChooseFeatures(source->table_use());
    return absl::OkStatus();
  }

  void ChooseFeatures(const replay::TableUse& table) {
    const std::vector<std::string> blanked = evaluation::BlankItemColumns(result_.log);
    for (const std::string& name : blanked) {
      Note(absl::StrCat("left out ", replay::Show(name),
                        ", which describes the item shown and not the occasion; the item's own "
                        "effect stands in for it"));
    }
    const bool ranks = result_.policy.kind != evaluation::Policy::Kind::kUniform;
    for (const replay::ColumnUse& column : table.columns) {
      if (std::ranges::count(blanked, column.name) > 0) {
        result_.item_columns.push_back(column.name);
        continue;
      }
      result_.features.push_back(column.name);
      using Kind = replay::ColumnUse::Kind;
      if (column.kind == Kind::kShared || column.kind == Kind::kTags) {
        result_.shared.push_back(column.name);
      }
      const std::string name = replay::Fold(column.name);
      if (ranks && position_.empty() && (name == "position" || name == "slot" || name == "rank")) {
        Note(absl::StrCat("every row is judged as a list's first slot; if column ",
                          replay::Show(column.name), " has its slot, give it to --position"));
      }
    }
  }

  void Note(const std::string& text) {
    console_.Warn(input_->name() + ": " + text);
    result_.notes.push_back(text);
  }

  absl::Status WriteResults() {
    if (decisions_) {
      RETURN_IF_ERROR(evaluation::WriteDecisions(result_, *decisions_));
      RETURN_IF_ERROR(decisions_->Commit());
    }
    if (report_) {
      report_->stream() << evaluation::Report(result_, input_->short_name());
      RETURN_IF_ERROR(report_->Commit());
    }
    std::ostream& out = decisions_path_ == "-" || report_path_ == "-" ? std::cerr : std::cout;
    out << (json_ ? evaluation::ToJson(result_) + "\n" : evaluation::Summary(result_));
    // A script that takes one number from the JSON would pass them by.
    if (json_ && &out == &std::cout) {
      for (const std::string& doubt : result_.doubts) console_.Warn(doubt);
    }
    return absl::OkStatus();
  }

  std::string path_;
  std::string propensity_ = "propensity";
  std::string position_;
  std::string policy_name_ = "mean";
  std::uint64_t draws_ = 0;
  bool json_ = false;
  bool for_python_ = false;
  std::string report_path_;
  std::string decisions_path_;
  TableFlags table_flags_;
  TimeFlags time_flags_;
  ModelFlags model_flags_;

  Console console_;
  std::unique_ptr<replay::InputFile> input_;
  std::unique_ptr<replay::OutputFile> report_;
  std::unique_ptr<replay::OutputFile> decisions_;
  evaluation::Evaluation result_;
};

const bool kEvaluate = Register<Evaluate>(
    "evaluate", "Estimate from a log whether another policy would have done better",
    "priorstream evaluate shown.csv --task user --item ad --label click --propensity p "
    "--loss logistic\n"
    "priorstream evaluate shown.csv --position slot --policy thompson --report out.html");

}  // namespace
}  // namespace priorstream::cli
