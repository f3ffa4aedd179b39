#ifndef PRIORSTREAM_KAFKA_FRONT_H_
#define PRIORSTREAM_KAFKA_FRONT_H_

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/fair_mutex.h"
#include "kafka/copies.h"
#include "kafka/priors.h"
#include "priorstream/service.h"

namespace priorstream::kafka {

// What a worker, or a follower of the priors, shows to its clients.
struct View {
  struct Partition {
    // Whether this worker answers for it. Its position is then the committed one.
    bool held = false;
    stored::Position position;
    // Of another worker that holds it, if there is one.
    std::optional<std::string> address;
  };

  // Null before the first version.
  std::shared_ptr<const Published> published;
  // The input topic's. A follower has none, and takes every task for a new one.
  std::vector<Partition> partitions = {};
  std::vector<v1::StatsReply::Partition> sources = {};
  v1::StatsReply::Sums sums = {};
  // Of the worker's copy of what tasks share.
  std::size_t shared_bytes = 0;
  // Why nothing is being committed.
  std::string trouble = {};
  // From then on other workers may have its partitions, though this one has not heard.
  std::chrono::steady_clock::time_point expiry = std::chrono::steady_clock::time_point::max();
};

// Answers reads from a view, and refuses changes. Thread-safe.
class Front final : public Service {
 public:
  // A follower has no copies.
  explicit Front(const Copies* copies) : copies_(copies) {}

  // When this returns, no read of an earlier view is under way.
  void Show(View view);
  // Whoever holds it may change the view's learner.
  core::FairMutex& mutex() { return mutex_; }

  void CallMany(std::span<const v1::Request> requests, std::span<v1::Reply> replies) override;

 private:
  absl::Status Answer(const v1::Request& request, v1::Reply& reply) const;
  absl::Status AnswerForTask(const v1::Request& request, const std::string& id,
                             v1::Reply& reply) const;
  // That which has the task, or -1 for a task that is taken for new.
  absl::StatusOr<int> FindPartition(const std::string& id, v1::Reply& reply) const;
  void Describe(v1::StatsReply& stats) const;

  const Copies* const copies_;
  mutable core::FairMutex mutex_;
  View view_;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_FRONT_H_
