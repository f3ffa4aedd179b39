#include "kafka/worker.h"

#include <chrono>
#include <mutex>
#include <thread>

#include "absl/strings/str_cat.h"
#include "api/defaults.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "kafka/cleanup.h"
#include "kafka/front.h"
#include "kafka/leading.h"
#include "kafka/learning.h"
#include "kafka/membership.h"
#include "server/log.h"

namespace priorstream::kafka {
namespace {

using Phase = Shard::Phase;

constexpr auto kIdleWait = std::chrono::milliseconds(20);
constexpr auto kLivelyWait = std::chrono::milliseconds(2);
// The longest that one round restores changelogs and takes in reports.
constexpr auto kControlTime = std::chrono::milliseconds(100);

stored::Holder NewHolder(const std::string& address) {
  stored::Holder holder;
  holder.set_worker(RandomId());
  holder.set_address(address);
  return holder;
}

// A worker that has found its topics. Each round takes in what has come, and commits
// all that follows from it in one transaction. Partitions come and go only between rounds.
class Rounds {
 public:
  Rounds(const WorkerOptions& options, const stored::Charter& charter, Topics topics,
         Copies& copies, Front& front, Admin admin, Reader events, Reader control, Reader sums)
      : options_(options),
        flags_(charter),
        topics_(std::move(topics)),
        front_(front),
        cleanup_(std::move(admin), topics_),
        events_(std::move(events)),
        control_(std::move(control)),
        transactor_(options.cluster, options.group, self_.worker(),
                    std::min({topics_.output.room, topics_.dead_letters.room, topics_.tasks.room,
                              topics_.leader.room, topics_.sums.room, topics_.priors.room})),
        shards_(topics_, copies, control_, transactor_),
        listening_(topics_, priors_, front, std::move(sums)),
        learning_(topics_, charter_, codec_, copies, shards_, events_, listening_, front),
        leading_(topics_, codec_, copies, shards_, control_,
                 options.checkpoint_interval.value_or(std::chrono::hours(6))) {}

  absl::Status Run(const std::stop_token& stop) {
    RETURN_IF_ERROR(control_.Start({topics_.priors.name, 0}, 0));
    absl::Status status;
    while (status.ok() && !stop.stop_requested()) status = Round();
    // No answer is given for a partition once another worker may have it.
    shards_.Save().IgnoreError();
    shards_.all().clear();
    Show();
    membership_.reset();
    return status;
  }

