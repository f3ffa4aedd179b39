#ifndef PRIORSTREAM_TESTS_SUPPORT_WORKLOAD_H_
#define PRIORSTREAM_TESTS_SUPPORT_WORKLOAD_H_

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

#include "priorstream/service.h"

namespace priorstream::test {

// From protobuf's text format.
v1::Request ParseRequest(const std::string& text);

// The same bytes for equal messages, to compare doubles bit for bit.
std::string Bytes(const google::protobuf::Message& message);

std::vector<v1::Reply> CallAll(Service& service, const std::vector<v1::Request>& requests);

// An endless, reproducible stream of changes to one model, from one producer:
// new and returning tasks, refused requests, forgetting, retracting, refits and changes to items.
class Workload {
 public:
  // `options` is a ModelOptions in text format.
  Workload(std::string model, const std::string& options);

  const std::string& model() const { return model_; }
  const v1::ModelOptions& options() const { return options_; }

  // The request with this sequence number. The first creates the model.
  v1::Request At(std::uint64_t sequence) const;
  // Those after `after`, up to and with `last`.
  std::vector<v1::Request> Range(std::uint64_t after, std::uint64_t last) const;

  // The last number that the service has had.
  std::uint64_t Position(Service& service) const;
  // All that reads can tell of the model: its totals, prior, tasks and draws.
  std::string Snapshot(Service& service) const;

 private:
  void FillRows(std::uint64_t sequence, std::uint64_t task, v1::Rows& rows) const;

  std::string model_;
  v1::ModelOptions options_;
};

std::ostream& operator<<(std::ostream& out, const Workload& workload);

// One for each loss, family of priors, and option that brings state of its own.
const std::vector<Workload>& AllWorkloads();
const Workload& WorkloadNamed(const std::string& model);

}  // namespace priorstream::test

#endif  // PRIORSTREAM_TESTS_SUPPORT_WORKLOAD_H_
