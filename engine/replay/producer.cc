#include "replay/producer.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

// As stored with the sequence number: "COUNT HASH", in decimal.
std::string Encoded(const Bookmark& bookmark) {
  return absl::StrCat(bookmark.count, " ", bookmark.hash);
}

}  // namespace

absl::StatusOr<Producer> Producer::Resume(const std::string& name, const std::string& model,
                                          Service& service, FileSource& source) {
  v1::StatsRequest request;
  request.set_model(model);
  ASSIGN_OR_RETURN(const v1::StatsReply stats, service.Stats(request));
  v1::StatsReply::Producer position;
  for (const v1::StatsReply::Model& entry : stats.models()) {
    for (const v1::StatsReply::Producer& producer : entry.producers()) {
      if (producer.name() == name) position = producer;
    }
  }
  const std::string& stored = position.bookmark();
  std::uint64_t count = 0;
  if (position.sequence() > 0 && !absl::SimpleAtoi(stored.substr(0, stored.find(' ')), &count)) {
    return absl::FailedPreconditionError("another program has used --producer " + Show(name) +
                                         " on this model; choose another name");
  }
  RETURN_IF_ERROR(source.Resume(count));
  if (position.sequence() > 0 && Encoded(source.bookmark()) != stored) {
    return absl::FailedPreconditionError(absl::StrCat(
        "it does not begin with the ", Grouped(count), " rows or requests that --producer ",
        Show(name),
        " has sent; a producer follows one file as it grows, so give another file another name"));
  }
  return Producer(name, position.sequence());
}

void Producer::Stamp(const Bookmark& bookmark, v1::Request& request) {
  request.set_producer(name_);
  request.set_bookmark(Encoded(bookmark));
  request.set_sequence(++sequence_);
}

}  // namespace priorstream::replay
