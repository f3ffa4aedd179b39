#include <malloc.h>

#include <cmath>
#include <filesystem>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "api/defaults.h"
#include "api/status_macros.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/kafka_flags.h"
#include "cli/model_flags.h"
#include "cli/service_flags.h"
#include "cli/table_flags.h"
#include "cli/time_flags.h"
#include "kafka/feed.h"
#include "replay/json.h"
#include "replay/log.h"
#include "replay/model_view.h"
#include "replay/output_file.h"
#include "replay/report/report.h"
#include "replay/retraction.h"
#include "replay/run.h"
#include "replay/spans.h"
#include "replay/summary.h"
#include "replay/text.h"

namespace priorstream::cli {
namespace {

constexpr const char* kResultsGroup = "Results";

// A replay mostly grows. In glibc's default steps, a thread's heap takes a system
// call for each page, and each version's scratch is given back and faulted in again.
void GrowHeapInLargeSteps() {
#ifdef __GLIBC__
  mallopt(M_TOP_PAD, 64 << 20);         // NOLINT(concurrency-mt-unsafe)
  mallopt(M_MMAP_THRESHOLD, 32 << 20);  // NOLINT(concurrency-mt-unsafe)
#endif
}

class Replay final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("FILE", "", &path_,
              "A table (.csv, .tsv, .jsonl, .parquet, .arrow), a directory of Parquet parts or a "
              "recording (.pb), also as .gz or .zst; - is standard input");
    flags.AddSwitch("--retract", &retract_,
                    "Take these rows back from a model that has learned them");
    flags.Group(kResultsGroup);
    flags.Add("--predictions", "OUT.csv", &predictions_path_,
              "Write task,y,mean,sd,log_density for each row; also .parquet or .arrow");
    flags.Add("--for-python", "", &for_python_, "Those as priorstream.replay reads them").group =
        "";
    flags.Add("--quantiles", "A,B", &quantiles_, "Add the quantiles at these levels to that file");
    flags.AddSwitch("--json", &json_, "Print one JSON object");
    flags.AddSwitch("--compare", &compare_, "Also run a pooled model, and each task in isolation");
    flags.Add("--report", "OUT.html", &report_path_, "Write a page of charts; implies --compare");
    flags.AddSwitch("--rank", &rank_, "Score each task's top ten items before each event");
    flags.AddSwitch("--no-rank", &no_rank_, "Do not, even under --loss choice; it is much faster");
    flags.Add("--shots", "K", &shots_, "Learn each task's first K rows, and score only the rest");
    flags.Add("--delay", "SPAN", &delay_, "Labels arrive this late: rows, or a time such as 2h");
    table_flags_.Declare(flags);
    time_flags_.Declare(flags);
    model_flags_.Declare(flags);
    flags.Group("Where it runs (default: in memory)");
    service_flags_.Declare(flags);
    flags.Add("--producer", "NAME", &options_.producer,
              "Send only what is not yet applied under this name");
    flags.Add("--threads", "N", &service_flags_.engine.threads, "Changes the speed, and no result");
    kafka_flags_.DeclareCluster(flags);
    kafka_flags_.DeclareInput(flags, "Learn nothing, and write the rows to this topic for workers");
  }

  absl::Status Run(const Flags& flags) override {
    if (retract_) RETURN_IF_ERROR(CheckRetractFlags(flags));
    RETURN_IF_ERROR(SetRunOptions(flags));
    GrowHeapInLargeSteps();
    std::vector<std::string> inputs = model_flags_.prior_files();
    inputs.insert(inputs.end(), {path_, service_flags_.token_file});
    RETURN_IF_ERROR(replay::CheckOutputs(inputs, {predictions_path_, report_path_}));
    ASSIGN_OR_RETURN(choice_, model_flags_.Choose(flags));
    ASSIGN_OR_RETURN(input_, replay::InputFile::Open(path_));
    ASSIGN_OR_RETURN(table_, table_flags_.Options(flags, *input_));
    table_.reports_left_out = for_python_;
    ASSIGN_OR_RETURN(choice_.times, time_flags_.Selection(flags, table_));
    if (retract_) return Retract(flags);
    if (KafkaFlags::Given(flags)) return Produce(flags);
    RETURN_IF_ERROR(OpenOutputs());

    ASSIGN_OR_RETURN(const std::unique_ptr<Service> service, service_flags_.Open());
    std::unique_ptr<Service> scratch;
    if (compare_ || !report_path_.empty()) {
      ASSIGN_OR_RETURN(scratch, ServiceFlags().Open());
      options_.scratch = scratch.get();
    }
    ASSIGN_OR_RETURN(const std::unique_ptr<replay::FileSource> source, OpenSource(flags, *service));
    const absl::StatusOr<replay::Outcome> outcome = replay::Run(*source, *service, options_);
    console_.Erase();
    RETURN_IF_ERROR(input_->Named(outcome.status()));
    RETURN_IF_ERROR(service_flags_.Close(*service));
    WarnOfFading(outcome->model);
    return WriteResults(*outcome);
  }

