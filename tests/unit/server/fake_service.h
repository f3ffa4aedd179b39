#ifndef PRIORSTREAM_TESTS_UNIT_SERVER_FAKE_SERVICE_H_
#define PRIORSTREAM_TESTS_UNIT_SERVER_FAKE_SERVICE_H_

#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <new>
#include <string>
#include <vector>

#include "api/messages.h"
#include "priorstream/service.h"

namespace priorstream::server {

// Counts producers' numbers as the engine does, and learns nothing. Observe echoes
// its labels, and Predict gives a mean for each of `rows.count`. A Refit, and an
// Observe of the task "slow", wait for `Release`. The model "missing" is unknown, and
// the model "huge" runs out of memory. Retract echoes `rows.count`, UpdateItems adds
// all its items, and each Observe is a wild row.
class FakeService : public Service {
 public:
  void CallMany(std::span<const v1::Request> requests, std::span<v1::Reply> replies) override {
    std::unique_lock lock(mutex_);
    ++calls_;
    for (std::size_t i = 0; i < requests.size(); ++i) {
      if (requests[i].has_refit() || requests[i].observe().task() == "slow") Wait(lock);
      if (ModelOf(requests[i]) == "huge") throw std::bad_alloc();
      replies[i].Clear();
      replies[i].set_id(requests[i].id());
      if (InSequence(requests[i], replies[i])) Apply(requests[i], replies[i]);
    }
  }

  void AwaitBlocked(int callers) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return blocked_ >= callers; });
  }

  void Release() {
    const std::scoped_lock lock(mutex_);
    released_ = true;
    changed_.notify_all();
  }

  void FailWrites(const std::string& why = "the disk is full") {
    const std::scoped_lock lock(mutex_);
    write_failure_ = why;
  }

  // The tasks of the Observe requests that were applied, in order.
  std::vector<std::string> tasks() {
    const std::scoped_lock lock(mutex_);
    return tasks_;
  }

  v1::Request last() {
    const std::scoped_lock lock(mutex_);
    return last_;
  }

  int calls() {
    const std::scoped_lock lock(mutex_);
    return calls_;
  }

 private:
  void Wait(std::unique_lock<std::mutex>& lock) {
    ++blocked_;
    changed_.notify_all();
    changed_.wait(lock, [this] { return released_; });
  }

  bool InSequence(const v1::Request& request, v1::Reply& reply) {
    if (IsChange(request) && !write_failure_.empty()) {
      SetError(absl::UnavailableError(write_failure_), reply);
      return false;
    }
    if (!IsChange(request) || request.producer().empty()) return true;
    std::uint64_t& position = positions_[ModelOf(request)][request.producer()];
    if (request.sequence() == position + 1) {
      ++position;
      return true;
    }
    reply.set_duplicate(request.sequence() <= position);
    if (!reply.duplicate()) SetError(absl::FailedPreconditionError("a gap"), reply);
    return false;
  }

  void Apply(const v1::Request& request, v1::Reply& reply) {
    last_ = request;
    if (ModelOf(request) == "missing") {
      SetError(absl::NotFoundError("no such model"), reply);
    } else if (request.has_observe() && request.observe().task().empty()) {
      SetError(absl::InvalidArgumentError("task is empty"), reply);
    } else if (request.has_observe()) {
      tasks_.push_back(request.observe().task());
      *reply.mutable_observe()->mutable_predictions()->mutable_mean() =
          request.observe().rows().labels();
    } else if (request.has_predict()) {
      reply.mutable_predict()->mutable_predictions()->mutable_mean()->Resize(
          static_cast<int>(request.predict().rows().count()), 0.5);
    } else if (request.has_retract()) {
      reply.mutable_retract()->set_history(request.retract().rows().count());
    } else if (request.has_update_items()) {
      reply.mutable_update_items()->set_added(request.update_items().items_size());
    } else if (request.has_delete_model()) {
      positions_.erase(ModelOf(request));
    } else if (request.has_stats()) {
      Describe(ModelOf(request), *reply.mutable_stats());
    }
  }

  void Describe(const std::string& name, v1::StatsReply& stats) {
    stats.set_write_failure(write_failure_);
    v1::StatsReply::Model& model = *stats.add_models();
    model.set_name(name);
    model.set_wild_rows(tasks_.size());
    for (const auto& [producer, sequence] : positions_[name]) {
      v1::StatsReply::Producer& entry = *model.add_producers();
      entry.set_name(producer);
      entry.set_sequence(sequence);
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  int blocked_ = 0;
  bool released_ = false;
  int calls_ = 0;
  std::string write_failure_;
  std::vector<std::string> tasks_;
  v1::Request last_;
  std::map<std::string, std::map<std::string, std::uint64_t>> positions_;
};

}  // namespace priorstream::server

#endif  // PRIORSTREAM_TESTS_UNIT_SERVER_FAKE_SERVICE_H_
