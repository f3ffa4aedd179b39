#ifndef PRIORSTREAM_TESTS_UNIT_CORE_LEDGER_H_
#define PRIORSTREAM_TESTS_UNIT_CORE_LEDGER_H_

#include <algorithm>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "api/status_macros.h"
#include "core/tuning.h"
#include "learn/learner.h"

namespace priorstream::test {

// A learner with no maths, whose every answer shows what the core has kept for it. A task's
// record is its number of rows, and each row is a page full of its label. A label above 100 is
// wild. `Withdraw` gives the sum of the labels, and fails if that is negative.
class Ledger final : public learn::Learner {
 public:
  static constexpr std::size_t kPageSize = 128;
  using Host = learn::Host;
  using Record = learn::TaskRecord;

  void Observe(std::span<learn::Observation> batch, Host& host) override {
    for (learn::Observation& observation : batch) {
      for (const double label : observation.request->rows().labels()) {
        const std::uint64_t row = Count(*observation.task);
        host.WritePage(observation.request->task(), row, Record(kPageSize, label));
        *observation.task = {static_cast<double>(row + 1)};
        observation.reply->mutable_predictions()->add_mean(0);
        observation.reply->mutable_predictions()->add_sd(1);
        observation.reply->mutable_predictions()->add_loss(0);
        if (label > 100) observation.wild.push_back({row, "label", label});
      }
    }
  }

  absl::Status Retract(const v1::RetractRequest& request, Record& task, Host& host) override {
    ASSIGN_OR_RETURN(std::vector<double> labels, Labels(request.task(), task, host));
    for (const double label : request.rows().labels()) {
      const auto found = std::ranges::find(labels, label);
      if (found == labels.end()) return absl::InvalidArgumentError("never learned");
      labels.erase(found);
    }
    DropPages(request.task(), task, host);
    for (std::size_t row = 0; row < labels.size(); ++row) {
      host.WritePage(request.task(), row, Record(kPageSize, labels[row]));
    }
    task.assign(labels.empty() ? 0 : 1, static_cast<double>(labels.size()));
    return absl::OkStatus();
  }
  std::uint64_t RowsOf(const Record& task) const override { return Count(task); }

  absl::StatusOr<std::uint64_t> Withdraw(std::string_view id, const Record& task,
                                         Host& host) override {
    ASSIGN_OR_RETURN(const std::vector<double> labels, Labels(id, task, host));
    const double sum = std::accumulate(labels.begin(), labels.end(), 0.0);
    if (sum < 0) return absl::FailedPreconditionError("in debt");
    return static_cast<std::uint64_t>(sum);
  }
  // And one that never was.
  void DropPages(std::string_view id, const Record& task, Host& host) override {
    for (std::uint64_t row = 0; row <= Count(task); ++row) host.WritePage(id, row, {});
  }

  void GetTask(std::string_view, const Record& task, v1::GetTaskReply& reply) const override {
    reply.set_rows(Count(task));
  }
  absl::Status Predict(const v1::PredictRequest&, const Record&, v1::PredictReply&) const override {
    return NoMaths();
  }
  absl::Status Rank(const v1::RankRequest&, const Record&, v1::RankReply&) const override {
    return NoMaths();
  }
  absl::Status SetPrior(const v1::SetPriorRequest&, learn::TaskScan) override { return NoMaths(); }
  absl::Status Refit(learn::TaskScan, v1::RefitReply&) override { return NoMaths(); }
  void GetPrior(v1::GetPriorReply&) const override {}
  std::uint64_t prior_version() const override { return 0; }
  void Forget(std::string_view, const Record&, Host&) override {}
  void Expire(std::string_view) override {}
  std::string Save() const override { return ""; }
  absl::Status Load(std::string_view) override { return absl::OkStatus(); }
  std::size_t MemoryBytes() const override { return 0; }

 private:
  static absl::Status NoMaths() { return absl::FailedPreconditionError("a ledger has no maths"); }
  static std::uint64_t Count(const Record& task) {
    return task.empty() ? 0 : static_cast<std::uint64_t>(task[0]);
  }

  static absl::StatusOr<std::vector<double>> Labels(std::string_view id, const Record& task,
                                                    Host& host) {
    std::vector<double> labels;
    Record page;
    for (std::uint64_t row = 0; row < Count(task); ++row) {
      RETURN_IF_ERROR(host.ReadPage(id, row, page));
      if (page.empty() || page != Record(kPageSize, page[0])) {
        return absl::InternalError("a page is not as it was written");
      }
      labels.push_back(page[0]);
    }
    RETURN_IF_ERROR(host.ReadPage(id, Count(task), page));
    if (!page.empty()) return absl::InternalError("a page was not dropped");
    return labels;
  }
};

inline core::Tuning WithLedger(core::Tuning tuning) {
  tuning.make_learner = [](const v1::ModelOptions&, const learn::Tables&)
      -> absl::StatusOr<std::unique_ptr<learn::Learner>> { return std::make_unique<Ledger>(); };
  return tuning;
}

}  // namespace priorstream::test

#endif  // PRIORSTREAM_TESTS_UNIT_CORE_LEDGER_H_
