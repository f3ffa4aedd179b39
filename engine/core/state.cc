#include "core/state.h"

#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "core/checks.h"
#include "core/recovery.h"
#include "store/backup.h"

namespace priorstream::core {
namespace {

// An eighth of the budget caches the database's blocks.
std::size_t CacheBytes(std::size_t budget) {
  return budget == 0 ? 64 * kMiB : std::max(budget / 8, kMiB / 4);
}

bool Frees(const v1::Request& request) {
  return request.has_delete_model() || request.has_forget_task();
}

bool IsWithin(const std::string& path, const std::string& directory) {
  std::error_code error;
  std::filesystem::path ancestor =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  for (; ancestor.has_relative_path(); ancestor = ancestor.parent_path()) {
    if (std::filesystem::equivalent(ancestor, directory, error)) return true;
  }
  return false;
}

}  // namespace

std::string ThisRelease() { return PRIORSTREAM_RELEASE; }

// A checkpoint holds two copies of the changed tasks, and buffers take a third.
std::size_t ResidentLimit(std::size_t budget) {
  if (budget == 0) return SIZE_MAX;
  return budget - budget / 8 - 3 * std::min(budget / 16, kLargeCheckpoint);
}

absl::Status CheckBackupDirectory(const std::string& directory, const std::string& data_dir) {
  if (directory.empty() || directory.find('\0') != std::string::npos) {
    return absl::InvalidArgumentError(
        absl::StrCat("directory = ", Quote(directory), " is no path; name a new directory"));
  }
  if (!data_dir.empty() && IsWithin(directory, data_dir)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "directory = ", Quote(directory), " is within the data directory; name one outside it"));
  }
  return absl::OkStatus();
}

State::State(const Setting& setting)
    : setting_(setting),
      cache_bytes_(CacheBytes(setting.options.memory_budget)),
      resident_limit_(ResidentLimit(setting.options.memory_budget)) {
  commons_.pool = setting.pool;
  commons_.make_learner = setting.tuning.make_learner;
  commons_.checkpoint = [this] { return Checkpoint(); };
}

absl::StatusOr<std::shared_ptr<State>> State::Recover(const Setting& setting,
                                                      std::optional<store::JournalPosition> limit,
                                                      absl::Status reason) {
  auto state = std::make_shared<State>(setting);
  if (setting.directory != nullptr) {
    state->refusing_ = true;
    state->reason_ = std::move(reason);
    RETURN_IF_ERROR(state->Load(limit));
  }
  state->catalog_.LimitModels(setting.options.max_models);
  return state;
}

absl::Status State::Load(std::optional<store::JournalPosition> limit) {
  const store::Directory& directory = *setting_.directory;
  ASSIGN_OR_RETURN(database_, store::Database::Open(directory.disk(), directory.database_path(),
                                                    cache_bytes_, reserve()));
  commons_.database = database_.get();
  ASSIGN_OR_RETURN(end_,
                   RecoverCatalog(directory, setting_.tuning.release, limit, commons_, catalog_));
  largest_learner_ = catalog_.LargestLearnerBytes();
  return absl::OkStatus();
}

absl::Status State::StartWriting() {
  if (database_ == nullptr) return absl::OkStatus();
  store::Directory& directory = *setting_.directory;
  UpdateReserve();
  UpdateChangedLimit();
  reserve().Lend(true);
  if (absl::Status status = directory.Upgrade(); !status.ok()) return reason_ = status;
  auto journal = store::Journal::Open(directory.disk(), directory.journal_path(), end_,
                                      setting_.tuning.release);
  const absl::Status status = journal.ok() ? database_->Reopen() : journal.status();
  if (!status.ok()) return reason_ = status;
  journal_ = *std::move(journal);
  commons_.log.WriteTo(journal_.get());
  return absl::OkStatus();
}

absl::Status State::refusal() const {
  if (spoiled()) return journal_->failure();
  return refusing_ ? reason_ : commons_.log.abandoned();
}

store::JournalPosition State::Stop() {
  const std::lock_guard lock(checkpoint_mutex_);
  database_->StopWriting().IgnoreError();
  return journal_->committed();
}

