#ifndef PRIORSTREAM_LEARN_LINEAR_LINEAR_PEER_H_
#define PRIORSTREAM_LEARN_LINEAR_LINEAR_PEER_H_

#include <map>
#include <set>
#include <string>
#include <vector>

#include "learn/group/peer.h"
#include "learn/linear/trainer.h"

namespace priorstream::learn::linear {

// A linear learner in a group. Its tables go by notes. All that a trainer makes a version from, a
// member reports to the leader, which is in linear_lead.cc.
class LinearPeer final : public Peer {
 public:
  explicit LinearPeer(Trainer& trainer) : trainer_(trainer) {}

  std::uint64_t rows() const override { return trainer_.schedule().rows(); }
  double clock() const override { return trainer_.schedule().clock(); }
  bool has_tables() const override { return trainer_.snapshot().has_effects(); }
  std::vector<std::string> Coefficients() const override {
    return trainer_.snapshot().features.Coefficients();
  }

  void Count(std::uint64_t rows, double clock) override;
  bool Fits(const exchange::Note& note) const override;
  void Hear(const exchange::Note& note) override;

  absl::Status Adopt(const exchange::Version& version) override;
  absl::StatusOr<bool> AskFor(const v1::ObserveRequest& request) override;
  bool IsSpent() const override;
  absl::Status Enter(const Host& host) override;
  void Leave(Host& host) override;
  void BeginChange(const TaskRecord& task) override;
  void EndChange(std::string_view id, const TaskRecord& task) override;
  void Shorten(TaskRecord& task) const override;
  void Report(Outbox& outbox, ReportParts& parts) override;

  absl::StatusOr<std::unique_ptr<Lead>> TakeLead(const exchange::Lead& lead,
                                                 Leader::PartScan saved) override;
  std::string Save() const override;

 private:
  // Of a task in warm-up.
  struct Change {
    TaskRecord before;
    TaskRecord record = {};
    std::uint64_t rows = 0;
  };
  // What the next report has, beside what the trainer has summed.
  struct Unreported {
    bool changed = false;
    std::uint64_t rows = 0;
    std::int64_t tasks = 0;
    std::map<std::uint64_t, Change> changes = {};
    // Tasks that have lost some rows, and those of them that have lost all.
    std::set<std::uint64_t> revised = {};
    std::set<std::uint64_t> forgotten = {};
    std::vector<v1::ObserveRequest> newcomers = {};
  };

  void TakeScores(exchange::Report::Scores& scores);
  // Empties the trainer's sums, for the next report.
  void Reset();

  Trainer& trainer_;
  bool leads_ = false;
  // The items' rows that the leader has heard.
  std::uint64_t item_rows_ = 0;

  // Of the version: the row count at which it is used up, and the residuals that it wants.
  std::uint64_t last_row_ = 0;
  std::uint64_t residual_ceiling_ = UINT64_MAX;
  // The names that were asked for under it.
  std::set<std::vector<std::string>> asked_;
  double reported_alarm_ = 0;
  Unreported unreported_;
  // The task that is being changed: its rows, and in warm-up its record.
  std::uint64_t rows_before_ = 0;
  TaskRecord before_;
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_LINEAR_PEER_H_