 private:
  absl::Status SetRunOptions(const Flags& flags) {
    constexpr int kMostThreads = 256;
    const int threads = service_flags_.engine.threads;
    if (threads < 1 || threads > kMostThreads) {
      return absl::InvalidArgumentError(
          absl::StrCat("--threads ", threads, " is not between 1 and ", kMostThreads));
    }
    options_.lasting = !service_flags_.server.empty() || !service_flags_.engine.data_dir.empty();
    options_.overlap = threads > 1 || !service_flags_.server.empty();
    options_.detailed = !report_path_.empty();
    options_.listeners.on_warning = [this](const std::string& text) { console_.Warn(text); };
    options_.on_progress = [this](std::uint64_t rows) {
      console_.Progress("replaying", rows, *input_);
    };
    if (flags.Given("--quantiles")) {
      if (predictions_path_.empty()) {
        return absl::InvalidArgumentError(
            "--quantiles needs --predictions OUT.csv to write them to");
      }
      ASSIGN_OR_RETURN(levels_, replay::ParseLevels("--quantiles", quantiles_));
    }
    if (rank_ && no_rank_) return absl::InvalidArgumentError("give --rank or --no-rank, not both");
    if (rank_ || no_rank_) options_.rank = rank_;
    if (flags.Given("--shots")) options_.shots = shots_;
    if (flags.Given("--delay")) {
      ASSIGN_OR_RETURN(const v1::HalfLife delay, replay::ParseRowsOrDuration("--delay", delay_));
      if (delay.rows() != std::floor(delay.rows()) || delay.rows() > 1e18) {
        return absl::InvalidArgumentError("--delay " + delay_ + " is not a whole number of rows");
      }
      options_.delay = {static_cast<std::uint64_t>(delay.rows()), delay.microseconds()};
    }
    if (!options_.producer.empty() && (options_.shots || flags.Given("--delay"))) {
      return absl::InvalidArgumentError(
          "--shots and --delay are for evaluation, and cannot be resumed; drop --producer");
    }
    return absl::OkStatus();
  }

  absl::Status CheckRetractFlags(const Flags& flags) const {
    for (const Flag& flag : flags.all()) {
      // It also says how a table is read.
      if (flag.name == "--loss" && model_flags_.asks_for_choices()) continue;
      const bool about_scores =
          flag.group == kResultsGroup && flag.name != "--json" && flag.name != "--no-rank";
      if (!flag.given || !(about_scores || ModelFlags::IsOption(flag) || KafkaFlags::Owns(flag)))
        continue;
      return absl::InvalidArgumentError(
          flag.name +
          " does not go with --retract, which takes rows back from a model as it is; drop it");
    }
    if (!service_flags_.server.empty() || !service_flags_.engine.data_dir.empty())
      return absl::OkStatus();
    return absl::InvalidArgumentError(
        "--retract needs the model that learned the rows; give --server ADDRESS or --data-dir DIR");
  }

  absl::Status Retract(const Flags& flags) {
    service_flags_.patient = true;
    ASSIGN_OR_RETURN(const std::unique_ptr<Service> service, service_flags_.OpenExisting());
    ASSIGN_OR_RETURN(const std::unique_ptr<replay::FileSource> source, OpenSource(flags, *service));
    replay::RetractionOptions options;
    options.producer = options_.producer;
    options.listeners = options_.listeners;
    options.on_progress = [this](std::uint64_t rows) {
      console_.Progress("retracting", rows, *input_);
    };
    replay::Retraction result;
    absl::Status status = input_->Named(replay::Retract(*source, *service, options, result));
    console_.Erase();
    status.Update(service_flags_.Close(*service));
    if (status.ok() || !result.tasks.empty()) {
      std::cout << (json_ ? replay::ToJson(result) + "\n" : replay::Summary(result)) << std::flush;
    }
    if (!status.ok() || result.refused == 0) return status;
    return absl::NotFoundError(absl::StrCat(
        "could not take back ", replay::Counted(result.refused, "row"),
        "; mend those and retract them alone, or forget their tasks. Retracting the others again "
        "would take back any rows that equal them"));
  }

