#include "kafka/replica/changelog.h"

#include <chrono>
#include <map>
#include <thread>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "kafka/reader.h"
#include "kafka/replica/ledger.h"

namespace priorstream::kafka::replica {
namespace {

std::string PartKey(std::string_view key, std::uint32_t number) {
  std::string part = std::string("x").append(key);
  core::AppendBigEndian(number, part);
  return part;
}

class Restoring {
 public:
  Restoring(const Topics& topics, Reader reader, store::Database& database)
      : topics_(topics), reader_(std::move(reader)), database_(database) {}

  // Compaction drops a record only for a later one that is committed, so a reader that reaches
  // the end has them all. Aborted if it may have been too slow to see a deletion.
  absl::Status Read(const stored::Checkpoint& known, const std::stop_token& stop) {
    using Clock = std::chrono::steady_clock;
    // The end of a transaction may reach this topic after another. So it looks again, each second
    // in which the broker answers, this many times.
    constexpr int kLooks = 10;
    changes_->DiscardRange("", "\xff");
    RETURN_IF_ERROR(database_.Commit(*std::exchange(changes_, std::make_unique<store::Changes>())));
    RETURN_IF_ERROR(reader_.Start(place(), 0));
    const Clock::time_point start = Clock::now();
    for (int looks = 0; !stop.stop_requested();) {
      ASSIGN_OR_RETURN(const auto message, reader_.Next(std::chrono::milliseconds(100)));
      if (!message) continue;
      if (message->is_gap()) return absl::AbortedError("its beginning has moved");
      if (!message->is_end()) {
        RETURN_IF_ERROR(Take(message->key(), message->value()));
      } else if (head_.group() == known.group() && head_.offset() >= known.offset()) {
        if (Clock::now() - start < topics_.tasks.tombstone_life) return absl::OkStatus();
        return absl::AbortedError("that took longer than its delete.retention.ms");
      } else {
        if (++looks > kLooks) return NotOneGroup(topics_);
        RETURN_IF_ERROR(reader_.Stop(place()));
        std::this_thread::sleep_for(std::chrono::seconds(1));
        RETURN_IF_ERROR(reader_.StartExactly(place(), message->offset()));
      }
    }
    return Stopped();
  }

  absl::StatusOr<stored::Checkpoint> Finish(store::Changes& unwritten) {
    RETURN_IF_ERROR(database_.Write(*changes_));
    for (const stored::Checkpoint::Long& value : head_.long_values()) {
      std::string whole;
      RETURN_IF_ERROR(database_.Get(value.key(), [&](std::string_view first) {
        whole = first;
        return absl::OkStatus();
      }));
      for (std::uint32_t number = 1; number <= value.parts(); ++number) {
        const auto part = parts_.extract(PartKey(value.key(), number));
        if (part.empty()) return Lost("lacks a part of a long record");
        whole += part.mapped();
      }
      unwritten.Put(value.key(), whole);
    }
    RETURN_IF_ERROR(core::Replica::Complete(database_));
    // Retention and DeleteRecords move its beginning, and only then is it worth a count.
    if (reader_.Begin(place()) != 0) RETURN_IF_ERROR(CheckTasks());
    core::Replica::SetPosition({head_.offset(), head_.mark_offset(), head_.mark_hash()}, unwritten);
    return head_;
  }

 private:
  Place place() const { return {topics_.tasks.name, 0}; }

  absl::Status Lost(const std::string& what) const {
    return absl::DataLossError(absl::StrCat(
        "topic ", Quote(topics_.tasks.name), " ", what,
        ": records were deleted, as when its cleanup.policy has been delete; start a group of "
        "another name"));
  }

  absl::Status Take(std::string_view key, std::string_view value) {
    constexpr std::size_t kBatchBytes = std::size_t{4} << 20;
    if (key == kHeadKey) {
      return head_.ParseFromString(std::string(value)) ? absl::OkStatus() : NotOneGroup(topics_);
    }
    if (key.starts_with('x')) {
      if (value.empty()) parts_.erase(std::string(key));
      if (!value.empty()) parts_[std::string(key)] = value;
      return absl::OkStatus();
    }
    if (!key.starts_with('k')) return NotOneGroup(topics_);
    value.empty() ? changes_->Delete(key.substr(1)) : changes_->Put(key.substr(1), value.substr(1));
    if (changes_->bytes().size() < kBatchBytes) return absl::OkStatus();
    return database_.Write(*std::exchange(changes_, std::make_unique<store::Changes>()));
  }

