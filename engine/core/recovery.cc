#include "core/recovery.h"

#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "priorstream/service.h"

namespace priorstream::core {
namespace {

// Applies entries in order, gathered into batches as the requests were.
class Reapplier {
 public:
  Reapplier(Commons& commons, Catalog& catalog) : commons_(commons), catalog_(catalog) {}

  absl::Status Add(std::string_view bytes) {
    if (!entry_.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      return store::Damaged("the journal", "a malformed entry");
    }
    commons_.log.bytes += bytes.size();
    v1::Request& request = requests_[count_];
    if (TakeRequest(entry_, request)) {
      return ++count_ == requests_.size() ? Flush() : absl::OkStatus();
    }
    RETURN_IF_ERROR(Flush());
    return Explained(catalog_.Restate(entry_, request));
  }

  absl::Status Flush() {
    const std::span<const v1::Request> requests(requests_.data(), std::exchange(count_, 0));
    for (std::size_t done = 0; done < requests.size();) {
      done += catalog_.Change(requests.subspan(done), std::span(replies_).subspan(done));
    }
    RETURN_IF_ERROR(Explained(commons_.log.abandoned()));
    for (std::size_t i = 0; i < requests.size(); ++i) {
      RETURN_IF_ERROR(Explained(StatusOf(replies_[i])));
    }
    return absl::OkStatus();
  }

 private:
  static constexpr std::size_t kBatch = 256;

  // Each entry was applied once, so none can be refused now.
  static absl::Status Explained(const absl::Status& status) {
    if (status.ok()) return status;
    return absl::DataLossError(
        absl::StrCat("a change in the journal cannot be recovered: ", status.message()));
  }

  Commons& commons_;
  Catalog& catalog_;
  stored::Entry entry_;
  std::vector<v1::Request> requests_{kBatch};
  std::vector<v1::Reply> replies_{kBatch};
  std::size_t count_ = 0;
};

}  // namespace

absl::StatusOr<store::JournalPosition> RecoverCatalog(const store::Directory& directory,
                                                      const std::string& release,
                                                      std::optional<store::JournalPosition> limit,
                                                      Commons& commons, Catalog& catalog) {
  ASSIGN_OR_RETURN(const std::uint64_t first, store::GetFirstSegment(*commons.database));
  RETURN_IF_ERROR(catalog.Load());
  Reapplier reapplier(commons, catalog);
  const auto visit = [&](std::string_view written_by, std::string_view entry) {
    if (written_by == release || strverscmp(std::string(written_by).c_str(), release.c_str()) < 0) {
      return reapplier.Add(entry);
    }
    return absl::FailedPreconditionError(
        absl::StrCat("the later release ", Quote(written_by),
                     " stopped before it had stored its last changes in ", Quote(directory.path()),
                     ", and this is ", Quote(release),
                     "; run `priorstream inspect --data-dir` on it once with that release"));
  };
  ASSIGN_OR_RETURN(
      const store::JournalPosition end,
      store::Journal::Read(directory.disk(), directory.journal_path(), first, limit, visit));
  RETURN_IF_ERROR(reapplier.Flush());
  return end;
}

}  // namespace priorstream::core