  // As for a model that lasts, a file is checked whole before any of it is written.
  absl::Status Produce(const Flags& flags) {
    for (const Flag& flag : flags.all()) {
      const bool about_rows = flag.name == "FILE" || flag.name == "--model" ||
                              flag.name == "--loss" || flag.name == "--producer";
      if (!flag.given || about_rows || TableFlags::Owns(flag) || TimeFlags::Owns(flag) ||
          KafkaFlags::Owns(flag))
        continue;
      return absl::InvalidArgumentError(
          flag.name + " does nothing with --topic, where the workers do the learning; drop it");
    }
    choice_.may_share = false;
    ASSIGN_OR_RETURN(const kafka::Cluster cluster, kafka_flags_.Cluster());
    replay::Listeners listeners = InputListeners();
    if (input_->is_regular()) {
      ASSIGN_OR_RETURN(const int partitions, kafka::PartitionsOf(cluster, kafka_flags_.input()));
      const auto check = [&](replay::FileSource& whole, const std::function<void()>& on_progress) {
        return kafka::CheckFeed(whole, partitions, on_progress);
      };
      RETURN_IF_ERROR(CheckWhole(std::exchange(listeners, {}), check));
    }
    ASSIGN_OR_RETURN(const auto source, input_->Read(table_, choice_, listeners));
    const absl::StatusOr<kafka::Fed> fed =
        kafka::Feed(*source, cluster, kafka_flags_.input(), options_.producer,
                    [this](std::uint64_t rows) { console_.Progress("writing", rows, *input_); });
    console_.Erase();
    RETURN_IF_ERROR(input_->Named(fed.status()));
    std::cout << "Wrote " << replay::Counted(fed->rows, "row") << " in "
              << replay::Counted(fed->events, "event") << " to topic " << kafka_flags_.input().topic
              << "\n"
              << replay::LeftOutLine(source->left_out());
    if (fed->earlier_events > 0) {
      std::cout << "Earlier runs had written " << replay::Counted(fed->earlier_events, "event")
                << "\n";
    }
    if (const std::string needed = WorkerFlags(source->options()); !needed.empty()) {
      std::cout << "Its workers need" << replay::Printable(needed) << "\n";
    }
    return absl::OkStatus();
  }

  // Those that follow from a log's columns.
  std::string WorkerFlags(const v1::ModelOptions& options) const {
    std::string text;
    if (!options.features().empty())
      text += " --features " + absl::StrJoin(options.features(), ",");
    if (options.has_items()) text += " --item " + (table_.item.empty() ? "item" : table_.item);
    const auto& shared = options.shared().columns();
    return shared.empty() ? text : text + " --shared " + absl::StrJoin(shared, ",");
  }

  replay::Listeners InputListeners() {
    replay::Listeners listeners;
    listeners.on_warning = [this](auto& text) { console_.Warn(input_->name() + ": " + text); };
    return listeners;
  }

  // Reads the input to its end through `check`, and opens it again.
  template <class Check>
  absl::Status CheckWhole(const replay::Listeners& listeners, Check check) {
    ASSIGN_OR_RETURN(const auto whole, input_->Read(table_, choice_, listeners));
    RETURN_IF_ERROR(
        input_->Named(check(*whole, [this] { console_.Progress("checking", 0, *input_); })));
    ASSIGN_OR_RETURN(input_, replay::InputFile::Open(path_));
    return absl::OkStatus();
  }