 private:
  absl::Status Round() {
    RETURN_IF_ERROR(cleanup_.CheckAtTimes());
    RETURN_IF_ERROR(FollowGroup());
    if (membership_ != nullptr && membership_->in_doubt()) {
      std::this_thread::sleep_for(kIdleWait);
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(Settle(shards_.Claim(GroupId())));
    std::vector<Record> records;
    ASSIGN_OR_RETURN(const bool heard, Listen());
    ASSIGN_OR_RETURN(const bool busy, ReadControl(records));
    RETURN_IF_ERROR(CheckVersion());
    if (heard || busy) last_news_ = std::chrono::steady_clock::now();
    RETURN_IF_ERROR(StartRestored(records));
    leading_.Work(records);
    const bool idle = !busy && !heard && !AwaitsControl() && !AwaitsSums() && records.empty();
    RETURN_IF_ERROR(learning_.Work(idle ? Patience() : std::chrono::milliseconds(0), records));
    RETURN_IF_ERROR(Commit(records));
    leading_.Trim(cleanup_.admin());
    Show();
    return membership_ != nullptr && membership_->generation() != nullptr ? shards_.Sweep()
                                                                          : absl::OkStatus();
  }

  std::uint64_t GroupId() const {
    return priors_.charter() == nullptr ? 0 : priors_.charter()->id();
  }

  // A round waits for one reader, and something may come to another meanwhile.
  std::chrono::milliseconds Patience() const {
    const bool lively = std::chrono::steady_clock::now() < last_news_ + std::chrono::seconds(1);
    return lively ? kLivelyWait : kIdleWait;
  }

  // Whether the next thing to do comes with the group's own topics, and not with an event.
  bool AwaitsSums() const { return listening_.member() == nullptr || learning_.blocked(); }
  bool AwaitsControl() {
    return !priors_.caught_up() || priors_.charter() == nullptr ||
           std::ranges::any_of(shards_.all(),
                               [](auto& shard) { return shard.second.phase == Phase::kRestoring; });
  }

  // True if there was anything to hear.
  absl::StatusOr<bool> Listen() {
    const bool waits = AwaitsSums() && !AwaitsControl();
    const std::shared_ptr<const Published> shown = listening_.shown();
    absl::StatusOr<bool> heard =
        listening_.Listen(waits ? Patience() : std::chrono::milliseconds(0));
    if (shown != listening_.shown()) Show();
    if (!absl::IsAborted(heard.status())) return heard;
    RETURN_IF_ERROR(StartAgain(/*member_too=*/true));
    RETURN_IF_ERROR(priors_.Reread(topics_.priors.name, control_));
    return true;
  }

  // Joins only after the charter has been checked, so that wrong flags disturb nobody.
  absl::Status FollowGroup() {
    if (!priors_.caught_up()) return absl::OkStatus();
    if (membership_ == nullptr) {
      ASSIGN_OR_RETURN(membership_,
                       Membership::Join(options_.cluster, options_.group, topics_.input.name,
                                        Place{topics_.sums.name, 0}));
    }
    expiry_ = std::chrono::steady_clock::now() + membership_->session();
    ASSIGN_OR_RETURN(const std::vector<Membership::Change> changes, membership_->Poll());
    for (const auto& [place, gained] : changes) {
      server::Log(server::Level::kInfo, (gained ? "given " : "gave up ") + place.Name());
      Shard* shard = shards_.Find(shards_.NumberOf(place.topic, place.partition));
      if (shard != nullptr) {
        RETURN_IF_ERROR(StopShard(*shard));
        RETURN_IF_ERROR(shards_.Remove(*shard));
      }
      if (gained) RETURN_IF_ERROR(shards_.Add(place));
    }
    if (!changes.empty()) Show();
    return absl::OkStatus();
  }

  // True if there was anything to read.
  absl::StatusOr<bool> ReadControl(std::vector<Record>& records) {
    const auto end = std::chrono::steady_clock::now() + kControlTime;
    bool busy = false;
    while (std::chrono::steady_clock::now() < end) {
      const bool waits = !busy && AwaitsControl();
      ASSIGN_OR_RETURN(const std::optional<Message> message,
                       control_.Next(waits ? Patience() : std::chrono::milliseconds(0)));
      if (!message) break;
      busy = true;
      if (message->topic() == topics_.priors.name) {
        RETURN_IF_ERROR(priors_.Read(*message, control_));
      } else if (message->topic() == topics_.sums.name) {
        RETURN_IF_ERROR(leading_.Read(*message, records));
      } else {
        RETURN_IF_ERROR(shards_.Restore(*message));
      }
    }
    if (busy) RETURN_IF_ERROR(shards_.EndRestores());
    return busy;
  }

  absl::Status CheckVersion() {
    const std::uint64_t group = GroupId();
    ASSIGN_OR_RETURN(const bool fresh, priors_.Refresh());
    if (!fresh) return absl::OkStatus();
    if (group != 0) return group == GroupId() ? absl::OkStatus() : NotOneGroup(topics_);
    RETURN_IF_ERROR(CheckCharter(flags_, *priors_.charter()));
    charter_ = *priors_.charter();
    return absl::OkStatus();
  }

  // A partition that has had an owner has a position, which names its group.
  bool IsOfThisGroup(const Shard& shard) const {
    if (shard.position.group() != 0) return GroupId() == 0 || GroupId() == shard.position.group();
    return shard.number == shards_.leader_number() ? GroupId() == 0
                                                   : !priors_.holders().contains(shard.number);
  }

  absl::Status StartRestored(std::vector<Record>& records) {
    for (auto& [number, shard] : shards_.all()) {
      if (shard.phase != Phase::kRestored) continue;
      if (!IsOfThisGroup(shard)) return NotOneGroup(topics_);
      if (number == shards_.leader_number()) {
        RETURN_IF_ERROR(leading_.Start(shard, flags_));
      } else {
        if (listening_.member() == nullptr) continue;
        RETURN_IF_ERROR(learning_.Start(shard));
        shard.position.set_group(GroupId());
        records.push_back(HolderRecord(topics_.priors, number, self_));
      }
      shard.phase = Phase::kRunning;
      shard.changed = true;
      server::Log(server::Level::kInfo, absl::StrCat("reading ", shard.source.Name(),
                                                     " from offset ", shard.position.offset()));
    }
    return absl::OkStatus();
  }

  absl::Status StopShard(Shard& shard) {
    if (shard.phase == Phase::kRunning) {
      RETURN_IF_ERROR(shard.number == shards_.leader_number() ? leading_.Stop()
                                                              : learning_.Stop(shard));
    }
    return shards_.Release(shard);
  }

  absl::Status Commit(std::vector<Record>& records) {
    Offsets offsets;
    std::uint64_t group = GroupId();
    for (auto& [number, shard] : shards_.all()) {
      if (!shard.changed) continue;
      offsets[shard.source] = shard.position.offset();
      group = shard.position.group();
      records.push_back(
          shards_.Change(shard, std::string(kPositionKey), shard.position.SerializeAsString()));
    }
    if (records.empty()) return absl::OkStatus();
    // A position moves past a hole only once the input is known not to be compacted.
    absl::Status status = learning_.passed_hole() ? cleanup_.Check() : absl::OkStatus();
    const auto write = [&](Writer& writer) {
      RETURN_IF_ERROR(learning_.Send(writer));
      for (const Record& record : records) RETURN_IF_ERROR(writer.Send(record));
      return absl::OkStatus();
    };
    if (status.ok()) status = transactor_.Commit(write, offsets, membership_->generation());
    RETURN_IF_ERROR(Settle(status));
    if (status.ok() && options_.on_learned) options_.on_learned(options_.model, learning_.rows());
    if (!status.ok()) return StartAgain(learning_.reported());
    // A reader finds a task and its pages as of one commit.
    const std::lock_guard alone(front_.mutex());
    learning_.Committed();
    return shards_.Committed(records, group);
  }

  // What is in memory is ahead of Kafka, or may be: every shard starts again from there.
  absl::Status StartAgain(bool member_too) {
    for (auto& [number, shard] : shards_.all()) {
      if (shard.phase == Phase::kRunning) RETURN_IF_ERROR(StopShard(shard));
    }
    Show();
    return member_too ? listening_.Restart() : absl::OkStatus();
  }

  // Notes how a transaction went, and passes on only a failure that lasts.
  absl::Status Settle(const absl::Status& status) {
    trouble_ = std::string(status.message());
    if (!absl::IsUnavailable(status)) return status;
    WarnSparingly(Concern::kBroker, trouble_ + "; trying again");
    std::this_thread::sleep_for(kIdleWait);
    return absl::OkStatus();
  }

  void Show() {
    View view{listening_.shown(), std::vector<View::Partition>(topics_.input.partitions)};
    const bool joined = membership_ != nullptr && membership_->generation() != nullptr;
    view.trouble = joined ? trouble_ : "this worker is not a member of its group just now";
    if (joined) view.expiry = expiry_;
    view.sums = learning_.sums();
    view.shared_bytes = listening_.MemoryBytes();
    for (const auto& [number, holder] : priors_.holders()) {
      if (number < 0 || number >= topics_.input.partitions) continue;
      const Shard* shard = shards_.Find(number);
      View::Partition& partition = view.partitions[number];
      partition.held = holder.worker() == self_.worker() && shard != nullptr &&
                       shard->phase == Phase::kRunning && learning_.Knows(number);
      if (partition.held) partition.position = shard->position;
      const bool ours = holder.worker() == self_.worker() ||
                        (!holder.address().empty() && holder.address() == options_.address);
      if (!ours && shard == nullptr) partition.address = holder.address();
    }
    for (const auto& [number, shard] : shards_.all()) {
      v1::StatsReply::Partition& source = view.sources.emplace_back();
      source.set_topic(shard.source.topic);
      source.set_partition(shard.source.partition);
      const bool leads = number == shards_.leader_number();
      source.set_restoring(leads ? shard.phase != Phase::kRunning : !view.partitions[number].held);
      const Reader& reader = leads ? control_ : events_;
      if (const auto end = reader.End(shard.source); end && shard.phase == Phase::kRunning) {
        source.set_lag(std::max<std::int64_t>(*end - shard.position.offset(), 0));
      }
    }
    front_.Show(std::move(view));
  }

  const WorkerOptions& options_;
  // This worker's flags, and from the first version on the group's charter.
  const stored::Charter& flags_;
  stored::Charter charter_ = flags_;
  const stored::Holder self_ = NewHolder(options_.address);
  const Topics topics_;
  const EventCodec codec_{topics_, charter_};
  Front& front_;
  CleanupWatch cleanup_;

  // The input, and the topics that are read while that has to wait, but for what `listening_`
  // reads.
  Reader events_;
  Reader control_;
  Transactor transactor_;
  std::unique_ptr<Membership> membership_;

  std::chrono::steady_clock::time_point expiry_;
  std::chrono::steady_clock::time_point last_news_;

  Priors priors_{self_};
  Shards shards_;
  Listening listening_;
  Learning learning_;
  Leading leading_;
  std::string trouble_;
};

class Worker final : public Participant {
 public:
  Worker(WorkerOptions options, std::unique_ptr<Copies> copies)
      : options_(std::move(options)), copies_(std::move(copies)), front_(copies_.get()) {
    charter_.set_format(kGroupFormat);
    charter_.set_model(options_.model);
    *charter_.mutable_options() = options_.model_options;
    charter_.set_topic(options_.input.topic);
    charter_.set_partitioner(options_.input.partitioner);
  }

