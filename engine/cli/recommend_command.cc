#include <algorithm>
#include <iostream>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "cli/command.h"
#include "cli/id_flags.h"
#include "cli/service_flags.h"
#include "priorstream/limits.h"
#include "replay/table_writer.h"
#include "replay/tally.h"
#include "replay/text.h"

namespace priorstream::cli {
namespace {

class Recommend final : public Command {
 public:
  void Declare(Flags& flags) override {
    service_flags_.Declare(flags);
    flags.Add("--model", "NAME", &model_, kModelHelp);
    tasks_.Declare(flags, "--for", "The tasks, such as users");
    flags.Add("--task", "COLUMN", &task_column_, "The column of --for-file, if that is a table");
    flags.Add("--top", "K", &top_, "Items for each task");
    flags.Add("--out", "OUT.csv", &out_path_,
              "Also .tsv, .parquet, .arrow, .csv.gz or .csv.zst; - is standard output");
    flags.AddSwitch("--parts", &parts_, "Add the parts that each score is the sum of");

    flags.Group("Items to choose from");
    flags.AddSwitch("--include-had", &include_had_, "Also those that the task has had");
    allow_.Declare(flags, "--allow", "Only these");
    exclude_.Declare(flags, "--exclude", "Never these");
    flags.Add("--item", "COLUMN", &item_column_, "The column of those files, if they are tables");

    flags.Group("Exploring");
    flags.Add("--policy", "POLICY", &policy_, "What items are ranked by").choices = {
        "mean", "upper-bound", "thompson"};
    flags.Add("--level", "P", &level_, "The quantile that is the upper bound");
    flags.Add("--exploration", "P", &exploration_,
              "The chance that a slot takes any item that is left, in place of the best");
    flags.AddSwitch("--fresh", &fresh_, "Draw anew for each task, and write its seed");
    flags.Add("--seed", "N", &seed_, "Repeat the draws of this seed");
    flags.AddSwitch("--propensities", &propensities_,
                    "Add each item's chances of being in the list and in its slot, and the seed");
    form_.Declare(flags);
  }

  absl::Status Run(const Flags& flags) override {
    RETURN_IF_ERROR(CheckFlags(flags));
    RETURN_IF_ERROR(
        replay::CheckOutputs({tasks_.path(), allow_.path(), exclude_.path()}, {out_path_}));
    ASSIGN_OR_RETURN(service_, service_flags_.OpenExisting());
    ASSIGN_OR_RETURN(const replay::ModelView view, ViewItemModel(*service_, model_));
    ASSIGN_OR_RETURN(const v1::Request request, SharedRequest(flags, view.stats.name()));
    // Each request of a batch has its own copy of the lists.
    constexpr int kItemsInBatch = 1 << 17;
    const int items =
        top_ + request.recommend().allow().items_size() + request.recommend().exclude_size();
    requests_.assign(std::clamp(kItemsInBatch / items, 1, 256), request);
    replies_.resize(requests_.size());

    ASSIGN_OR_RETURN(const auto out, replay::OutputFile::OpenTable(out_path_));
    lines_.emplace(*out);
    NameColumns();
    RETURN_IF_ERROR(tasks_.ForEach(
        flags, {"--task", task_column_, &form_}, console_, [&](const std::string& task) {
          requests_[waiting_++].mutable_recommend()->set_task(task);
          return waiting_ < requests_.size() ? absl::OkStatus() : Flush();
        }));
    RETURN_IF_ERROR(Flush());
    RETURN_IF_ERROR(lines_->Finish());
    RETURN_IF_ERROR(out->Commit());
    Report();
    return absl::OkStatus();
  }

