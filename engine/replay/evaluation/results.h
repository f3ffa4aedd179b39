#ifndef PRIORSTREAM_REPLAY_EVALUATION_RESULTS_H_
#define PRIORSTREAM_REPLAY_EVALUATION_RESULTS_H_

#include <string>
#include <vector>

#include "replay/evaluation/decisions.h"
#include "replay/evaluation/estimates.h"
#include "replay/evaluation/policy_log.h"
#include "replay/output_file.h"
#include "replay/summary.h"

namespace priorstream::replay::evaluation {

struct Evaluation {
  PolicyLog log;
  Policy policy;
  std::vector<Decision> decisions;
  Estimates estimates;
  // Reasons not to rely on the estimates.
  std::vector<std::string> doubts;
  // What was noticed in reading the table.
  std::vector<std::string> notes;
  // The columns that the model learned from.
  std::vector<std::string> features;
  // Those of them that are shared, and the columns that were left out as the item's.
  std::vector<std::string> shared;
  std::vector<std::string> item_columns;
  // Rows that were not selected by their times.
  std::uint64_t left_out = 0;
};

// As --policy has it.
const char* PolicyName(Policy::Kind kind);

// By the interval of the difference. It is unclear if there is any doubt.
Verdict Judge(const Evaluation& evaluation);

// The parts that the text and the page have in common. The table's first row is its header.
std::string PolicyPhrase(const Evaluation& evaluation);
std::string LogPhrase(const Evaluation& evaluation);
std::vector<std::vector<std::string>> EstimateTable(const Estimates& estimates);
std::string OverlapSentence(const Evaluation& evaluation);
// Empty if there are none.
std::string FeatureSentence(const Evaluation& evaluation);
std::string IntervalSentence(const PolicyLog& log);

std::string Summary(const Evaluation& evaluation);
std::string ToJson(const Evaluation& evaluation);
// A page that needs no other file.
std::string Report(const Evaluation& evaluation, const std::string& log_name);
// A table with a row for each of the log's. It leaves `Commit` to the caller.
absl::Status WriteDecisions(const Evaluation& evaluation, OutputFile& file);

}  // namespace priorstream::replay::evaluation

#endif  // PRIORSTREAM_REPLAY_EVALUATION_RESULTS_H_
