#ifndef PRIORSTREAM_REPLAY_EVALUATION_POLICY_LOG_H_
#define PRIORSTREAM_REPLAY_EVALUATION_POLICY_LOG_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "replay/source.h"

namespace priorstream::replay::evaluation {

// One item that the logging policy showed.
struct Impression {
  std::uint64_t line = 0;
  std::uint32_t task = 0;
  std::uint32_t item = 0;
  // From 0.
  std::uint32_t slot = 0;
  // Rows that were chosen together have the same list, and follow one another.
  std::uint32_t list = 0;
  // Rows of different clusters are taken to be independent.
  std::uint32_t cluster = 0;
  double reward = 0;
  double propensity = 1;
  double weight = 1;
  // A serialised `v1::Rows` of this row alone.
  std::string encoded;
};

// A whole log in memory, since a policy's items are known only at its end.
struct PolicyLog {
  v1::ModelOptions options;
  std::vector<Impression> rows;
  // Both in the order in which they first come.
  std::vector<std::string> tasks;
  std::vector<std::string> items;
  std::uint32_t slots = 1;
  // The tasks or, if there is only one, the lists.
  std::uint32_t clusters = 0;
};

// Reads a table that has items and propensities, less its rows of weight 0. `check` is called after
// each row, and its error ends the reading.
absl::StatusOr<PolicyLog> ReadPolicyLog(FileSource& source,
                                        const std::function<absl::Status(const PolicyLog&)>& check);

}  // namespace priorstream::replay::evaluation

#endif  // PRIORSTREAM_REPLAY_EVALUATION_POLICY_LOG_H_
