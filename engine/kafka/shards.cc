#include "kafka/shards.h"

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"

namespace priorstream::kafka {
namespace {

// No key of a changelog is empty.
constexpr std::string_view kCopyKey = "";
// Long enough for a partition to come back in a rebalance or a restart.
constexpr auto kKeptAfterLeaving = std::chrono::minutes(5);

std::int64_t UnixSeconds() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::seconds>(now).count();
}

absl::Status Load(const Copies& copies, const Shard& shard, std::string_view key,
                  google::protobuf::MessageLite& message) {
  ASSIGN_OR_RETURN(const std::string bytes, copies.Get(shard.number, key));
  if (message.ParseFromString(bytes)) return absl::OkStatus();
  return absl::DataLossError(shard.log_place().Name() + " has a position that cannot be read");
}

}  // namespace

absl::Status Shard::Resume(Reader& reader) const {
  return position.begun() ? reader.StartExactly(source, position.offset(),
                                                {position.mark_offset(), position.mark_hash()})
                          : reader.Start(source, position.offset());
}

absl::Status Shard::Pass(const Message& message) {
  if (message.next_offset() < position.offset()) {
    return absl::DataLossError(absl::StrCat(source.Name(), " has gone back to offset ",
                                            message.offset(), " from ", position.offset(),
                                            ", as when a topic is made anew, and would be learned "
                                            "twice; start a group of another name"));
  }
  changed = changed || !position.begun() || message.next_offset() > position.offset();
  position.set_offset(message.next_offset());
  position.set_begun(true);
  if (message.is_end()) return absl::OkStatus();
  position.set_mark_offset(message.offset());
  position.set_mark_hash(message.mark().hash);
  return absl::OkStatus();
}

Shard* Shards::Find(int number) {
  const auto found = shards_.find(number);
  return found == shards_.end() ? nullptr : &found->second;
}

int Shards::NumberOf(std::string_view topic, int partition) const {
  return topic == topics_.sums.name || topic == topics_.leader.name ? leader_number() : partition;
}

absl::Status Shards::Add(const Place& source) {
  const bool leads = source.topic == topics_.sums.name;
  if (source.partition >= (leads ? topics_.sums : topics_.input).partitions) {
    return absl::FailedPreconditionError(
        absl::StrCat("topic ", Quote(source.topic),
                     " has gained partitions, but a group's tasks cannot move to other partitions; "
                     "start a new group on a new topic"));
  }
  const int number = NumberOf(source.topic, source.partition);
  shards_.try_emplace(
      number, Shard{number, source, leads ? &topics_.leader : &topics_.tasks, source.partition});
  sweep_ = std::chrono::steady_clock::now() + kKeptAfterLeaving;
  return absl::OkStatus();
}

absl::Status Shards::Release(Shard& shard) {
  if (shard.phase == Shard::Phase::kRestoring) RETURN_IF_ERROR(reader_.Stop(shard.log_place()));
  shard.phase = Shard::Phase::kUnclaimed;
  shard.changed = false;
  return absl::OkStatus();
}

absl::Status Shards::Remove(Shard& shard) {
  RETURN_IF_ERROR(Release(shard));
  shards_.erase(int{shard.number});
  sweep_ = std::chrono::steady_clock::now() + kKeptAfterLeaving;
  return absl::OkStatus();
}

