#include "replay/model_view.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "api/status_macros.h"
#include "replay/nearest.h"
#include "replay/rows.h"
#include "replay/text.h"

namespace priorstream::replay {

absl::StatusOr<std::map<std::string, v1::ModelOptions>> ModelsOf(Service& service) {
  ASSIGN_OR_RETURN(const v1::ListModelsReply list, service.ListModels());
  std::map<std::string, v1::ModelOptions> models;
  for (const v1::ListModelsReply::Model& entry : list.models())
    models[entry.name()] = entry.options();
  return models;
}

absl::StatusOr<v1::StatsReply::Model> StatsOf(Service& service, const std::string& model) {
  v1::StatsRequest request;
  request.set_model(model);
  ASSIGN_OR_RETURN(const v1::StatsReply reply, service.Stats(request));
  return reply.models().empty() ? v1::StatsReply::Model() : reply.models(0);
}

void DropWildRowsOf(const v1::StatsReply::Model& earlier, v1::StatsReply::Model& stats) {
  stats.set_wild_rows(stats.wild_rows() - std::min(stats.wild_rows(), earlier.wild_rows()));
  auto& rows = *stats.mutable_first_wild_rows();
  for (const v1::StatsReply::WildRow& old : earlier.first_wild_rows()) {
    const auto same = std::find_if(rows.begin(), rows.end(), [&](const auto& row) {
      return row.SerializeAsString() == old.SerializeAsString();
    });
    if (same != rows.end()) rows.erase(same);
  }
}

absl::StatusOr<ModelView> ViewModel(Service& service, const std::string& model) {
  ASSIGN_OR_RETURN(const v1::ListModelsReply list, service.ListModels());
  ModelView view;
  std::vector<std::string> names;
  for (const v1::ListModelsReply::Model& entry : list.models()) {
    names.push_back(entry.name());
    if (entry.name() == model) view.options = entry.options();
  }
  if (names.empty())
    return absl::NotFoundError("there are no models; `priorstream replay` creates one");
  if (std::find(names.begin(), names.end(), model) == names.end()) {
    return absl::NotFoundError(absl::StrCat("there is no model ", Show(model),
                                            "; give --model one of ", ShowAll(names),
                                            DidYouMean(model, names)));
  }
  ASSIGN_OR_RETURN(view.stats, StatsOf(service, model));
  v1::GetPriorRequest prior;
  prior.set_model(model);
  ASSIGN_OR_RETURN(view.prior, service.GetPrior(prior));
  return view;
}

std::string LossName(const v1::Loss& loss) {
  const auto* field = v1::Loss::descriptor()->FindFieldByNumber(loss.kind_case());
  return field == nullptr ? "squared" : absl::StrReplaceAll(field->name(), {{"_", "-"}});
}

std::string FamilyName(const v1::Family& family) {
  const auto* field = v1::Family::descriptor()->FindFieldByNumber(family.kind_case());
  return field == nullptr || family.has_automatic() ? "auto" : std::string(field->name());
}

std::string MetricName(const v1::Loss& loss) {
  if (loss.has_choice()) return "estimated log-loss";
  if (loss.has_logistic() || IsOfCounts(loss)) return "log-loss";
  if (loss.has_zero_one()) return "zero-one loss";
  if (loss.has_clipped_squared()) return "clipped squared error";
  return loss.has_experts() ? "expected loss" : "squared error";
}

double Moments::sd(std::size_t i) const {
  return std::sqrt(std::max(0.0, covariance[i * mean.size() + i]));
}

Moments MomentsOf(const v1::Prior& prior) {
  const int size = prior.components().empty() ? 0 : prior.components(0).mean_size();
  Moments moments{std::vector<double>(size),
                  std::vector<double>(static_cast<std::size_t>(size) * size)};
  for (const v1::Prior::Component& part : prior.components()) {
    for (int i = 0; i < size; ++i) moments.mean[i] += part.weight() * part.mean(i);
  }
  for (const v1::Prior::Component& part : prior.components()) {
    for (int at = 0; at < size * size; ++at) {
      const double between = (part.mean(at / size) - moments.mean[at / size]) *
                             (part.mean(at % size) - moments.mean[at % size]);
      moments.covariance[at] += part.weight() * (part.covariance(at) + between);
    }
  }
  return moments;
}

std::string CoefficientName(const ModelView& view, int i) {
  const auto& features = view.prior.prior().features();
  const auto& names = features.empty() ? view.options.loss().experts().names() : features;
  return i < names.size() ? names[i] : std::to_string(i + 1);
}

const v1::Candidate* LeadingCandidate(const v1::GetPriorReply& prior) {
  const auto lighter = [](auto& a, auto& b) { return a.weight() < b.weight(); };
  const auto leader =
      std::max_element(prior.candidates().begin(), prior.candidates().end(), lighter);
  return leader == prior.candidates().end() ? nullptr : &*leader;
}

}  // namespace priorstream::replay
