#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"
#include "replay/evaluation/results.h"
#include "replay/text.h"

namespace priorstream::replay::evaluation {
namespace {

nlohmann::ordered_json EstimateJson(const Estimate& estimate) {
  nlohmann::ordered_json json;
  json["value"] = estimate.value;
  json["interval"].push_back(estimate.interval.low);
  json["interval"].push_back(estimate.interval.high);
  return json;
}

const char* AnswerName(Verdict::Answer answer) {
  if (answer == Verdict::Answer::kYes) return "better";
  return answer == Verdict::Answer::kNo ? "worse" : "unclear";
}

}  // namespace

std::string ToJson(const Evaluation& evaluation) {
  const Estimates& estimates = evaluation.estimates;
  const Verdict verdict = Judge(evaluation);
  nlohmann::ordered_json json;
  json["policy"] = PolicyName(evaluation.policy.kind);
  json["exploration"] = evaluation.policy.exploration;
  if (evaluation.policy.kind == Policy::Kind::kThompson) {
    json["draws"] = DrawsFor(evaluation.log, evaluation.policy);
  }
  json["rows"] = evaluation.log.rows.size();
  json["rows_left_out"] = evaluation.left_out;
  json["tasks"] = evaluation.log.tasks.size();
  json["items"] = evaluation.log.items.size();
  json["slots"] = evaluation.log.slots;
  json["features"] = evaluation.features;
  json["shared"] = evaluation.shared;
  json["verdict"] = AnswerName(verdict.answer);
  json["answer"] = verdict.sentence;
  json["estimates"]["doubly_robust"] = EstimateJson(estimates.doubly_robust);
  json["estimates"]["snips"] = EstimateJson(estimates.snips);
  json["estimates"]["ips"] = EstimateJson(estimates.ips);
  json["logging"] = EstimateJson(estimates.logging);
  json["difference"] = EstimateJson(estimates.difference);
  json["effective_sample_size"] = estimates.overlap.effective_rows;
  json["mean_weight"] = estimates.overlap.mean_importance;
  json["largest_weight_share"] = estimates.overlap.largest_share;
  json["warnings"] = evaluation.doubts;
  json["notes"] = evaluation.notes;
  return json.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

void WriteDecisions(const Evaluation& evaluation, std::ostream& out) {
  const PolicyLog& log = evaluation.log;
  out << "row,task,item,choice,reward,propensity,probability,item_mean,policy_mean\n";
  std::string line;
  for (std::size_t i = 0; i < log.rows.size(); ++i) {
    const Impression& row = log.rows[i];
    const Decision& decision = evaluation.decisions[i];
    line = absl::StrCat(row.line);
    for (const std::string* name :
         {&log.tasks[row.task], &log.items[row.item], &log.items[decision.choice]}) {
      AppendCell(*name, line += ',');
    }
    for (const double number : {row.reward, row.propensity, decision.probability,
                                decision.shown_mean, decision.policy_mean}) {
      AppendNumber(number, line += ',');
    }
    out << line << '\n';
  }
}

}  // namespace priorstream::replay::evaluation
