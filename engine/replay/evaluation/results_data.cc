#include "api/status_macros.h"
#include "nlohmann/json.hpp"
#include "replay/evaluation/results.h"
#include "replay/table_writer.h"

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

absl::Status WriteDecisions(const Evaluation& evaluation, OutputFile& file) {
  using Type = TableWriter::Type;
  const PolicyLog& log = evaluation.log;
  TableWriter table(file);
  table.Column("row", Type::kCount);
  for (const char* name : {"task", "item", "choice"}) table.Column(name, Type::kText);
  for (const char* name : {"reward", "propensity", "probability", "item_mean", "policy_mean"}) {
    table.Column(name, Type::kNumber);
  }
  for (std::size_t i = 0; i < log.rows.size(); ++i) {
    const Impression& row = log.rows[i];
    const Decision& decision = evaluation.decisions[i];
    table.Count(row.line).Text(log.tasks[row.task]).Text(log.items[row.item]);
    table.Text(log.items[decision.choice]).Number(row.reward).Number(row.propensity);
    table.Number(decision.probability).Number(decision.shown_mean).Number(decision.policy_mean);
    RETURN_IF_ERROR(table.EndRow());
  }
  return table.Finish();
}

}  // namespace priorstream::replay::evaluation
