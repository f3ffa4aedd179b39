#ifndef PRIORSTREAM_REPLAY_PRODUCER_H_
#define PRIORSTREAM_REPLAY_PRODUCER_H_

#include <cstdint>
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

  // `bookmark` is the source's, just behind `request`.
  void Stamp(const Bookmark& bookmark, v1::Request& request);

 private:
  Producer(std::string name, std::uint64_t sequence)
      : name_(std::move(name)), sequence_(sequence) {}

  std::string name_;
  std::uint64_t sequence_;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_PRODUCER_H_
