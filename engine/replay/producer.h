#ifndef PRIORSTREAM_REPLAY_PRODUCER_H_
#define PRIORSTREAM_REPLAY_PRODUCER_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "priorstream/service.h"
#include "replay/source.h"

namespace priorstream::replay {

// Numbers a log's requests, so that each counts once over any number of runs.
class Producer {
 public:
  // Moves `source` past what the service has applied under `name`.
  static absl::StatusOr<Producer> Resume(const std::string& name, const std::string& model,
                                         Service& service, FileSource& source);

  // For a caller that writes its own bookmarks.
  static absl::StatusOr<Producer> Find(const std::string& name, const std::string& model,
                                       Service& service);

  // Whether the service has any request under the name, and the last one's bookmark.
  bool has_sent() const { return sequence_ > 0; }
  const std::string& stored() const { return stored_; }
  // The error for a file that does not begin with the `count` rows or requests that were sent.
  absl::Status OtherFile(std::uint64_t count) const;

  // After `Resume`, if the last run stopped within a request: the source to read in place of its
  // own, which begins with the rest of that request.
  std::unique_ptr<Source> TakeRest() { return std::move(rest_); }

  // `bookmark` is the source's, just behind `request`, and `rows_left` is as in `Origin`.
  void Stamp(const Bookmark& bookmark, int rows_left, v1::Request& request);
  void Stamp(std::string bookmark, v1::Request& request);

 private:
  explicit Producer(std::string name) : name_(std::move(name)) {}

  std::string name_;
  std::uint64_t sequence_ = 0;
  std::string stored_;
  std::unique_ptr<Source> rest_;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_PRODUCER_H_
