#include "replay/producer.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "api/status_macros.h"
#include "replay/model_view.h"
#include "replay/rows.h"
#include "replay/schedule.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

// As stored with the sequence number: "COUNT HASH", in decimal, and then any rows that are left
// of the last request.
std::string Encoded(const Bookmark& bookmark, int rows_left) {
  std::string text = absl::StrCat(bookmark.count, " ", bookmark.hash);
  if (rows_left > 0) absl::StrAppend(&text, " ", rows_left);
  return text;
}

}  // namespace

absl::StatusOr<Producer> Producer::Find(const std::string& name, const std::string& model,
                                        Service& service) {
  ASSIGN_OR_RETURN(const v1::StatsReply::Model stats, StatsOf(service, model));
  Producer producer(name);
  for (const v1::StatsReply::Producer& position : stats.producers()) {
    if (position.name() != name) continue;
    producer.sequence_ = position.sequence();
    producer.stored_ = position.bookmark();
  }
  return producer;
}

absl::StatusOr<Producer> Producer::Resume(const std::string& name, const std::string& model,
                                          Service& service, FileSource& source) {
  ASSIGN_OR_RETURN(Producer producer, Find(name, model, service));
  const std::string& stored = producer.stored();
  const std::vector<std::string> words = absl::StrSplit(stored, ' ');
  std::uint64_t count = 0;
  int left = 0;
  if (producer.has_sent() && (!absl::SimpleAtoi(words[0], &count) ||
                              (words.size() > 2 && !absl::SimpleAtoi(words[2], &left)))) {
    return absl::FailedPreconditionError("another program has used --producer " + Show(name) +
                                         " on this model, or --retract has; choose another name");
  }
  RETURN_IF_ERROR(source.Resume(left > 0 ? count - 1 : count));
  v1::Request last;
  Origin origin;
  if (left > 0) RETURN_IF_ERROR(source.Next(last, origin).status());
  const int rows = RowCount(last.observe().rows(), 0);
  if (producer.has_sent() && (Encoded(source.bookmark(), left) != stored || left > rows)) {
    return producer.OtherFile(count);
  }
  if (left > 0) {
    v1::Rows unsent;
    CopyRows(last.observe().rows(), rows, rows - left, rows, unsent);
    last.mutable_observe()->mutable_rows()->Swap(&unsent);
    producer.rest_ = StartingWith(std::move(last), origin, source);
  }
  return producer;
}

absl::Status Producer::OtherFile(std::uint64_t count) const {
  return absl::FailedPreconditionError(absl::StrCat(
      "it does not begin with the ", Grouped(count), " rows or requests that --producer ",
      Show(name_),
      " has sent; a producer follows one file as it grows, so give another file another name"));
}

void Producer::Stamp(const Bookmark& bookmark, int rows_left, v1::Request& request) {
  Stamp(Encoded(bookmark, rows_left), request);
}

void Producer::Stamp(std::string bookmark, v1::Request& request) {
  request.set_producer(name_);
  request.set_bookmark(std::move(bookmark));
  request.set_sequence(++sequence_);
}

}  // namespace priorstream::replay