std::size_t State::Run(std::span<const v1::Request> requests, std::span<v1::Reply> replies) {
  // Where each step of changes began, and the last entry that its replies rest on.
  // That is the journal's last: a duplicate rests on the original, whoever sent it.
  std::vector<std::pair<std::size_t, store::Journal::Ticket>> steps;
  // For all of them, so that none overtakes one that was refused.
  const bool refusing = refusing_;
  std::size_t done = 0;
  while (done < requests.size()) {
    const v1::Request& request = requests[done];
    // It cannot be done twice, so all before it must be final.
    if (request.has_backup() && done > 0) break;
    const bool logged = journal_ != nullptr && (refusing ? Frees(request) : IsChange(request));
    if (logged && spoiled()) break;
    const double backlog = logged ? Backlog() : 0;
    const std::size_t count = Step(requests.subspan(done), replies.subspan(done), refusing);
    // Its checkpoint has failed, and the next state needs none.
    if (request.has_backup() && replies[done].code() != 0 && spoiled()) break;
    if (logged) {
      steps.emplace_back(done, journal_->appended());
      Relieve(backlog);
    }
    done += count;
    if (Reclaims(request)) break;
  }
  if (steps.empty()) return done;

  const bool sync = setting_.options.sync;
  if (!journal_->Commit(steps.back().second, sync).ok()) {
    for (const auto& [begin, ticket] : steps) {
      if (!journal_->Commit(ticket, sync).ok()) return begin;
    }
  }
  if (spoiled()) setting_.wake();
  return done;
}

std::size_t State::Step(std::span<const v1::Request> requests, std::span<v1::Reply> replies,
                        bool refusing) {
  const v1::Request& request = requests[0];
  absl::Status status = CheckEnvelope(request);
  if (status.ok() && !IsChange(request)) {
    status = Read(request, replies[0]);
  } else if (status.ok() && !refusing) {
    return catalog_.Change(requests, replies);
  } else if (status.ok() && journal_ != nullptr && Frees(request)) {
    catalog_.Change(requests.first(1), replies);
    // A gap in its producer's numbers, which the changes that were refused have left.
    if (absl::IsFailedPrecondition(StatusOf(replies[0]))) status = Unavailable();
  } else if (status.ok()) {
    status = Unavailable();
  }
  if (!status.ok()) SetError(status, replies[0]);
  return 1;
}

absl::Status State::Unavailable() const {
  return absl::UnavailableError(absl::StrCat(
      "changes are refused until the data directory can be written: ", reason_.message(),
      read_only() ? "" : "; DeleteModel and ForgetTask with purge still work, and make room"));
}

absl::Status State::Read(const v1::Request& request, v1::Reply& reply) {
  if (request.has_backup()) return Backup(request.backup(), *reply.mutable_backup());
  RETURN_IF_ERROR(catalog_.Read(request, reply));
  if (request.has_stats()) {
    v1::StatsReply& stats = *reply.mutable_stats();
    stats.set_memory_bytes(commons_.bytes + (database_ == nullptr ? 0 : database_->MemoryBytes()));
    stats.set_write_failure(std::string(refusal().message()));
  }
  return absl::OkStatus();
}

// Failures here spoil the state, which is how the caller learns of them.
void State::Relieve(double before) {
  UpdateReserve();
  if (!refusing_) SpoilOnError(reserve().Hold()).IgnoreError();
  if (journal_->buffered_bytes() > 4 * kMiB) {
    journal_->Commit(journal_->appended(), setting_.options.sync).IgnoreError();
  }
  Throttle(before);
  EvictExcess();
}

absl::Status State::SpoilOnError(absl::Status status) {
  if (!status.ok()) {
    journal_->Fail(status);
    setting_.wake();
  }
  return status;
}

absl::Status State::Backup(const v1::BackupRequest& request, v1::BackupReply& reply) {
  const std::string& directory = request.directory();
  RETURN_IF_ERROR(
      CheckBackupDirectory(directory, database_ == nullptr ? "" : setting_.directory->path()));
  const std::shared_lock scanning(commons_.scans);
  ASSIGN_OR_RETURN(const auto backup, store::BackupWriter::Create(setting_.tuning.disk, directory));

  // The database after a checkpoint, which keeps forgotten tasks out of the backup.
  // Where there can be none, what it would write goes on top.
  std::optional<store::Cursor> stored;
  store::Changes latest;
  {
    const std::lock_guard lock(checkpoint_mutex_);
    // What a failed checkpoint had sealed is in neither part.
    if (spoiled()) return journal_->failure();
    if (journal_ != nullptr && !refusing_) {
      RETURN_IF_ERROR(CheckpointLocked());
    } else {
      const std::lock_guard gate(commons_.gate);
      catalog_.Export(latest);
    }
    if (database_ != nullptr) stored.emplace(database_->Scan("", kEndKey));
  }
  if (stored) RETURN_IF_ERROR(backup->Add(*std::move(stored)));
  RETURN_IF_ERROR(backup->Add(latest));
  ASSIGN_OR_RETURN(const std::uint64_t bytes, backup->Finish());
  reply.set_bytes(bytes);
  return absl::OkStatus();
}

}  // namespace priorstream::core
