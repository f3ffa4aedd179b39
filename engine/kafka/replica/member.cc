#include "kafka/replica/member.h"

#include <xxhash.h>

#include <algorithm>
#include <future>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "kafka/membership.h"
#include "kafka/replica/founding.h"
#include "kafka/replica/ledger.h"
#include "kafka/replica/session.h"
#include "server/log.h"
#include "store/owner.h"

namespace priorstream::kafka::replica {
namespace {

constexpr auto kRoundWait = std::chrono::milliseconds(10);
// Each transaction costs several round trips.
constexpr auto kBetweenCommits = std::chrono::milliseconds(100);
constexpr auto kAnswerTime = std::chrono::seconds(5);

absl::StatusOr<std::unique_ptr<store::Database>> OpenDatabase(const WorkerOptions& options) {
  if (options.data_dir.empty()) return store::Database::InMemory();
  const std::string path = options.data_dir + "/replica";
  std::error_code error;
  store::MakeDirectories(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot create " + Quote(path));
  auto database = store::Database::OpenOrCreate(store::Disk(), path, options.cache_bytes);
  if (database.ok()) return database;
  return absl::DataLossError(
      absl::StrCat("cannot use ", Quote(path), ": ", database.status().message(),
                   ". It holds only a copy of what is in Kafka, so if no other worker uses it, it "
                   "can be deleted"));
}

// All workers of a group have the same two transactional ids, so whoever prepares them fences
// the others and ends their open transactions. It then reads the ledger up to a claim of its own,
// and goes on from there. That alone keeps each output single. Membership only says who should try.
class Member final : public Participant {
 public:
  Member(WorkerOptions options, Topics topics, std::unique_ptr<store::Database> database,
         Reader reader)
      : options_(std::move(options)),
        topics_(std::move(topics)),
        database_(std::move(database)),
        ledger_(topics_, std::move(reader)) {}

  absl::Status Start(const std::stop_token& stop) {
    ASSIGN_OR_RETURN(ours_, FoundingOf(options_, topics_));
    ASSIGN_OR_RETURN(admin_, Admin::Make(options_.cluster, stop, Admin::Ends::kWritten));
    ASSIGN_OR_RETURN(calls_, Calls::Make(options_.cluster, topics_.input));
    desk_ = std::make_unique<Desk>(topics_.input.name, progress_, *calls_);
    return ledger_.Start();
  }

  Service& service() override { return *desk_; }

  absl::Status Run(const std::stop_token& stop) override {
    absl::Status status;
    while (status.ok() && !stop.stop_requested()) status = Round();
    if (session_ != nullptr) session_->Halt();
    calls_->Close();
    if (status.ok() && session_ != nullptr) Finish();
    EndTerm();
    session_.reset();
    membership_.reset();
    return status;
  }

 private:
  using Clock = Progress::Clock;

  absl::Status Round() {
    RETURN_IF_ERROR(ledger_.Read(kRoundWait));
    calls_->Poll();
    if (!ledger_.caught_up()) return absl::OkStatus();
    progress_.outputs = std::max(progress_.outputs.load(), ledger_.outputs());
    if (const auto& founding = ledger_.founding(); founding && !std::exchange(checked_, true)) {
      RETURN_IF_ERROR(CheckFounding(options_, topics_, *founding));
    }
    RETURN_IF_ERROR(FollowGroup());
    if (term_ != nullptr && (!given_ || term_->end.stop_requested())) EndTerm();
    if (given_ && term_ == nullptr) RETURN_IF_ERROR(Settle(Claim()));
    if (term_ != nullptr && !progress_.active) RETURN_IF_ERROR(Settle(TakeOver()));
    RETURN_IF_ERROR(KeepSession());
    if (!writes_ || Clock::now() < next_commit_) return absl::OkStatus();
    return Settle(Commit().status());
  }

  // It joins once it could take over at once, so that Kafka chooses among workers that can.
  absl::Status FollowGroup() {
    if (membership_ == nullptr) {
      const Session::State state = session_ != nullptr ? session_->state() : Session::State();
      if (ledger_.whole() && !state.ready && !state.gap) return absl::OkStatus();
      ASSIGN_OR_RETURN(membership_,
                       Membership::Join(options_.cluster, options_.group, topics_.input.name));
    }
    ASSIGN_OR_RETURN(const std::vector<Membership::Change> changes, membership_->Poll());
    for (const auto& [place, gained] : changes) {
      if (place.partition != 0) {
        return absl::FailedPreconditionError(
            absl::StrCat("topic ", Quote(place.topic),
                         " has gained partitions, and this group learns one; start a new group"));
      }
      server::Log(server::Level::kInfo, (gained ? "given " : "gave up ") + place.Name());
      given_ = gained;
      EndTerm();
      desk_->Report("");
    }
    return absl::OkStatus();
  }

  absl::Status Claim() {
    if (membership_->generation() == nullptr) return absl::OkStatus();
    if (outputs_ == nullptr) {
      const std::uint64_t id = XXH3_64bits(options_.group.data(), options_.group.size());
      outputs_ =
          std::make_unique<Transactor>(options_.cluster, options_.group, id,
                                       std::min({topics_.output.room, topics_.dead_letters.room,
                                                 topics_.leader.room, topics_.priors.room}));
      Cluster patient = options_.cluster;
      patient.properties.insert(patient.properties.end(), {{"transaction.timeout.ms", "600000"},
                                                           {"message.timeout.ms", "20000"}});
      claiming_ = std::make_shared<Term>(Term{
          {patient, options_.group, id + 1, std::min(topics_.tasks.room, topics_.leader.room)}});
    }
    // Each takes a few round trips.
    auto other = std::async(std::launch::async, [&] { return claiming_->transactor.Prepare(); });
    absl::Status status = outputs_->Prepare();
    status.Update(other.get());
    RETURN_IF_ERROR(status);
    term_ = std::move(claiming_);
    claim_deadline_ = Clock::now() + 2 * kAnswerTime;
    return outputs_->Commit(ledger_.NewClaim());
  }

  absl::Status TakeOver() {
    if (!ledger_.has_claim() || (founded_ && !ledger_.whole())) {
      if (Clock::now() < claim_deadline_) return absl::OkStatus();
      return absl::UnavailableError("this worker's claim has not come back");
    }
    if (ledger_.empty()) return Found();
    const std::optional<stored::Checkpoint>& head = ledger_.checkpoint();
    if (!ledger_.whole() || !head) return NotOneGroup(topics_);
    ASSIGN_OR_RETURN(const auto bounds, admin_->BoundsOf({topics_.tasks.name, 0}, kAnswerTime));
    if (bounds.end < head->changelog_end()) return NotOneGroup(topics_);
    term_->head = *head;
    progress_.active = true;
    desk_->Report("");
    server::Log(server::Level::kInfo,
                absl::StrCat("writing the outputs from offset ", progress_.outputs.load()));
    return absl::OkStatus();
  }

  absl::Status Found() {
    const Place input{topics_.input.name, 0};
    ASSIGN_OR_RETURN(const Admin::Bounds bounds, admin_->BoundsOf(input, kAnswerTime));
    ours_.set_begin(bounds.begin);
    RETURN_IF_ERROR(outputs_->Commit(ledger_.Found(ours_, ThisBuild())));
    founded_ = true;
    if (bounds.begin > 0) {
      server::Log(server::Level::kInfo,
                  absl::StrCat("offsets 0 to ", bounds.begin - 1, " of ", input.Name(),
                               " were deleted before the group began"));
    }
    return absl::OkStatus();
  }

  void EndTerm() {
    if (term_ != nullptr) term_->end.request_stop();
    term_.reset();
    claiming_.reset();
    outputs_.reset();
    progress_.active = writes_ = false;
  }

  // Begins a session, and another where that one cannot go on.
  absl::Status KeepSession() {
    const std::optional<stored::Founding>& founding = ledger_.founding();
    const std::optional<stored::Checkpoint>& known = ledger_.checkpoint();
    if (!ledger_.whole() || !founding || !known) return absl::OkStatus();
    const auto begin = [&](bool reuse) {
      session_.reset();
      const Station station{options_, topics_, *database_, progress_, *calls_, *desk_};
      session_ = std::make_unique<Session>(station, *founding, *known, reuse);
      return absl::OkStatus();
    };
    if (session_ == nullptr) return begin(true);
    const Session::State state = session_->state();
    RETURN_IF_ERROR(state.failure);
    if (!state.descent) return absl::OkStatus();

    const bool continues = Session::Continues(*state.descent, *known);
    const bool passed = state.gap && known->offset() > *state.gap;
    // Beside another build it would have to restore after each checkpoint, so it waits its turn.
    if (passed || (!continues && (progress_.active || known->build() == ThisBuild()))) {
      server::Log(server::Level::kWarning,
                  passed ? "the input has dropped events that this worker lacks; restoring"
                         : "the last checkpoint does not follow from this worker's; restoring");
      writes_ = false;
      return begin(false);
    }
    if (!continues && !std::exchange(told_of_build_, true)) {
      server::Log(server::Level::kWarning,
                  absl::StrCat("the checkpoints are of ", known->build(), ", and this is ",
                               ThisBuild(), ", so it would restore before it took over"));
    }
    writes_ = progress_.active;
    session_->Follow(*known, writes_ ? term_ : nullptr);
    session_->outbox().DropBefore(progress_.outputs);
    if (!state.gap || !writes_) return absl::OkStatus();
    if (std::ranges::none_of(options_.cluster.properties, SkipsGaps)) {
      return LostEvents({topics_.input.name, 0}, *state.gap);
    }
    session_->Skip(*state.gap);
    return absl::OkStatus();
  }

  // False if there was nothing to commit.
  absl::StatusOr<bool> Commit() {
    const std::vector<std::shared_ptr<const Batch>> batches = session_->outbox().First();
    const std::optional<std::string> prior = session_->TakePrior();
    if (batches.empty() && !prior) return false;
    const std::int64_t begin = progress_.outputs;
    stored::Outputs done;
    done.set_group(ledger_.checkpoint().value_or(stored::Checkpoint()).group());
    done.set_offset(batches.empty() ? begin : std::max(begin, batches.back()->end));
    std::map<std::string, std::uint64_t> rows;
    const auto write = [&](Writer& writer) {
      for (const auto& batch : batches) RETURN_IF_ERROR(batch->Send(topics_, begin, writer, rows));
      if (prior) RETURN_IF_ERROR(writer.Send(topics_.priors, 0, kPriorKey, *prior));
      return writer.Send(topics_.leader, 0, kOutputsKey, done.SerializeAsString());
    };
    next_commit_ = Clock::now() + kBetweenCommits;
    // The group's offset is there for monitoring.
    const Offsets offsets = {{{topics_.input.name, 0}, done.offset()}};
    RETURN_IF_ERROR(outputs_->Commit(write, offsets, membership_->generation()));
    for (const auto& [model, count] : rows) {
      if (options_.on_learned && count > 0) options_.on_learned(model, count);
    }
    progress_.outputs = done.offset();
    session_->outbox().DropBefore(done.offset());
    return true;
  }

  // Passes on only a failure that lasts. After another, what was committed has to be read anew.
  absl::Status Settle(const absl::Status& status) {
    if (!absl::IsUnavailable(status)) return status;
    desk_->Report(std::string(status.message()));
    WarnSparingly(Concern::kBroker, absl::StrCat(status.message(), "; trying again"));
    if (term_ != nullptr) EndTerm();
    std::this_thread::sleep_for(kBetweenCommits);
    return absl::OkStatus();
  }

  // A last checkpoint keeps the group whole for longer than the input keeps its events.
  void Finish() {
    absl::StatusOr<bool> committed = writes_;
    while (committed.value_or(false)) committed = Commit();
    if (!committed.ok()) EndTerm();
    session_->Finish();
    absl::Status status = committed.status();
    status.Update(session_->state().failure);
    if (!status.ok()) server::Log(server::Level::kWarning, std::string(status.message()));
  }

  const WorkerOptions options_;
  const Topics topics_;
  const std::unique_ptr<store::Database> database_;
  stored::Founding ours_;
  Ledger ledger_;
  std::optional<Admin> admin_;
  Progress progress_;
  std::unique_ptr<Calls> calls_;
  std::unique_ptr<Desk> desk_;
  std::unique_ptr<Membership> membership_;
  std::unique_ptr<Session> session_;
  bool checked_ = false;
  bool founded_ = false;
  bool told_of_build_ = false;

  // Each step needs the one before: Kafka has given it the partition; its transactors are being
  // prepared; it has written its claim; it has read that back, and is active; its session writes.
  bool given_ = false;
  std::unique_ptr<Transactor> outputs_;
  std::shared_ptr<Term> claiming_;
  std::shared_ptr<Term> term_;
  Clock::time_point claim_deadline_;
  bool writes_ = false;
  Clock::time_point next_commit_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Participant>> MakeMember(WorkerOptions options,
                                                        const std::stop_token& stop) {
  ASSIGN_OR_RETURN(Topics topics, PrepareTopics(options, stop, /*shares=*/false));
  ASSIGN_OR_RETURN(auto database, OpenDatabase(options));
  ASSIGN_OR_RETURN(Reader reader, Reader::Make(options.cluster, options.group, false));
  auto member = std::make_unique<Member>(std::move(options), std::move(topics), std::move(database),
                                         std::move(reader));
  RETURN_IF_ERROR(member->Start(stop));
  return member;
}

}  // namespace priorstream::kafka::replica
