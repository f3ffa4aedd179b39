#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "replay/report/chart.h"
#include "replay/report/sections.h"
#include "replay/summary.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

constexpr int kListedFeatures = 40;
constexpr int kCorrelatedFeatures = 16;

// The `most` largest by `size`, in their own order.
template <typename Size>
std::vector<int> Largest(int count, int most, const Size& size) {
  std::vector<int> indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  std::stable_sort(indices.begin(), indices.end(), [&](int a, int b) { return size(a) > size(b); });
  indices.resize(std::min(count, most));
  std::sort(indices.begin(), indices.end());
  return indices;
}

std::string LeftOut(std::size_t shown, std::size_t count, const char* noun) {
  if (shown == count) return "";
  return absl::StrCat(" These are the largest ", shown, " of ", Counted(count, noun),
                      "; --json has all.");
}

std::string NameCell(const ModelView& model, int i) { return TextCell(CoefficientName(model, i)); }

// The mean and one standard deviation on each side, with 0 in the middle.
std::string SpreadBar(double mean, double sd, double reach) {
  const auto at = [&](double value) { return 100 + 94 * std::clamp(value / reach, -1.0, 1.0); };
  return absl::StrFormat(
      "<svg class='bar' viewBox='0 0 200 16'><path class='reference' d='M100 0v16'/>"
      "<path class='model spread' d='M%.1f 8H%.1f'/><circle class='model' cx='%.1f' cy='8' "
      "r='3.5'/></svg>",
      at(mean - sd), at(mean + sd), at(mean));
}

std::string LearnedNumbers(const ModelView& model) {
  std::map<std::string, double> numbers;
  if (const v1::Candidate* leader = LeadingCandidate(model.prior)) {
    numbers.insert(leader->parameters().begin(), leader->parameters().end());
  }
  const double noise = model.prior.prior().noise_variance();
  if (noise > 0) numbers["noise_variance"] = noise;
  std::string html = "<p class='legend'>";
  for (auto [name, value] : numbers) {
    std::string words = name;
    std::replace(words.begin(), words.end(), '_', ' ');
    absl::StrAppend(&html, "<span>", Html(words), " <b>", Figure(value), "</b></span>");
  }
  return html + "</p>";
}

std::string CoefficientSection(const ModelView& model, const Moments& moments,
                               const std::vector<int>& shown) {
  // The intercept is often far from 0, and would flatten the rest.
  const int first = !model.options.no_intercept() && shown.size() > 1 ? 1 : 0;
  double reach = 1e-100;
  for (const int i : shown) {
    if (i >= first) reach = std::max(reach, std::abs(moments.mean[i]) + moments.sd(i));
  }
  std::vector<std::vector<std::string>> cells = {{"feature", "mean", "spread", ""}};
  for (const int i : shown) {
    const bool fits = std::abs(moments.mean[i]) + moments.sd(i) <= reach;
    cells.push_back({NameCell(model, i), Figure(moments.mean[i]), Figure(moments.sd(i)),
                     fits ? SpreadBar(moments.mean[i], moments.sd(i), reach) : ""});
  }
  const v1::Candidate* leader = LeadingCandidate(model.prior);
  return Section(
      "The prior" + (leader == nullptr ? "" : ": " + leader->name()),
      "Each coefficient's mean, and its standard deviation between tasks, in the log's units." +
          LeftOut(shown.size(), moments.mean.size(), "feature"),
      HtmlTable(cells) + LearnedNumbers(model));
}