  absl::Status OpenOutputs() {
    if (!predictions_path_.empty()) {
      ASSIGN_OR_RETURN(predictions_output_,
                       replay::OutputFile::OpenTable(predictions_path_, for_python_));
      options_.predictions = &predictions_.emplace(*predictions_output_, levels_);
    }
    if (!report_path_.empty()) {
      ASSIGN_OR_RETURN(report_output_, replay::OutputFile::Open(report_path_));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<replay::FileSource>> OpenSource(const Flags& flags,
                                                                 Service& service) {
    ASSIGN_OR_RETURN(choice_.existing, replay::ModelsOf(service));
    if (!input_->is_recording()) {
      FollowExistingModel(flags);
      ASSIGN_OR_RETURN(choice_.has_only_other_tasks, HasOnlyOtherTasks(service));
    }
    // What may mislead a model is no reason not to take it back.
    replay::Listeners listeners = retract_ ? replay::Listeners() : InputListeners();
    // A model that lasts gets all of a file or none of it. A pipe cannot be read twice.
    if (options_.lasting && input_->is_regular()) {
      RETURN_IF_ERROR(CheckWhole(std::exchange(listeners, {}), replay::Drain));
    }
    if (predictions_) {
      listeners.on_skipped_row = [this](std::uint64_t rows, std::string_view task) {
        options_.predictions->Skip(rows, task);
      };
    }
    ASSIGN_OR_RETURN(auto source, input_->Read(table_, choice_, listeners));
    const bool timed = options_.delay.microseconds > 0 || UsesTime(source->options());
    if (timed && !retract_ && !input_->is_recording() && table_.time.empty()) {
      return absl::InvalidArgumentError(
          "a half-life, expiry or delay in event time needs --time COLUMN");
    }
    return source;
  }

  // It matters only where a table may go without tasks.
  absl::StatusOr<bool> HasOnlyOtherTasks(Service& service) const {
    const auto found = choice_.existing.find(choice_.name.empty() ? "default" : choice_.name);
    if (!table_.task_is_optional || found == choice_.existing.end() ||
        found->second.shared().columns().empty())
      return false;
    v1::GetTaskRequest request;
    request.set_model(found->first);
    request.set_task(replay::kOnlyTask);
    const absl::Status status = service.GetTask(request).status();
    if (status.ok()) return false;
    if (!absl::IsNotFound(status)) return status;
    ASSIGN_OR_RETURN(const v1::StatsReply::Model stats, replay::StatsOf(service, found->first));
    return stats.tasks() > 0;
  }

  // A table goes on into a model that exists, under that model's options unless the
  // flags give some.
  void FollowExistingModel(const Flags& flags) {
    const auto found = choice_.existing.find(choice_.name.empty() ? "default" : choice_.name);
    if (found == choice_.existing.end()) return;
    const v1::ModelOptions& existing = found->second;
    const auto& names =
        existing.loss().has_experts() ? existing.loss().experts().names() : existing.features();
    choice_.known_features.emplace(names.begin(), names.end());
    if (ModelFlags::SetsOptions(flags)) return;
    choice_.adjust = [known = existing](v1::ModelOptions& options) {
      // The columns have their own say, so that a mismatch is refused.
      const v1::ModelOptions from_columns = std::exchange(options, known);
      *options.mutable_features() = from_columns.features();
      if (from_columns.loss().has_experts()) *options.mutable_loss() = from_columns.loss();
      if (from_columns.has_items() || known.loss().has_choice()) {
        options.mutable_items();
      } else {
        options.clear_items();
      }
      return absl::OkStatus();
    };
  }

  // After the run, since a column may come to be shared on the way.
  void WarnOfFading(const replay::ModelView& model) {
    const auto is_set = [](const v1::HalfLife& span) {
      return span.has_rows() || span.has_microseconds();
    };
    if (!model.stats.has_shared() || !is_set(model.options.task_half_life()) ||
        is_set(model.options.prior_half_life()))
      return;
    console_.Warn(
        "the effects of shared columns do not fade by --task-half-life, since all tasks share "
        "them; if they change too, give a new model a --prior-half-life");
  }

  absl::Status WriteResults(const replay::Outcome& outcome) {
    // Repeating a finished run leaves its files, which could not be made again.
    const bool repeated = outcome.rows == 0 && outcome.already_applied > 0;
    const auto keeps = [&](const std::string& path) {
      return repeated && !path.starts_with("/dev/fd/") && std::filesystem::is_regular_file(path);
    };
    if (predictions_ && !keeps(predictions_path_)) RETURN_IF_ERROR(predictions_->Finish());
    if (report_output_ && !keeps(report_path_)) {
      report_output_->stream() << replay::Report(outcome, input_->short_name());
      RETURN_IF_ERROR(report_output_->Commit());
    }
    std::ostream& out = predictions_path_ == "-" || report_path_ == "-" ? std::cerr : std::cout;
    out << (json_ ? replay::ToJson(outcome) + "\n" : replay::Summary(outcome));
    return absl::OkStatus();
  }

  std::string path_;
  std::string predictions_path_;
  std::string quantiles_;
  std::string report_path_;
  bool for_python_ = false;
  bool retract_ = false;
  bool json_ = false;
  bool compare_ = false;
  bool rank_ = false;
  bool no_rank_ = false;
  std::uint64_t shots_ = 0;
  std::string delay_;
  TableFlags table_flags_;
  TimeFlags time_flags_;
  ModelFlags model_flags_;
  ServiceFlags service_flags_;
  KafkaFlags kafka_flags_;

  Console console_;
  std::vector<double> levels_;
  replay::RunOptions options_;
  replay::ModelChoice choice_;
  replay::TableOptions table_;
  std::unique_ptr<replay::InputFile> input_;
  std::unique_ptr<replay::OutputFile> predictions_output_;
  std::unique_ptr<replay::OutputFile> report_output_;
  std::optional<replay::PredictionsFile> predictions_;
};

const bool kReplay = Register<Replay>(
    "replay", "Predict and then learn each row of a table or a recording, and print the scores",
    "priorstream replay users.csv --compare\n"
    "priorstream replay ratings.csv --task user --item movie --label rating --report out.html\n"
    "priorstream replay clicks.csv --label click --loss logistic --shared site,ad\n"
    "priorstream replay plays.csv --task user --item song --loss choice\n"
    "priorstream replay log.csv --time when --since 2024-03-14 --retract --data-dir state");

}  // namespace
}  // namespace priorstream::cli
