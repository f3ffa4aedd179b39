#include <utility>

#include "api/status_macros.h"
#include "learn/group/replica.h"

namespace priorstream::learn {
namespace {

constexpr std::string_view kLeadPart = "lead";

class ReplicaLeader final : public Leader {
 public:
  explicit ReplicaLeader(std::unique_ptr<Replica> replica) : replica_(std::move(replica)) {}

  absl::Status Load(PartScan saved) {
    bool readable = true;
    RETURN_IF_ERROR(saved([&](std::string_view key, std::string_view part) {
      if (key != kLeadPart) return;
      readable = state_.ParseFromArray(part.data(), static_cast<int>(part.size()));
    }));
    if (!readable) return absl::DataLossError("the leader's state cannot be read");
    const auto others = [&](PartVisitor visit) {
      return saved([&](std::string_view key, std::string_view part) {
        if (key != kLeadPart) visit(key, part);
      });
    };
    ASSIGN_OR_RETURN(lead_, replica_->peer().TakeLead(state_, others));
    return absl::OkStatus();
  }

  bool has_tables() const override { return replica_->peer().has_tables(); }

  absl::Status Hear(std::string_view message) override {
    ASSIGN_OR_RETURN(const exchange::Report report, ParseReport(message));
    if (report.has_version()) return absl::OkStatus();
    RETURN_IF_ERROR(replica_->Hear(report, /*own=*/false));
    RETURN_IF_ERROR(lead_->Check(report));
    lead_->Absorb(report);
    repeats_ = repeats_ || report.wants_version();
    return absl::OkStatus();
  }

  void Repeat() override { repeats_ = true; }

  Taken TakeVersion() override {
    if (!lead_->Step() && !repeats_) return {};
    repeats_ = false;
    state_.set_serial(state_.serial() + 1);
    exchange::Version& version = *last_.mutable_version();
    version.set_serial(state_.serial());
    lead_->Publish(version);
    return {last_.SerializeAsString(), version.SerializeAsString()};
  }

  void SaveChanges(PartVisitor save) override {
    lead_->SaveChanges(state_, save);
    save(kLeadPart, state_.SerializeAsString());
  }

  std::string Checkpoint() const override { return replica_->Checkpoint(last_.version()); }

 private:
  const std::unique_ptr<Replica> replica_;
  std::unique_ptr<Lead> lead_;
  exchange::Lead state_;
  exchange::Report last_;
  bool repeats_ = true;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Leader>> Leader::Make(std::unique_ptr<Member> copy, PartScan saved) {
  auto leader = std::make_unique<ReplicaLeader>(copy->TakeReplica());
  RETURN_IF_ERROR(leader->Load(saved));
  return leader;
}

}  // namespace priorstream::learn