 private:
  absl::Status CheckFlags(const Flags& flags) const {
    const char* fault = nullptr;
    if (!tasks_.given(flags)) {
      fault = "say which tasks: --for A,B, or --for-file LOG --task COLUMN";
    } else if (!task_column_.empty() && !tasks_.has_file(flags)) {
      fault = "--task names a column of --for-file; give ids to --for";
    } else if (!item_column_.empty() && !allow_.has_file(flags) && !exclude_.has_file(flags)) {
      fault = "--item names a column of --allow-file or --exclude-file";
    } else if (std::ranges::count(std::vector{tasks_.path(), allow_.path(), exclude_.path()}, "-") >
               1) {
      fault = "only one file can be standard input";
    } else if (parts_ && policy_ != "mean") {
      fault = "--parts needs --policy mean: a bound or a draw has no parts";
    } else if (level_ && policy_ != "upper-bound") {
      fault = "--level needs --policy upper-bound";
    } else if (!(exploration_ >= 0 && exploration_ <= 1)) {
      fault = "--exploration is a probability, from 0 to 1";
    } else if (fresh_ && flags.Given("--seed")) {
      fault = "--fresh does not go with --seed: one draws anew, and the other repeats a draw";
    } else if ((fresh_ || flags.Given("--seed")) && policy_ != "thompson" &&
               !flags.Given("--exploration")) {
      fault = "--fresh and --seed need --policy thompson or --exploration: nothing else is drawn";
    }
    if (fault != nullptr) return absl::InvalidArgumentError(fault);
    return CheckCount("--top", std::max(top_, 0), limits::kListedItems);
  }

  absl::StatusOr<v1::Request> SharedRequest(const Flags& flags, const std::string& model) {
    v1::Request request;
    v1::RecommendRequest& recommend = *request.mutable_recommend();
    recommend.set_model(model);
    recommend.set_k(top_);
    recommend.set_include_had(include_had_);
    recommend.set_want_parts(parts_);
    recommend.set_want_propensities(propensities_);
    recommend.set_seed(seed_);
    recommend.set_fresh(fresh_);
    recommend.set_exploration(exploration_);
    if (level_) recommend.set_level(*level_);
    if (policy_ == "upper-bound") recommend.set_policy(v1::RankRequest::POLICY_UPPER_BOUND);
    if (policy_ == "thompson") recommend.set_policy(v1::RankRequest::POLICY_THOMPSON);

    const IdFlags::Reading reading{"--item", item_column_, nullptr};
    ASSIGN_OR_RETURN(const auto excluded, exclude_.All(flags, reading, console_));
    recommend.mutable_exclude()->Assign(excluded.begin(), excluded.end());
    if (!allow_.given(flags)) return request;
    ASSIGN_OR_RETURN(const auto allowed, allow_.All(flags, reading, console_));
    recommend.mutable_allow()->mutable_items()->Assign(allowed.begin(), allowed.end());
    return request;
  }

  absl::Status Flush() {
    const std::size_t count = std::exchange(waiting_, 0);
    if (count == 0) return absl::OkStatus();
    service_->CallMany(std::span(requests_).first(count), std::span(replies_).first(count));
    for (std::size_t i = 0; i < count; ++i) {
      const std::string& task = requests_[i].recommend().task();
      if (const absl::Status status = StatusOf(replies_[i]); !status.ok()) {
        return {status.code(), absl::StrCat("task ", replay::Show(task), ": ", status.message())};
      }
      const v1::RecommendReply& reply = replies_[i].recommend();
      if (answered_++ == 0) {
        unknown_items_.assign(reply.unknown_items().begin(), reply.unknown_items().end());
      }
      const auto shown = [&] { return replay::Show(task); };
      if (reply.history() == 0) unknown_tasks_.Add(shown);
      if (reply.items_size() < top_) short_lists_.Add(shown);
      RETURN_IF_ERROR(WriteList(task, reply));
    }
    return absl::OkStatus();
  }

  void NameColumns() {
    using Type = replay::TableWriter::Type;
    lines_->Column("task", Type::kText).Column("rank", Type::kCount);
    lines_->Column("item", Type::kText).Column("score", Type::kNumber);
    if (propensities_) {
      lines_->Column("propensity", Type::kNumber).Column("slot_propensity", Type::kNumber);
    }
    if (propensities_ || fresh_) lines_->Column("seed", Type::kSeed);
    for (const char* part : {"prior", "history", "item", "tastes", "features"}) {
      if (parts_) lines_->Column(absl::StrCat("part_", part), Type::kNumber);
    }
    if (parts_) lines_->Column("by_feature", Type::kText);
  }

