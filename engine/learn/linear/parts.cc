#include "learn/linear/parts.h"

#include <cmath>

#include "learn/checks.h"
#include "learn/linear/mixer.h"
#include "learn/linear/shared_reading.h"

namespace priorstream::learn::linear {
namespace {

// Brings parts of the linear score to the label's scale. The prior's goes through the link, and
// the others share what is left in proportion.
void Rescale(const Snapshot& snapshot, double score, double value, v1::Parts& parts) {
  const auto link = [&](double linear) {
    return snapshot.likelihood == nullptr ? linear : snapshot.likelihood->Link(linear);
  };
  constexpr double kStep = 1e-5;
  const double from = parts.prior();
  const double to =
      std::abs(score - from) > kStep || snapshot.likelihood == nullptr ? score : from + kStep;
  // A mean that is clipped stops short of its score.
  const double end = snapshot.likelihood == nullptr ? value : link(to);
  const double slope = std::abs(end - to) <= 1e-9 * std::abs(to) || to == from
                           ? 1
                           : (end - link(from)) / (to - from);
  parts.set_history(slope * parts.history());
  parts.set_item(slope * parts.item());
  parts.set_tastes(slope * parts.tastes());
  double others = parts.history() + parts.item() + parts.tastes();
  for (double& part : *parts.mutable_feature_parts()) others += part *= slope;
  // With it goes what the score's uncertainty adds through a link.
  parts.set_prior(value - others);
}

}  // namespace

absl::Status CheckExplainable(const Learned& learned, std::size_t rows) {
  const Snapshot& snapshot = learned.snapshot;
  const std::vector<Index> columns = snapshot.features.UserColumns();
  std::size_t name_bytes = 0;
  for (const Index j : columns) {
    if (j >= gibbs::kFirstFeature) name_bytes += snapshot.features.Name(j).size();
  }
  const int groups =
      learned.effects == nullptr ? 0 : static_cast<int>(learned.effects->groups().size());
  for (int group = 0; group < groups; ++group) name_bytes += GroupName(learned, group).size();
  return CheckPartsSize(rows, columns.size() + groups, name_bytes);
}

void ExplainRows(const Learned& learned, const Task& task, const RowColumns& rows,
                 std::span<const double> values,
                 google::protobuf::RepeatedPtrField<v1::Parts>& out) {
  const Snapshot& snapshot = learned.snapshot;
  const Features& features = snapshot.features;
  const std::vector<double> usual = UsualRow(snapshot);
  const std::vector<double> prior = Coefficients(learned, Task());
  double ordinary = 0;
  for (Index j = gibbs::kConstant; j < features.columns(); ++j) ordinary += prior[j] * usual[j];

  std::vector<double> own;
  gibbs::Potential encoded;
  std::vector<gibbs::Moments> scores;
  std::vector<wide::Effect> effects;
  const auto explain = [&](int first, const Rows& some, const Solved& solved) {
    if (own.empty() || snapshot.options().task_half_life().has_microseconds()) {
      const Task aged = TaskSolver::Local().Advanced(snapshot, some.LatestTime(), task);
      own = Coefficients(learned, aged);
    }
    scores.clear();
    Scores(snapshot, solved, scores);
    features.Encode(some, task.attributes, encoded);
    for (int i = 0; i < some.size(); ++i) {
      v1::Parts& parts = *out.Add();
      double* const row = encoded.row(i);
      if (snapshot.guarded()) task.guard.Screen(snapshot, row);
      double rest = scores[i].mean - ordinary;
      const auto add = [&](const std::string& name, double part) {
        if (part == 0) return;
        parts.add_features(name);
        parts.add_feature_parts(part);
        rest -= part;
      };
      for (const Index j : features.UserColumns()) {
        if (j >= gibbs::kFirstFeature) add(features.Name(j), own[j] * (row[j] - usual[j]));
      }
      if (learned.effects != nullptr) {
        FindEffects(*learned.effects, some.SharedOf(i), task, ItemHash(rows, first + i), effects);
        for (auto next = effects.begin(); next != effects.end();) {
          const int group = next->group();
          double sum = 0;
          for (; next != effects.end() && next->group() == group; ++next) sum += next->mean();
          add(GroupName(learned, group), sum);
        }
      }
      add("offset", some[i].offset);
      if (snapshot.items) {
        const Index j = features.slope_column();
        const double effect = snapshot.items->Effect(some[i].item).mean;
        const factors::Term& term = some[i].factors;
        parts.set_item(effect * (1 + (j > 0 ? prior[j] : 0)) + term.shared);
        parts.set_tastes(effect * (j > 0 ? own[j] - prior[j] : 0) + term.tastes);
      }
      parts.set_prior(ordinary);
      // Without rows there is only rounding left.
      parts.set_history(task.rows == 0 ? 0 : rest - parts.item() - parts.tastes());
      Rescale(snapshot, scores[i].mean, values[first + i], parts);
    }
  };
  ForecastRows(learned, task, rows, 0, static_cast<int>(values.size()), explain);
}

}  // namespace priorstream::learn::linear
