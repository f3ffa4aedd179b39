#ifndef PRIORSTREAM_KAFKA_BOOKMARKS_H_
#define PRIORSTREAM_KAFKA_BOOKMARKS_H_

#include <cstdint>
#include <memory>
#include <string>

#include "kafka/writer.h"
#include "replay/source.h"

namespace priorstream::kafka {

// How far `replay --producer` has written its log into a topic. That is kept under the producer's
// name in the compacted topic TOPIC.producers, as "COUNT HASH EVENTS" in decimal.
class Bookmarks {
 public:
  // Fences any other run under the name, and reads where the last one stopped.
  static absl::StatusOr<std::unique_ptr<Bookmarks>> Open(const Cluster& cluster, const Topic& input,
                                                         const std::string& name);

  // Moves the source past what has been written, in so many `events`.
  absl::Status Resume(replay::FileSource& source) const;
  std::uint64_t events() const { return events_; }

  // The events must go through this, each transaction with a bookmark.
  Transactor& transactor() { return transactor_; }
  Record At(const replay::Bookmark& bookmark, std::uint64_t events) const;

 private:
  Bookmarks(const Cluster& cluster, const Topic& input, Topic topic, std::string name);
  absl::Status Read(const Cluster& cluster);

  const Topic topic_;
  const std::string name_;
  Transactor transactor_;
  replay::Bookmark stored_;
  std::uint64_t events_ = 0;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_BOOKMARKS_H_
