#ifndef PRIORSTREAM_TESTS_UNIT_CONFORMANCE_MODEL_H_
#define PRIORSTREAM_TESTS_UNIT_CONFORMANCE_MODEL_H_

#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "google/protobuf/text_format.h"
#include "learn/learner.h"

namespace priorstream::test {

template <typename Message>
Message Parse(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

// The options of a model with the experts e0, e1, ...
inline std::string Experts(int count) {
  std::string options = "loss { experts {";
  for (int j = 0; j < count; ++j) absl::StrAppend(&options, " names: 'e", j, "'");
  return options + " } } ";
}

// Why a model with these options cannot be created, or nothing if it can.
inline std::string Refusal(const std::string& options) {
  const auto resolved = learn::ResolveOptions(Parse<v1::ModelOptions>(options));
  return std::string(
      (resolved.ok() ? learn::MakeLearner(*resolved).status() : resolved.status()).message());
}

// A learner with its tasks, as the engine would hold them.
class Model {
 public:
  explicit Model(const std::string& options)
      : options_(learn::ResolveOptions(Parse<v1::ModelOptions>(options)).value()),
        learner_(learn::MakeLearner(options_).value()) {}

  // No task may appear twice.
  std::vector<absl::StatusOr<v1::ObserveReply>> ObserveAll(
      std::span<const v1::ObserveRequest> requests) {
    std::vector<v1::ObserveReply> replies(requests.size());
    std::vector<learn::Observation> batch;
    for (const v1::ObserveRequest& request : requests) {
      batch.push_back({&request, &tasks_[request.task()], &replies[batch.size()], {}});
    }
    learner_->Observe(batch, host_);
    std::vector<absl::StatusOr<v1::ObserveReply>> results;
    for (const learn::Observation& done : batch) {
      results.push_back(Result(done.status, *done.reply));
      if (done.task->empty()) tasks_.erase(done.request->task());
    }
    return results;
  }
  absl::StatusOr<v1::ObserveReply> Observe(const v1::ObserveRequest& request) {
    return ObserveAll({&request, 1})[0];
  }

  absl::StatusOr<v1::PredictReply> Predict(const v1::PredictRequest& request) const {
    v1::PredictReply reply;
    const absl::Status status = learner_->Predict(request, Task(request.task()), reply);
    return Result(status, reply);
  }
  absl::StatusOr<v1::RankReply> Rank(const v1::RankRequest& request) const {
    v1::RankReply reply;
    const absl::Status status = learner_->Rank(request, Task(request.task()), reply);
    return Result(status, reply);
  }
  v1::GetTaskReply GetTask(const std::string& id) const {
    v1::GetTaskReply reply;
    learner_->GetTask(id, tasks_.at(id), reply);
    return reply;
  }
  v1::GetPriorReply GetPrior() const {
    v1::GetPriorReply reply;
    learner_->GetPrior(reply);
    return reply;
  }

  void Forget(const std::string& id) {
    learner_->Forget(id, tasks_.at(id), host_);
    tasks_.erase(id);
  }
  absl::Status SetPrior(const std::string& request) {
    return learner_->SetPrior(Parse<v1::SetPriorRequest>(request),
                              [this](learn::TaskVisitor visit) { return Scan(visit); });
  }
  v1::RefitReply Refit() {
    v1::RefitReply reply;
    const absl::Status status =
        learner_->Refit([this](learn::TaskVisitor visit) { return Scan(visit); }, reply);
    EXPECT_TRUE(status.ok()) << status;
    return reply;
  }

  // Replaces the learner by one loaded from its saved state.
  void Restart() {
    auto loaded = learn::MakeLearner(options_).value();
    const absl::Status status = loaded->Load(learner_->Save());
    ASSERT_TRUE(status.ok()) << status;
    learner_ = std::move(loaded);
  }

  // Everything that the model holds.
  auto State() const { return std::pair(learner_->Save(), tasks_); }
  const v1::ModelOptions& options() const { return options_; }

 private:
  template <typename Reply>
  static absl::StatusOr<Reply> Result(const absl::Status& status, const Reply& reply) {
    if (!status.ok()) return status;
    return reply;
  }

  learn::TaskRecord Task(const std::string& id) const {
    return tasks_.contains(id) ? tasks_.at(id) : learn::TaskRecord();
  }

  absl::Status Scan(learn::TaskVisitor visit) const {
    for (const auto& [id, record] : tasks_) visit(id, record);
    return absl::OkStatus();
  }

  v1::ModelOptions options_;
  std::unique_ptr<learn::Learner> learner_;
  std::map<std::string, learn::TaskRecord> tasks_;
  learn::Host host_;
};

}  // namespace priorstream::test

#endif  // PRIORSTREAM_TESTS_UNIT_CONFORMANCE_MODEL_H_