  absl::Status CheckTasks() const {
    using core::Key;
    using core::Table;
    std::uint64_t wanted = 0;
    store::Cursor models = database_.Scan(Key(Table::kModel, 0), Key(Table::kModel, UINT64_MAX));
    for (priorstream::stored::Model model; models.Next();) {
      if (model.ParseFromString(std::string(models.value()))) wanted += model.tasks();
    }
    std::uint64_t found = 0;
    store::Cursor tasks = database_.Scan(Key(Table::kTask, 0), Key(Table::kTask, UINT64_MAX));
    while (tasks.Next()) ++found;
    RETURN_IF_ERROR(models.status());
    RETURN_IF_ERROR(tasks.status());
    if (found == wanted) return absl::OkStatus();
    return Lost(absl::StrCat("has ", found, " of its ", wanted, " tasks"));
  }

  const Topics& topics_;
  Reader reader_;
  store::Database& database_;
  std::unique_ptr<store::Changes> changes_ = std::make_unique<store::Changes>();
  std::map<std::string, std::string> parts_;
  stored::Checkpoint head_;
};

}  // namespace

absl::Status WriteCheckpoint(const Topics& topics, core::Replica::Snapshot& snapshot,
                             const std::stop_token& stop, Writer& writer,
                             stored::Checkpoint& head) {
  constexpr std::size_t kKeyRoom = 16;
  const Topic& log = topics.tasks;
  std::map<std::string, std::uint32_t, std::less<>> parts;
  for (const auto& value : head.long_values()) parts[value.key()] = value.parts();
  std::string named;
  std::string first;
  const auto send = [&](std::string_view key, std::optional<std::string_view> value) {
    if (stop.stop_requested()) return Stopped();
    const std::size_t room =
        std::max(log.room, 2 * (key.size() + kKeyRoom)) - key.size() - kKeyRoom;
    first.clear();
    if (value) first.append("v").append(value->substr(0, room));
    RETURN_IF_ERROR(writer.Send(log, 0, named.assign("k").append(key), first));
    std::uint32_t count = 0;
    for (std::size_t at = room; value && at < value->size(); at += room) {
      RETURN_IF_ERROR(writer.Send(log, 0, PartKey(key, ++count), value->substr(at, room)));
    }
    if (const auto before = parts.find(key); before != parts.end()) {
      for (std::uint32_t number = count + 1; number <= before->second; ++number) {
        RETURN_IF_ERROR(writer.Send(log, 0, PartKey(key, number), ""));
      }
      parts.erase(before);
    }
    if (count > 0) parts.emplace(key, count);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(snapshot.ChangesSince(head.offset(), send));
  RETURN_IF_ERROR(writer.Flush());

  head.set_offset(snapshot.position.offset);
  head.set_mark_offset(snapshot.position.last_offset);
  head.set_mark_hash(snapshot.position.last_hash);
  head.set_changelog_end(std::max(head.changelog_end(), writer.End({log.name, 0})));
  head.clear_long_values();
  for (const auto& [key, count] : parts) {
    stored::Checkpoint::Long& value = *head.add_long_values();
    value.set_key(key);
    value.set_parts(count);
  }
  const std::string bytes = head.SerializeAsString();
  RETURN_IF_ERROR(writer.Send(log, 0, kHeadKey, bytes));
  return writer.Send(topics.leader, 0, kCheckpointKey, bytes);
}

absl::StatusOr<stored::Checkpoint> Restore(const Cluster& cluster, const std::string& group,
                                           const Topics& topics, const stored::Checkpoint& known,
                                           const std::stop_token& stop, store::Database& database,
                                           store::Changes& unwritten) {
  while (true) {
    ASSIGN_OR_RETURN(Reader reader, Reader::Make(cluster, group, false));
    Restoring restoring(topics, std::move(reader), database);
    const absl::Status status = restoring.Read(known, stop);
    if (status.ok()) return restoring.Finish(unwritten);
    if (!absl::IsAborted(status)) return status;
    WarnSparingly(Concern::kBroker, absl::StrCat("reading topic ", Quote(topics.tasks.name),
                                                 " again, as ", status.message()));
  }
}

}  // namespace priorstream::kafka::replica