std::string CorrelationSection(const ModelView& model, const Moments& moments) {
  const int count = static_cast<int>(moments.mean.size());
  if (count < 2) return "";
  const std::vector<int> shown =
      Largest(count, kCorrelatedFeatures, [&](int i) { return moments.sd(i); });
  std::vector<std::vector<std::string>> cells = {{""}};
  for (const int i : shown) {
    cells[0].push_back(NameCell(model, i));
    auto& row = cells.emplace_back(1, NameCell(model, i));
    for (const int j : shown) {
      const double product = moments.sd(i) * moments.sd(j);
      const double r = product > 0 ? moments.covariance[i * count + j] / product : 0;
      const int percent = static_cast<int>(std::lround(100 * std::clamp(r, -1.0, 1.0)));
      row.push_back(i == j ? ""
                           : absl::StrFormat("<span style='background:rgba(%s,%.2f)'>%d</span>",
                                             r < 0 ? "230,126,34" : "59,130,246",
                                             0.75 * std::abs(r), percent));
    }
  }
  return Section("Correlations between tasks",
                 "In percent: how much one coefficient of a task tells of another." +
                     LeftOut(shown.size(), count, "spread"),
                 HtmlTable(cells, "matrix"));
}

std::string ComponentSection(const ModelView& model, const std::vector<int>& shown) {
  const v1::Prior& prior = model.prior.prior();
  if (prior.components_size() < 2) return "";
  std::vector<std::vector<std::string>> cells = {{"feature"}};
  for (const v1::Prior::Component& component : prior.components()) {
    cells[0].push_back(absl::StrFormat("%.1f%% of tasks", 100 * component.weight()));
  }
  for (const int i : shown) {
    auto& row = cells.emplace_back(1, NameCell(model, i));
    for (const v1::Prior::Component& component : prior.components()) {
      const double variance = component.covariance(i * component.mean_size() + i);
      row.push_back(absl::StrFormat("%s <small>&plusmn; %.2g</small>", Figure(component.mean(i)),
                                    std::sqrt(std::max(0.0, variance))));
    }
  }
  return Section("Components", "The kinds of task in the mixture: each one's mean and spread.",
                 HtmlTable(cells), /*wide=*/true);
}

std::string ExpertSection(const ModelView& model) {
  const auto& probabilities = model.prior.prior().probabilities();
  const v1::Candidate* leader = LeadingCandidate(model.prior);
  const bool subsets = leader != nullptr && leader->inclusion_size() == probabilities.size();
  const std::vector<int> shown =
      Largest(probabilities.size(), kListedFeatures, [&](int i) { return probabilities[i]; });
  std::vector<std::vector<std::string>> cells = {{"expert", "probability"}};
  if (subsets) cells[0].emplace_back("in the subset");
  for (const int i : shown) {
    cells.push_back({NameCell(model, i), Figure(probabilities[i])});
    if (subsets) cells.back().push_back(Figure(leader->inclusion(i)));
  }
  return Section("The prior",
                 "Each expert's probability for a new task." +
                     LeftOut(shown.size(), probabilities.size(), "expert"),
                 HtmlTable(cells));
}

std::string SignalSection(const ModelView& model, const std::vector<double>& weights) {
  double reach = 1e-100;
  for (const double weight : weights) reach = std::max(reach, std::abs(weight));
  std::vector<std::vector<std::string>> cells = {{"signal", "weight", ""}};
  for (int i = 0; i < std::ssize(weights); ++i) {
    cells.push_back({NameCell(model, i), Figure(weights[i]), SpreadBar(weights[i], 0, reach)});
  }
  return Section("Signals", "An item's score is the sum of these, each times its learned weight.",
                 HtmlTable(cells));
}

}  // namespace

std::string PriorSections(const ModelView& model) {
  if (!model.prior.prior().probabilities().empty()) return ExpertSection(model);
  const Moments moments = MomentsOf(model.prior.prior());
  if (moments.mean.empty()) return "";
  if (model.options.loss().has_choice()) return SignalSection(model, moments.mean);
  const std::vector<int> shown =
      Largest(static_cast<int>(moments.mean.size()), kListedFeatures,
              [&](int i) { return std::abs(moments.mean[i]) + moments.sd(i); });
  return CoefficientSection(model, moments, shown) + CorrelationSection(model, moments) +
         ComponentSection(model, shown);
}

}  // namespace priorstream::replay