  Service& service() override { return front_; }

  absl::Status Run(const std::stop_token& stop) override {
    ASSIGN_OR_RETURN(Topics topics, PrepareTopics(options_, stop));
    ASSIGN_OR_RETURN(Admin admin, Admin::Make(options_.cluster, stop));
    ASSIGN_OR_RETURN(Reader events, Reader::Make(options_.cluster, options_.group, true));
    ASSIGN_OR_RETURN(Reader control, Reader::Make(options_.cluster, options_.group, false));
    ASSIGN_OR_RETURN(Reader sums, Reader::Make(options_.cluster, options_.group, false));
    return Rounds(options_, charter_, std::move(topics), *copies_, front_, std::move(admin),
                  std::move(events), std::move(control), std::move(sums))
        .Run(stop);
  }

 private:
  const WorkerOptions options_;
  stored::Charter charter_;
  const std::unique_ptr<Copies> copies_;
  Front front_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Participant>> MakeSharingWorker(WorkerOptions options) {
  v1::ModelOptions filled = options.model_options;
  FillNewDefaults(filled);
  RETURN_IF_ERROR(learn::ResolveGroupOptions(std::move(filled)).status());
  ASSIGN_OR_RETURN(auto copies, Copies::Open(options.data_dir, options.cache_bytes));
  return std::make_unique<Worker>(std::move(options), std::move(copies));
}

}  // namespace priorstream::kafka
