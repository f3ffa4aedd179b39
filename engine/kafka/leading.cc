#include "kafka/leading.h"

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "kafka/priors.h"
#include "server/log.h"

namespace priorstream::kafka {

absl::Status Leading::Start(Shard& shard, const stored::Charter& charter) {
  if (!shard.position.has_charter()) {
    *shard.position.mutable_charter() = charter;
    shard.position.mutable_charter()->set_id(RandomId());
    shard.position.set_group(shard.position.charter().id());
  }
  RETURN_IF_ERROR(CheckCharter(charter, shard.position.charter()));
  ASSIGN_OR_RETURN(leader_, learn::Leader::Make(charter.options(), [&](auto visit) {
                     return copies_.Scan(shard.number, [&](auto key, auto value) {
                       if (key.starts_with(kRecordPrefix)) {
                         visit(key.substr(kRecordPrefix.size()), value);
                       }
                     });
                   }));
  shard_ = &shard;
  stirred_ = true;
  return shard.Resume(reader_);
}

absl::Status Leading::Stop() {
  leader_.reset();
  return reader_.Stop(std::exchange(shard_, nullptr)->source);
}

absl::Status Leading::Read(const Message& message, std::vector<Record>& records) {
  if (shard_ == nullptr) return absl::OkStatus();
  if (message.is_gap()) {
    server::Log(
        server::Level::kWarning,
        shard_->source.Name() + " has dropped reports unread; the prior goes on without them");
    leader_->Repeat();
    stirred_ = true;
    return reader_.Restart(shard_->source);
  }
  RETURN_IF_ERROR(shard_->Pass(message));
  if (message.is_end()) return absl::OkStatus();
  stirred_ = true;
  absl::Status status = message.key() == kReportKey
                            ? leader_->Absorb(message.value())
                            : absl::InvalidArgumentError("only workers may write here");
  if (status.ok()) return status;
  leader_->Repeat();
  records.push_back(codec_.DeadLetter(message, status));
  return absl::OkStatus();
}

void Leading::Work(std::vector<Record>& records) {
  if (shard_ == nullptr || !std::exchange(stirred_, false)) return;
  shard_->changed = true;
  if (std::string version = leader_->TakeVersion(); !version.empty()) {
    records.push_back(
        VersionRecord(topics_.priors, shard_->position.charter(), std::move(version)));
  }
  leader_->SaveChanges([&](std::string_view key, std::string_view value) {
    records.push_back(shards_.Change(*shard_, RecordKey(key), std::string(value)));
  });
}

}  // namespace priorstream::kafka