absl::Status Shards::Claim(std::uint64_t group) {
  std::vector<Shard*> claimed;
  std::vector<Record> claims;
  for (auto& [number, shard] : shards_) {
    if (shard.phase != Shard::Phase::kUnclaimed || (group == 0 && number != leader_number()))
      continue;
    // A key of its own, which compaction cannot replace, and deleted from the start.
    shard.claim = absl::StrCat(std::string(kClaimPrefix), absl::Hex(RandomId()));
    claims.push_back(Change(shard, shard.claim, ""));
    claimed.push_back(&shard);
  }
  if (claims.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(transactor_.Commit(claims));
  for (Shard* shard : claimed) RETURN_IF_ERROR(StartRestore(*shard, group));
  return copies_.Apply();
}

absl::Status Shards::StartRestore(Shard& shard, std::uint64_t group) {
  RETURN_IF_ERROR(Load(copies_, shard, kCopyKey, shard.copy));
  shard.claim_end = transactor_.End(shard.log_place());
  // An old copy may have missed a deletion that the changelog no longer shows.
  const auto age = std::chrono::seconds(UnixSeconds() - shard.copy.time());
  if (group == 0 || shard.copy.group() != group || 2 * age > shard.log->tombstone_life ||
      shard.copy.offset() > shard.claim_end) {
    StartAfresh(shard, group);
  }
  shard.phase = Shard::Phase::kRestoring;
  return reader_.Start(shard.log_place(), shard.copy.offset());
}

void Shards::StartAfresh(Shard& shard, std::uint64_t group) {
  copies_.Drop(shard.number);
  shard.copy.set_group(group);
  shard.copy.set_offset(0);
  shard.copy.set_time(UnixSeconds());
}

absl::Status Shards::Restore(const Message& message) {
  Shard* shard = Find(NumberOf(message.topic(), message.partition()));
  if (shard == nullptr || shard->phase != Shard::Phase::kRestoring) return absl::OkStatus();
  if (message.is_end()) {
    if (message.offset() < shard->claim_end) return absl::OkStatus();
    // The claim has been compacted away, and so other deletions may have been too.
    StartAfresh(*shard, shard->copy.group());
    return Release(*shard);
  }
  if (message.is_gap()) {
    StartAfresh(*shard, shard->copy.group());
    return reader_.Restart(shard->log_place());
  }
  shard->copy.set_offset(message.next_offset());
  if (!message.key().empty() && !message.key().starts_with(kClaimPrefix)) {
    copies_.Put(shard->number, message.key(), message.value());
  }
  if (message.key() != shard->claim) return absl::OkStatus();
  shard->phase = Shard::Phase::kRestored;
  shard->copy.set_time(UnixSeconds());
  PutCopy(*shard);
  RETURN_IF_ERROR(EndRestores());
  RETURN_IF_ERROR(Load(copies_, *shard, kPositionKey, shard->position));
  RETURN_IF_ERROR(CheckTasks(*shard));
  return reader_.Stop(shard->log_place());
}

// Retention and DeleteRecords move a changelog's beginning, and only then is it worth a count.
absl::Status Shards::CheckTasks(const Shard& shard) const {
  if (shard.number == leader_number() || reader_.Begin(shard.log_place()) == 0) {
    return absl::OkStatus();
  }
  std::uint64_t tasks = 0;
  RETURN_IF_ERROR(copies_.Scan(shard.number, [&](std::string_view key, std::string_view) {
    if (key.starts_with(kRecordPrefix)) ++tasks;
  }));
  if (tasks >= shard.position.tasks()) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat(
      shard.log_place().Name(), " has ", tasks, " of its ", shard.position.tasks(),
      " tasks: records were deleted, as when its cleanup.policy has been delete; start a group "
      "of another name"));
}

absl::Status Shards::EndRestores() {
  for (const auto& [number, shard] : shards_) {
    if (shard.phase == Shard::Phase::kRestoring) PutCopy(shard);
  }
  return copies_.Apply();
}

Record Shards::Change(const Shard& shard, std::string key, std::string value) const {
  return {shard.log, shard.log_partition, std::move(key), std::move(value)};
}

absl::Status Shards::Committed(const std::vector<Record>& records, std::uint64_t group) {
  for (const Record& record : records) {
    if (record.topic != &topics_.tasks && record.topic != &topics_.leader) continue;
    copies_.Put(NumberOf(record.topic->name, record.partition), record.key, record.value);
  }
  for (auto& [number, shard] : shards_) {
    if (!std::exchange(shard.changed, false)) continue;
    shard.copy.set_group(group);
    shard.copy.set_offset(std::max(shard.copy.offset(), transactor_.End(shard.log_place())));
    shard.copy.set_time(UnixSeconds());
    PutCopy(shard);
  }
  return copies_.Apply();
}

void Shards::PutCopy(const Shard& shard) {
  copies_.Put(shard.number, kCopyKey, shard.copy.SerializeAsString());
}

absl::Status Shards::Sweep() {
  if (!sweep_ || std::chrono::steady_clock::now() < *sweep_) return absl::OkStatus();
  sweep_.reset();
  for (int number = 0; number <= leader_number(); ++number) {
    ASSIGN_OR_RETURN(const std::string copy, copies_.Get(number, kCopyKey));
    if (!copy.empty() && !shards_.contains(number)) copies_.Drop(number);
  }
  return copies_.Apply();
}

absl::Status Shards::Save() {
  RETURN_IF_ERROR(EndRestores());
  return copies_.Save();
}

}  // namespace priorstream::kafka
