#include <algorithm>
#include <deque>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "api/status_macros.h"
#include "learn/catalogue.h"
#include "learn/checks.h"
#include "learn/group/replica.h"

namespace priorstream::learn {
namespace {

// A member's rows are forecast without those that the others have not yet told it of. It waits
// before they pass this share of all rows. An error falls no faster than one over the rows behind
// it, so on average about half that share is added to the part of the loss that rows can remove.
constexpr double kUnheardShare = 1.0 / 64;
constexpr double kFewestUnheard = 16;

class ReplicaMember final : public Member {
 public:
  ReplicaMember(std::unique_ptr<Replica> replica, std::uint64_t id)
      : replica_(std::move(replica)), id_(id) {}

  absl::Status Adopt(const exchange::Version& version) {
    // A checkpoint is newer than the first versions that follow it in the log.
    if (version.serial() < serial_) return absl::OkStatus();
    serial_ = version.serial();
    return peer().Adopt(version);
  }

  const Learner& learner() const override { return replica_->learner(); }
  std::size_t MemoryBytes() const override { return replica_->MemoryBytes(); }
  bool has_tables() const override { return peer().has_tables(); }
  std::vector<std::string> Coefficients() const override { return peer().Coefficients(); }
  std::uint64_t serial() const override { return serial_; }
  double clock() const override { return peer().clock(); }

  absl::Status Hear(std::string_view message) override {
    ASSIGN_OR_RETURN(const exchange::Report report, ParseReport(message));
    if (report.has_version()) return Adopt(report.version());
    const bool own = report.author() == id_;
    RETURN_IF_ERROR(replica_->Hear(report, own));
    if (!own) return absl::OkStatus();
    for (const std::string& name : report.items()) asked_.erase(name);
    heard_ = std::max(heard_, report.number());
    for (; !underway_.empty() && underway_.front().number <= heard_; underway_.pop_front()) {
      unheard_rows_ -= underway_.front().rows;
    }
    return absl::OkStatus();
  }

  void Sync() override { needed_ = reports_ + 1; }
  bool synced() const override { return heard_ >= needed_; }
  void SetShare(double share) override { share_ = share; }

  bool AskFor(const v1::Request& request) override {
    const absl::StatusOr<bool> waits = peer().AskFor(request.observe());
    if (!waits.ok()) return false;
    return (replica_->options().has_items() && AskForItems(request)) || *waits;
  }

  // Whatever the others committed before a report of its own, it has heard when that comes back.
  bool IsAhead() const override {
    if (!synced() || peer().IsSpent()) return true;
    const double most = kUnheardShare * static_cast<double>(peer().rows()) * share_;
    const auto own = static_cast<double>(unheard_rows_ + rows_);
    return own >= kFewestUnheard && own * (1 - share_) > most && has_tables();
  }

  absl::Status Apply(const v1::Request& request, TaskRecord& task, Host& host, v1::Reply& reply,
                     Observation& observed) override {
    if (host_ != &host) {
      LeaveHost();
      RETURN_IF_ERROR(peer().Enter(host));
      host_ = &host;
    }
    const std::uint64_t rows = peer().rows();
    replica_->set_outbox(&outbox_);
    absl::Status status = request.has_update_items()
                              ? Update(request.update_items(), *reply.mutable_update_items())
                              : Change(request, task, reply, observed);
    replica_->set_outbox(nullptr);
    rows_ += peer().rows() - rows;
    return status;
  }

  void Shorten(TaskRecord& task) const override { peer().Shorten(task); }

  std::vector<std::string> TakeReports() override {
    LeaveHost();
    ReportParts parts;
    if (rows_ > 0) {
      parts.Fitting(0).set_rows(rows_);
      parts.Fitting(0).set_clock(peer().clock());
    }
    for (std::string& name : std::exchange(wanted_, {})) {
      parts.Fitting(name.size()).add_items(std::move(name));
    }
    const auto add_notes = [&] {
      for (std::string& note : outbox_.Take())
        parts.Fitting(note.size()).add_notes(std::move(note));
    };
    add_notes();
    peer().Report(outbox_, parts);
    add_notes();
    for (std::string& note : updates_.Take()) {
      parts.Fitting(note.size()).add_updates(std::move(note));
    }
    if (needed_ > reports_) parts.Fitting(0).set_wants_version(true);
    if (parts.all().empty()) return {};

    parts.all().back().set_number(++reports_);
    underway_.push_back({reports_, rows_});
    unheard_rows_ += std::exchange(rows_, 0);
    std::vector<std::string> messages;
    for (exchange::Report& part : parts.all()) {
      part.set_author(id_);
      messages.push_back(part.SerializeAsString());
    }
    return messages;
  }

 private:
  struct Underway {
    std::uint64_t number;
    std::uint64_t rows;
  };

