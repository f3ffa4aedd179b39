#include "store/reserve.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <tuple>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "store/owner.h"

namespace priorstream::store {
namespace {

// For opening the database, and the journal's entries that make room.
constexpr std::uint64_t kLeastReserve = 256 << 10;

// The file changes in steps of this, so that it changes seldom.
std::uint64_t ReserveStep(std::uint64_t needed) { return needed / 32 + (128 << 10); }

// A quota may allow less.
std::uint64_t FreeBytes(int file) {
  struct statvfs disk {};
  if (fstatvfs(file, &disk) != 0 || disk.f_blocks == 0) return UINT64_MAX / 2;
  return std::uint64_t{geteuid() == 0 ? disk.f_bfree : disk.f_bavail} * disk.f_frsize;
}

absl::Status ReserveFailure(const std::string& path, const std::string& what, int error) {
  return absl::UnavailableError(absl::StrCat(absl::CHexEscape(path), " cannot ", what, ": ",
                                             std::generic_category().message(error)));
}

}  // namespace

Reserve::Loan::Loan(Reserve& reserve) : reserve_(reserve) {
  const std::lock_guard lock(reserve_.mutex_);
  ++reserve_.loans_;
  reserve_.Resize(0).IgnoreError();
}

Reserve::Loan::~Loan() {
  const std::lock_guard lock(reserve_.mutex_);
  if (--reserve_.loans_ > 0) return;
  std::uint64_t bytes = std::min(reserve_.owed_, FreeBytes(reserve_.file_));
  while (bytes > 0 && !reserve_.Resize(bytes).ok()) bytes -= std::min(bytes, bytes / 64 + 4096);
}

Reserve::Reserve(std::string path) : path_(std::move(path)) {}

Reserve::~Reserve() {
  if (file_ >= 0) close(file_);
}

std::uint64_t Reserve::Needed() const {
  return kLeastReserve + needs_[kCheckpoint] + needs_[kCompaction];
}

absl::Status Reserve::Hold() {
  const auto suits = [&](std::uint64_t needed) {
    return needed <= held_ && held_ <= needed + 2 * ReserveStep(needed);
  };
  if (suits(Needed())) return absl::OkStatus();
  const std::lock_guard lock(mutex_);
  return loans_ > 0 ? absl::OkStatus() : Keep(Needed());
}

absl::Status Reserve::HoldWithRoomToSpare() {
  const std::lock_guard lock(mutex_);
  if (loans_ > 0) return absl::UnavailableError("the reserve is in use");
  const std::uint64_t needed = Needed();
  RETURN_IF_ERROR(Resize(needed + 4 * ReserveStep(needed)));
  return Keep(needed);
}

bool Reserve::CouldLend(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t held = held_;
  if (bytes <= held) return true;
  return loans_ == 0 && Resize(bytes).ok() && Resize(held).ok();
}

absl::Status Reserve::Keep(std::uint64_t needed) {
  RETURN_IF_ERROR(Resize(needed + ReserveStep(needed)));
  owed_ = held_;
  return absl::OkStatus();
}

absl::Status Reserve::Open() {
  if (file_ >= 0) return absl::OkStatus();
  file_ = open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
  struct stat found {};
  if (file_ < 0 || fstat(file_, &found) != 0) return ReserveFailure(path_, "be opened", errno);
  InheritOwner(path_);
  held_ = owed_ = found.st_size;
  return absl::OkStatus();
}

absl::Status Reserve::Resize(std::uint64_t bytes) {
  RETURN_IF_ERROR(Open());
  const auto from = static_cast<off_t>(held_);
  const auto to = static_cast<off_t>(bytes);
  int error = 0;
  if (to <= from) {
    if (ftruncate(file_, to) != 0) error = errno;
  } else if (bytes - held_ > FreeBytes(file_)) {
    // An attempt would take the last of the disk from everyone for a moment.
    error = ENOSPC;
  } else {
    do {
      error = posix_fallocate(file_, from, to - from);
    } while (error == EINTR);
    if (error != 0) std::ignore = ftruncate(file_, from);
  }
  if (error != 0) return ReserveFailure(path_, absl::StrCat("hold ", bytes, " bytes"), error);
  held_ = bytes;
  return absl::OkStatus();
}

}  // namespace priorstream::store
