#include "kafka/leading.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "kafka/listening.h"
#include "kafka/priors.h"
#include "server/log.h"

namespace priorstream::kafka {
namespace {

// A checkpoint is due when the reports since the last are this many times its size. So it adds a
// fixed share to the traffic, however large the tables, and a new copy reads a few times their
// size.
constexpr std::size_t kReportsForACheckpoint = 4;
constexpr std::size_t kFewestReportBytes = std::size_t{32} << 20;
constexpr std::size_t kPartBytes = std::size_t{512} << 10;
constexpr int kPartsInATransaction = 16;
constexpr std::chrono::milliseconds kBetweenTrims = std::chrono::minutes(10);

// Reports outlast a checkpoint by so long, for a worker that lags or is loading the one before.
std::chrono::milliseconds KeptAfter(const stored::Checkpoint& checkpoint,
                                    std::chrono::milliseconds interval) {
  constexpr int kMostIntervals = 60;
  constexpr std::uint64_t kSlowestBytesAMillisecond = 10'000;
  return std::min(kBetweenTrims, kMostIntervals * interval) +
         std::chrono::milliseconds(checkpoint.bytes() / kSlowestBytesAMillisecond);
}

}  // namespace

absl::Status Leading::Start(Shard& shard, const stored::Charter& flags) {
  stored::Position& position = shard.position;
  if (!position.has_charter()) {
    ASSIGN_OR_RETURN(*position.mutable_charter(), NewCharter(flags));
    position.set_group(position.charter().id());
  }
  RETURN_IF_ERROR(CheckCharter(flags, position.charter()));
  position.mutable_charter()->set_format(kGroupFormat);
  shard_ = &shard;
  stirred_ = true;
  unsaved_bytes_ = 0;
  trim_offset_ = trimmed_offset_ = 0;

  ASSIGN_OR_RETURN(const std::string checkpoint, LoadCheckpoint());
  ASSIGN_OR_RETURN(copy_,
                   learn::Member::Make(position.charter().options(), checkpoint, RandomId()));
  if (position.has_checkpoint()) {
    return reader_.StartExactly(shard.source, position.checkpoint().offset());
  }
  RETURN_IF_ERROR(TakeLead());
  return shard.Resume(reader_);
}

absl::StatusOr<std::string> Leading::LoadCheckpoint() {
  const stored::Checkpoint& checkpoint = shard_->position.checkpoint();
  const std::string own = PartKey(checkpoint, std::nullopt);
  stale_keys_.clear();
  RETURN_IF_ERROR(copies_.Scan(shard_->number, [&](std::string_view key, std::string_view) {
    if (key.starts_with(kCheckpointPrefix) && !key.starts_with(own)) stale_keys_.emplace_back(key);
  }));
  std::string bytes;
  bytes.reserve(checkpoint.bytes());
  for (std::uint64_t part = 0; part < checkpoint.parts(); ++part) {
    ASSIGN_OR_RETURN(const std::string more,
                     copies_.Get(shard_->number, PartKey(checkpoint, part)));
    bytes += more;
  }
  if (bytes.size() == checkpoint.bytes()) return bytes;
  return absl::DataLossError(absl::StrCat(shard_->log_place().Name(),
                                          " has lost a part of the group's checkpoint; start a "
                                          "group of another name"));
}

absl::Status Leading::TakeLead() {
  ASSIGN_OR_RETURN(leader_, learn::Leader::Make(std::move(copy_), [&](auto visit) {
                     return copies_.Scan(shard_->number, [&](auto key, auto value) {
                       if (key.starts_with(kRecordPrefix)) {
                         visit(key.substr(kRecordPrefix.size()), value);
                       }
                     });
                   }));
  return absl::OkStatus();
}

absl::Status Leading::Stop() {
  copy_.reset();
  leader_.reset();
  writing_.reset();
  return reader_.Stop(std::exchange(shard_, nullptr)->source);
}

absl::Status Leading::CatchUp(const Message& message) {
  if (message.is_gap()) {
    if (copy_->has_tables()) return LostReports(shard_->source);
    lost_reports_ = true;
    RETURN_IF_ERROR(TakeLead());
    RETURN_IF_ERROR(reader_.Stop(shard_->source));
    return shard_->Resume(reader_);
  }
  if (message.key() != kReportKey) return absl::OkStatus();
  const absl::Status status = copy_->Hear(message.value());
  return absl::IsInvalidArgument(status) ? absl::OkStatus() : status;
}

absl::Status Leading::Read(const Message& message, std::vector<Record>& records) {
  if (shard_ == nullptr) return absl::OkStatus();
  if (!message.is_end() && !message.is_gap()) {
    if (unsaved_bytes_ == 0) {
      const Clock::time_point written{std::chrono::milliseconds(message.timestamp())};
      unsaved_since_ = std::min(written, Clock::now());
    }
    unsaved_bytes_ += message.value().size();
  }
  if (copy_ != nullptr) {
    const bool behind = !message.is_end() && message.offset() < shard_->position.offset();
    if (behind || message.is_gap()) return CatchUp(message);
    RETURN_IF_ERROR(TakeLead());
  }
  if (message.is_gap()) {
    if (leader_->has_tables()) return LostReports(shard_->source);
    server::Log(
        server::Level::kWarning,
        shard_->source.Name() + " has dropped reports unread; the prior goes on without them");
    lost_reports_ = true;
    return reader_.Restart(shard_->source);
  }
  RETURN_IF_ERROR(shard_->Pass(message));
  if (message.is_end()) return absl::OkStatus();
  stirred_ = true;
  absl::Status status = message.key() == kReportKey
                            ? leader_->Hear(message.value())
                            : absl::InvalidArgumentError("only workers may write here");
  if (status.ok()) return status;
  leader_->Repeat();
  records.push_back(codec_.DeadLetter(message, status));
  return absl::OkStatus();
}

bool Leading::IsCheckpointDue() const {
  const stored::Position& position = shard_->position;
  if (writing_ || !position.begun()) return false;
  if (!position.has_checkpoint() || lost_reports_) return true;
  return unsaved_bytes_ >
             std::max<std::size_t>(kFewestReportBytes,
                                   kReportsForACheckpoint * position.checkpoint().bytes()) ||
         (unsaved_bytes_ > 0 && Clock::now() > unsaved_since_ + longest_unsaved_);
}

void Leading::Work(std::vector<Record>& records) {
  if (leader_ == nullptr) return;
  const bool saves = IsCheckpointDue();
  if (saves) leader_->Repeat();
  if (std::exchange(stirred_, false) || saves) {
    shard_->changed = true;
    learn::Leader::Taken taken = leader_->TakeVersion();
    if (!taken.message.empty()) {
      records.push_back({&topics_.sums, 0, kReportKey, std::move(taken.message)});
      records.push_back(
          VersionRecord(topics_.priors, shard_->position.charter(), std::move(taken.version)));
    }
    leader_->SaveChanges([&](std::string_view key, std::string_view value) {
      records.push_back(shards_.Change(*shard_, RecordKey(key), std::string(value)));
    });
  }
  if (saves) {
    writing_ = {{}, leader_->Checkpoint()};
    writing_->checkpoint.set_id(RandomId());
    writing_->checkpoint.set_offset(shard_->position.offset());
    writing_->checkpoint.set_first_offset(shard_->copy.offset());
    writing_->checkpoint.set_bytes(writing_->bytes.size());
    unsaved_bytes_ = 0;
    lost_reports_ = false;
  }
  if (writing_) WriteParts(records);
}

void Leading::WriteParts(std::vector<Record>& records) {
  auto& [checkpoint, bytes, written] = *writing_;
  shard_->changed = true;
  // The key is short.
  const std::size_t size = std::min(kPartBytes, topics_.leader.room - 64);
  for (int i = 0; i < kPartsInATransaction && written < bytes.size(); ++i, written += size) {
    records.push_back(shards_.Change(*shard_, PartKey(checkpoint, checkpoint.parts()),
                                     bytes.substr(written, size)));
    checkpoint.set_parts(checkpoint.parts() + 1);
  }
  if (written < bytes.size()) return;
  stored::Checkpoint& last = *shard_->position.mutable_checkpoint();
  for (std::uint64_t part = 0; part < last.parts(); ++part)
    stale_keys_.push_back(PartKey(last, part));
  for (std::string& key : std::exchange(stale_keys_, {})) {
    records.push_back(shards_.Change(*shard_, std::move(key), ""));
  }
  last = checkpoint;
  records.push_back(CheckpointRecord(topics_.priors, last));
  writing_.reset();
}

void Leading::Trim(Admin& admin) {
  if (leader_ == nullptr) return;
  if (trim_offset_ == trimmed_offset_) {
    trim_offset_ = shard_->position.checkpoint().offset();
    trim_time_ = Clock::now() + KeptAfter(shard_->position.checkpoint(), longest_unsaved_);
  } else if (Clock::now() > trim_time_) {
    const absl::Status status = admin.DeleteBefore(shard_->source, trim_offset_);
    trim_time_ = Clock::now() + kBetweenTrims;
    if (status.ok()) trimmed_offset_ = trim_offset_;
    if (!status.ok()) server::Log(server::Level::kWarning, std::string(status.message()));
  }
}

}  // namespace priorstream::kafka
