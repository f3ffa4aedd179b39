#ifndef PRIORSTREAM_TESTS_UNIT_CONFORMANCE_SUBJECT_H_
#define PRIORSTREAM_TESTS_UNIT_CONFORMANCE_SUBJECT_H_

#include <memory>
#include <string>
#include <vector>

#include "priorstream/engine.h"
#include "support/matchers.h"
#include "unit/conformance/population.h"

// The suite reaches a model only through the public `Engine`, so it holds for any design behind it.
namespace priorstream::test {

inline EngineOptions WithThreads(int threads) {
  EngineOptions options;
  options.threads = threads;
  return options;
}

// An engine with one model. Throws, and so fails the test with the reason, if that is refused.
inline std::unique_ptr<Engine> EngineWith(const std::string& model,
                                          const EngineOptions& options = {}) {
  std::unique_ptr<Engine> engine = Engine::Open(options).value();
  engine->CreateModel(Parse<v1::CreateModelRequest>("options { " + model + " }")).value();
  return engine;
}

inline v1::Request AsRequest(const v1::ObserveRequest& observe) {
  v1::Request request;
  *request.mutable_observe() = observe;
  return request;
}

inline v1::Reply Forget(Service& service, int task) {
  return Must(service, "forget_task { task: '" + TaskName(task) + "' }");
}

// All that reads can tell of a model, and of its tasks below `tasks`.
inline std::vector<v1::Reply> Readable(Service& service, int tasks) {
  std::vector<v1::Reply> replies = {Must(service, "get_prior {}"), Must(service, "stats {}")};
  v1::StatsReply& stats = *replies.back().mutable_stats();
  stats.clear_memory_bytes();
  stats.mutable_models(0)->clear_tasks_in_memory();
  v1::Request request;
  for (int task = 0; task < tasks; ++task) {
    request.mutable_get_task()->set_task(TaskName(task));
    replies.push_back(service.Call(request));
  }
  return replies;
}

}  // namespace priorstream::test

#endif  // PRIORSTREAM_TESTS_UNIT_CONFORMANCE_SUBJECT_H_
