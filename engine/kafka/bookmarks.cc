#include "kafka/bookmarks.h"

#include <xxhash.h>

#include <sstream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "kafka/admin.h"
#include "kafka/cleanup.h"
#include "kafka/reader.h"
#include "replay/text.h"

namespace priorstream::kafka {

Bookmarks::Bookmarks(const Cluster& cluster, const Topic& input, Topic topic, std::string name)
    : topic_(std::move(topic)),
      name_(std::move(name)),
      transactor_(cluster, topic_.name, XXH3_64bits(name_.data(), name_.size()),
                  std::min(input.room, topic_.room)) {}

absl::StatusOr<std::unique_ptr<Bookmarks>> Bookmarks::Open(const Cluster& cluster,
                                                           const Topic& input,
                                                           const std::string& name) {
  ASSIGN_OR_RETURN(Admin admin, Admin::Make(cluster, {}, Admin::Ends::kWritten));
  ASSIGN_OR_RETURN(Topic topic, admin.FindOrCreate(input.name + ".producers", {1, input, true}));
  RETURN_IF_ERROR(CheckOwnCleanup(topic, true));
  std::unique_ptr<Bookmarks> bookmarks(new Bookmarks(cluster, input, std::move(topic), name));
  RETURN_IF_ERROR(bookmarks->Read(cluster));

  std::uint64_t offsets = 0;
  for (int partition = 0; partition < input.partitions && offsets < bookmarks->events_;) {
    ASSIGN_OR_RETURN(const Admin::Bounds bounds,
                     admin.BoundsOf({input.name, partition++}, std::chrono::seconds(30)));
    offsets += bounds.end;
  }
  if (offsets >= bookmarks->events_) return bookmarks;
  return absl::FailedPreconditionError(
      absl::StrCat("topic ", Quote(input.name), " has never had the ",
                   replay::Counted(bookmarks->events_, "event"), " that --producer ", Quote(name),
                   " has written, as when a topic is made anew; choose another name"));
}

// Whoever has read up to a record of its own has seen the outcome of every earlier transaction.
absl::Status Bookmarks::Read(const Cluster& cluster) {
  constexpr std::chrono::milliseconds kWait(100);
  const Record claim{&topic_, 0, absl::StrCat(std::string(1, '\0'), RandomId()), ""};
  absl::Status status;
  while (absl::IsUnavailable(status = transactor_.Commit({&claim, 1}))) {
    WarnSparingly(Concern::kBroker, absl::StrCat(status.message(), "; trying again"));
    std::this_thread::sleep_for(kWait);
  }
  RETURN_IF_ERROR(status);
  ASSIGN_OR_RETURN(Reader reader, Reader::Make(cluster, topic_.name, false));
  RETURN_IF_ERROR(reader.Start({topic_.name, 0}, 0));
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<Message> message, reader.Next(kWait));
    if (!message || message->is_end()) continue;
    if (message->is_gap()) RETURN_IF_ERROR(reader.Restart({topic_.name, 0}));
    if (message->key() == claim.key) return absl::OkStatus();
    if (message->key() != name_) continue;
    std::istringstream words{std::string(message->value())};
    if (words >> stored_.count >> stored_.hash >> events_) continue;
    return absl::DataLossError(absl::StrCat("topic ", Quote(topic_.name), " has a bookmark of ",
                                            Quote(name_), " that cannot be read"));
  }
}

absl::Status Bookmarks::Resume(replay::FileSource& source) const {
  RETURN_IF_ERROR(source.Resume(stored_.count));
  if (stored_.count == 0 || source.bookmark() == stored_) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "it does not begin with the ", replay::Grouped(stored_.count),
      " rows or requests that --producer ", Quote(name_),
      " has sent; a producer follows one file as it grows, so give another file another name"));
}

Record Bookmarks::At(const replay::Bookmark& bookmark, std::uint64_t events) const {
  return {&topic_, 0, name_, absl::StrCat(bookmark.count, " ", bookmark.hash, " ", events)};
}

}  // namespace priorstream::kafka