  Peer& peer() const { return replica_->peer(); }
  std::unique_ptr<Replica> TakeReplica() override { return std::move(replica_); }

  void LeaveHost() {
    if (host_ != nullptr) peer().Leave(*std::exchange(host_, nullptr));
  }

  // A request that the learner will refuse asks for nothing.
  bool AskForItems(const v1::Request& request) {
    const SharedTable& table = replica_->items();
    absl::flat_hash_set<std::string_view> unknown;
    const auto look_up = [&](const std::string& name) {
      if (table.Find(SharedTable::Key(name)) == nullptr) unknown.insert(name);
    };
    const v1::Rows& rows = request.observe().rows();
    const auto for_each_name = [&](auto visit) {
      for (int i = 0; i < rows.items_size(); ++i) {
        if (i >= rows.weights_size() || rows.weights(i) > 0) visit(rows.items(i));
      }
      for (const auto& update : request.update_items().items()) visit(update.item());
    };
    for_each_name(look_up);
    if (unknown.empty() || table.size() + unknown.size() > SharedTable::kLimit) return false;
    const absl::Status status = request.has_observe()
                                    ? CheckRequest(replica_->options(), request.observe())
                                    : CheckUpdates(table, request.update_items());
    if (!status.ok()) return false;
    for_each_name([&](const std::string& name) {
      if (unknown.contains(name) && asked_.insert(name).second) wanted_.push_back(name);
    });
    return true;
  }

  absl::Status Update(const v1::UpdateItemsRequest& request, v1::UpdateItemsReply& reply) {
    RETURN_IF_ERROR(replica_->learner().UpdateItems(request, *host_, reply));
    exchange::Note note;
    *note.mutable_update() = request;
    updates_.Send(note);
    return absl::OkStatus();
  }

  absl::Status Change(const v1::Request& request, TaskRecord& task, v1::Reply& reply,
                      Observation& observed) {
    Learner& learner = replica_->learner();
    peer().BeginChange(task);
    if (request.has_observe()) {
      observed = {&request.observe(), &task, reply.mutable_observe(), {}};
      learner.Observe({&observed, 1}, *host_);
      peer().EndChange(request.observe().task(), task);
      return observed.status;
    }
    if (request.has_retract()) {
      RETURN_IF_ERROR(learner.Retract(request.retract(), task, *host_));
      reply.mutable_retract()->set_history(task.empty() ? 0 : learner.RowsOf(task));
      peer().EndChange(request.retract().task(), task);
      return absl::OkStatus();
    }
    const std::string& id = request.forget_task().task();
    reply.mutable_forget_task()->set_forgotten(!task.empty());
    if (task.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::uint64_t left, learner.Withdraw(id, task, *host_));
    reply.mutable_forget_task()->set_rows_left_in_items(left);
    learner.Forget(id, task, *host_);
    learner.DropPages(id, task, *host_);
    task.clear();
    peer().EndChange(id, task);
    return absl::OkStatus();
  }

  std::unique_ptr<Replica> replica_;
  const std::uint64_t id_;
  std::uint64_t serial_ = 0;
  double share_ = 1;
  // That of the last request, until it is left.
  Host* host_ = nullptr;

  // For the next report.
  Outbox outbox_;
  Outbox updates_;
  std::uint64_t rows_ = 0;
  std::vector<std::string> wanted_;
  // The items that are wanted, or in a report that has not come back.
  absl::flat_hash_set<std::string> asked_;

  // Its reports: the last that was taken, that has come back, and that must.
  std::uint64_t reports_ = 0;
  std::uint64_t heard_ = 0;
  std::uint64_t needed_ = 0;
  std::deque<Underway> underway_;
  std::uint64_t unheard_rows_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Member>> Member::Make(const v1::ModelOptions& options,
                                                     std::string_view checkpoint,
                                                     std::uint64_t id) {
  exchange::Version version;
  ASSIGN_OR_RETURN(std::unique_ptr<Replica> replica, Replica::Make(options, checkpoint, version));
  auto member = std::make_unique<ReplicaMember>(std::move(replica), id);
  if (!checkpoint.empty()) RETURN_IF_ERROR(member->Adopt(version));
  return member;
}

absl::StatusOr<std::unique_ptr<Member>> Member::Follow(const v1::ModelOptions& options,
                                                       std::string_view version) {
  exchange::Version parsed;
  ASSIGN_OR_RETURN(std::unique_ptr<Replica> replica, Replica::Make(options, {}, parsed));
  if (!parsed.ParseFromArray(version.data(), static_cast<int>(version.size()))) {
    return absl::DataLossError("a version of the group's prior cannot be read");
  }
  auto member = std::make_unique<ReplicaMember>(std::move(replica), 1);
  RETURN_IF_ERROR(member->Adopt(parsed));
  return member;
}

}  // namespace priorstream::learn
