// What the commands say of Kafka in a build that lacks it.
#ifndef PRIORSTREAM_WITH_KAFKA

#include "kafka/feed.h"
#include "kafka/worker.h"

namespace priorstream::kafka {
namespace {

absl::Status NotBuilt() {
  return absl::UnimplementedError(
      "this priorstream was built without Kafka; install librdkafka 2.0 or later, and build it "
      "with -DPRIORSTREAM_KAFKA=ON");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Participant>> MakeWorker(WorkerOptions) { return NotBuilt(); }

absl::StatusOr<std::unique_ptr<Participant>> MakeFollower(const Cluster&, const std::string&) {
  return NotBuilt();
}

absl::StatusOr<int> PartitionsOf(const Cluster&, const Input&) { return NotBuilt(); }

absl::Status CheckFeed(replay::FileSource&, int, const std::function<void()>&) {
  return NotBuilt();
}

absl::StatusOr<Fed> Feed(replay::FileSource&, const Cluster&, const Input&, const std::string&,
                         const std::function<void(std::uint64_t)>&) {
  return NotBuilt();
}

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_WITH_KAFKA