  absl::Status WriteList(const std::string& task, const v1::RecommendReply& reply) {
    const auto fits = [&](bool wanted, int size) { return !wanted || size == reply.items_size(); };
    if (!fits(true, reply.scores_size()) || !fits(parts_, reply.parts_size()) ||
        !fits(propensities_, reply.propensities_size()) ||
        !fits(propensities_, reply.slot_propensities_size())) {
      return absl::InternalError("the reply for task " + replay::Show(task) + " is incomplete");
    }
    for (int i = 0; i < reply.items_size(); ++i) {
      lines_->Text(task).Count(i + 1).Text(reply.items(i)).Number(reply.scores(i));
      if (propensities_) lines_->Number(reply.propensities(i)).Number(reply.slot_propensities(i));
      if (propensities_ || fresh_) lines_->Count(reply.seed());
      if (parts_) WriteParts(reply.parts(i));
      RETURN_IF_ERROR(lines_->EndRow());
    }
    written_ += reply.items_size();
    return absl::OkStatus();
  }

  // Which features have a part is not known until the last line, so they share a cell.
  void WriteParts(const v1::Parts& parts) {
    const auto& amounts = parts.feature_parts();
    lines_->Number(parts.prior()).Number(parts.history()).Number(parts.item());
    lines_->Number(parts.tastes()).Number(std::accumulate(amounts.begin(), amounts.end(), 0.0));
    std::string listed;
    for (int i = 0; i < std::min(parts.features_size(), amounts.size()); ++i) {
      absl::StrAppend(&listed, i > 0 ? "|" : "", parts.features(i), ":", Number(amounts[i]));
    }
    lines_->Text(listed);
  }

  void Report() {
    if (!unknown_items_.empty()) {
      console_.Warn("the catalogue lacks these allowed items: " + replay::ShowAll(unknown_items_));
    }
    const auto warn = [&](const replay::RowTally& tasks, const std::string& what) {
      if (tasks.rows() == 0) return;
      console_.Warn(absl::StrCat(replay::Counted(tasks.rows(), "task"), " ", what,
                                 " (first: ", tasks.first(), ")"));
    };
    warn(unknown_tasks_, "had no rows in the model, and got the list for a newcomer");
    warn(short_lists_, "had fewer than " + replay::Counted(top_, "item") + " to choose from");
    console_.Erase();
    if (out_path_ == "-") return;
    std::cout << "Wrote " << replay::Counted(written_, "item") << " for "
              << replay::Counted(answered_, "task") << " to " << replay::Printable(out_path_)
              << "\n";
  }

  ServiceFlags service_flags_;
  std::string model_;
  IdFlags tasks_;
  std::string task_column_;
  int top_ = 10;
  std::string out_path_ = "-";
  bool parts_ = false;
  bool include_had_ = false;
  IdFlags allow_;
  IdFlags exclude_;
  std::string item_column_;
  std::string policy_ = "mean";
  std::optional<double> level_;
  double exploration_ = 0;
  bool fresh_ = false;
  std::uint64_t seed_ = 0;
  bool propensities_ = false;
  FormFlags form_;

  Console console_;
  std::unique_ptr<Service> service_;
  std::optional<replay::TableWriter> lines_;
  // The first `waiting_` have their tasks.
  std::vector<v1::Request> requests_;
  std::vector<v1::Reply> replies_;
  std::size_t waiting_ = 0;
  std::uint64_t answered_ = 0;
  std::uint64_t written_ = 0;
  replay::RowTally unknown_tasks_;
  replay::RowTally short_lists_;
  std::vector<std::string> unknown_items_;
};

const bool kRecommend = Register<Recommend>(
    "recommend", "Write the best items for each of many tasks",
    "priorstream recommend --data-dir state --for ann,bob --parts\n"
    "priorstream recommend --data-dir state --for ann --policy thompson --fresh --propensities\n"
    "priorstream recommend --data-dir state --for-file log.csv --task user --out top.csv");

}  // namespace
}  // namespace priorstream::cli
