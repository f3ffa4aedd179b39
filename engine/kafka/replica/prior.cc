#include "kafka/replica/prior.h"

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "kafka/replica/stored.pb.h"
#include "learn/linear/state.pb.h"

namespace priorstream::kafka::replica {
namespace {

// Null if the prior is all that a new task's predictions rest on.
const char* WhyNotFollowed(const v1::ModelOptions& options, const v1::StatsReply::Model& stats) {
  if (options.has_items()) return "has items";
  if (stats.has_shared()) return "has shared columns";
  const v1::Loss& loss = options.loss();
  const bool linear = loss.has_squared() || loss.has_logistic() || loss.has_poisson() ||
                      loss.has_negative_binomial();
  if (linear && options.inference() == v1::ModelOptions::INFERENCE_DEFAULT) return nullptr;
  return "has one of the paper's losses or kinds of inference";
}

std::string WithoutTasks(const std::string& saved) {
  learn::linear::state::Learner learner;
  learner.ParseFromString(saved);
  learner.mutable_sample()->clear_tasks();
  learner.clear_residuals();
  learner.clear_next();
  learner.clear_shared();
  for (auto& candidate : *learner.mutable_ensemble()->mutable_candidates()) {
    for (auto& lane : *candidate.mutable_lanes()) lane.Clear();
  }
  return learner.SerializeAsString();
}

}  // namespace

std::optional<std::string> PriorWatch::Look(core::Replica& replica) {
  v1::Request request;
  v1::Reply counts;
  request.mutable_stats()->set_model(model_);
  replica.Read(request, counts);
  v1::Reply models;
  request.mutable_list_models();
  replica.Read(request, models);

  stored::Prior prior;
  const char* why = "has been deleted";
  std::uint64_t version = 0;
  for (const v1::ListModelsReply::Model& model : models.list_models().models()) {
    if (model.name() != model_) continue;
    why = WhyNotFollowed(model.options(), counts.stats().models(0));
    if (why != nullptr) break;
    version = counts.stats().models(0).prior_version();
    *prior.mutable_options() = model.options();
    prior.mutable_options()->clear_shared();
  }
  if (why != nullptr) {
    prior.set_refusal(absl::StrCat("the group's model ", Quote(model_), " ", why,
                                   ", so its prior alone cannot be followed; start another "
                                   "worker, which stands by and answers every read"));
  }
  std::string seen = absl::StrCat(version, " ", prior.SerializeAsString());
  if (std::exchange(seen_, seen) == seen) return std::nullopt;
  if (why == nullptr) prior.set_learner(WithoutTasks(replica.SavedLearner(model_).value_or("")));
  return prior.SerializeAsString();
}

}  // namespace priorstream::kafka::replica
