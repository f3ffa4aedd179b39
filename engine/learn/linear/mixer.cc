#include "learn/linear/mixer.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "gibbs/normal_mixture.h"

namespace priorstream::learn::linear {
namespace {

// The forecasts' probabilities, from row to row of a chunk.
class Weigher {
 public:
  void Start(const Model& model, const Chunk& chunk) {
    model_ = &model;
    chunk_ = &chunk;
    task_weight_ = chunk.earlier_weight;
    masses_.resize(chunk.size);
    log_weights_.assign(chunk.size, 0);
    weights_.assign(chunk.size, 1);
    if (chunk.size == 1) return;
    for (Index f = 0; f < chunk.size; ++f) masses_[f] = chunk.forecasts[f].log_mass;
    // A candidate's weight already counts the task's earlier rows.
    bases_.resize(chunk.size);
    const double counted = model.ensemble.TaskWeight(task_weight_);
    ForEachCandidate([&](Index first, Index, double log_partition) {
      bases_[first] = chunk.forecasts[first].log_weight - counted * log_partition;
    });
    Normalise();
  }

  // Takes in row i, if it was learned.
  void Pass(Index i) {
    if (chunk_->size == 1 || i + 1 >= std::ssize(chunk_->weights)) return;
    task_weight_ += chunk_->weights[i];
    for (Index f = 0; f < chunk_->size; ++f) masses_[f] += chunk_->forecasts[f].gains[i];
    Normalise();
  }

  const std::vector<double>& weights() const { return weights_; }
  const std::vector<double>& log_weights() const { return log_weights_; }

 private:
  template <class Visit>
  void ForEachCandidate(Visit visit) const {
    const std::vector<Forecast>& forecasts = chunk_->forecasts;
    for (Index first = 0, end = 0; first < chunk_->size; first = end) {
      while (end < chunk_->size && forecasts[end].candidate == forecasts[first].candidate) ++end;
      visit(first, end, gibbs::LogSumExp(std::span(masses_).subspan(first, end - first)));
    }
  }

  void Normalise() {
    const double counted = model_->ensemble.TaskWeight(task_weight_);
    ForEachCandidate([&](Index first, Index end, double log_partition) {
      for (Index f = first; f < end; ++f) {
        log_weights_[f] = bases_[first] + counted * log_partition + (masses_[f] - log_partition);
      }
    });
    // A forecast whose evidence has overflowed has as little weight as there is.
    for (double& log_weight : log_weights_) {
      if (!std::isfinite(log_weight)) log_weight = -1e300;
    }
    const double top = *std::ranges::max_element(log_weights_);
    double total = 0;
    for (Index f = 0; f < chunk_->size; ++f) {
      log_weights_[f] -= top;
      total += weights_[f] = std::exp(log_weights_[f]);
    }
    const double log_total = std::log(total);
    for (double& weight : weights_) weight /= total;
    for (double& log_weight : log_weights_) log_weight -= log_total;
  }

  const Model* model_ = nullptr;
  const Chunk* chunk_ = nullptr;
  double task_weight_ = 0;
  std::vector<double> masses_;
  std::vector<double> bases_;
  std::vector<double> log_weights_;
  std::vector<double> weights_;
};

double* Extend(google::protobuf::RepeatedField<double>& field, int count) {
  field.Reserve(field.size() + count);
  return count > 0 ? field.AddNAlreadyReserved(count) : nullptr;
}

double NormalLogDensity(double x, const gibbs::Moments& normal) {
  const double gap = x - normal.mean;
  return -0.5 * (gap * gap / normal.variance + std::log(2 * std::numbers::pi * normal.variance));
}

// The standard normal's quantiles. Requests tend to repeat their levels.
const std::vector<double>& StandardQuantiles(absl::Span<const double> levels) {
  thread_local std::vector<double> known;
  thread_local std::vector<double> quantiles;
  if (!std::ranges::equal(levels, known)) {
    known.assign(levels.begin(), levels.end());
    quantiles.clear();
    for (const double level : levels) quantiles.push_back(gibbs::NormalQuantile(level));
  }
  return quantiles;
}

// Where a chunk's predictions go. Without labels the last two are null.
struct Columns {
  double* mean;
  double* sd;
  double* quantiles;
  double* log_density;
  double* loss;
};

// The usual case of a long stream: squared loss, and one Gaussian left.
void MixOne(const Forecast& forecast, const double* labels, const std::vector<double>& standard,
            Columns out) {
  const Index n = std::ssize(forecast.scores);
  const Index levels = std::ssize(standard);
  const double noise = forecast.noise;
  for (Index i = 0; i < n; ++i) {
    out.mean[i] = forecast.scores[i].mean;
    out.sd[i] = std::sqrt(forecast.scores[i].variance + noise);
  }
  for (Index k = 0; k < levels; ++k) {
    const double z = standard[k];
    for (Index i = 0; i < n; ++i) out.quantiles[i * levels + k] = out.mean[i] + z * out.sd[i];
  }
  for (Index i = 0; labels != nullptr && i < n; ++i) {
    out.log_density[i] =
        NormalLogDensity(labels[i], {out.mean[i], forecast.scores[i].variance + noise});
  }
}

void MixMany(const Model& model, const Chunk& chunk, const double* labels,
             const std::vector<double>& standard, Columns out) {
  const gibbs::Likelihood* likelihood = model.likelihood;
  thread_local Weigher weigher;
  // By forecast: the Gaussians whose quantiles are wanted, and the label's moments.
  thread_local std::vector<gibbs::Moments> normals;
  thread_local std::vector<gibbs::Moments> moments;
  thread_local std::vector<double> log_densities;
  normals.resize(chunk.size);
  moments.resize(chunk.size);
  log_densities.resize(chunk.size);
  weigher.Start(model, chunk);
  for (Index i = 0; i < std::ssize(chunk.forecasts[0].scores); weigher.Pass(i++)) {
    for (Index f = 0; f < chunk.size; ++f) {
      normals[f] = chunk.forecasts[f].scores[i];
      if (likelihood == nullptr) normals[f].variance += chunk.forecasts[f].noise;
      moments[f] = likelihood == nullptr ? normals[f] : likelihood->Label(normals[f]);
      if (labels == nullptr) continue;
      log_densities[f] =
          weigher.log_weights()[f] +
          (likelihood == nullptr ? NormalLogDensity(labels[i], normals[f])
                                 : likelihood->LogProbability(labels[i], normals[f], moments[f]));
    }
    const gibbs::Moments label = gibbs::MixtureMoments(weigher.weights(), moments);
    out.mean[i] = label.mean;
    out.sd[i] = std::sqrt(label.variance);
    if (labels != nullptr) out.log_density[i] = gibbs::LogSumExp(log_densities);
    for (const double z : standard) {
      const double quantile = gibbs::MixtureQuantile(weigher.weights(), normals, z);
      *out.quantiles++ = likelihood == nullptr ? quantile : likelihood->Link(quantile);
    }
  }
}

std::vector<double> ForecastWeights(const Model& model, const Chunk& chunk) {
  Weigher weigher;
  weigher.Start(model, chunk);
  return weigher.weights();
}

}  // namespace

void Mix(const Model& model, const RowRange& range, const Chunk& chunk,
         absl::Span<const double> levels, v1::Predictions& out) {
  const int n = range.size();
  const double* labels =
      range.rows.labels().empty() ? nullptr : range.rows.labels().data() + range.begin;
  const int labelled = labels == nullptr ? 0 : n;
  const Columns columns{Extend(*out.mutable_mean(), n), Extend(*out.mutable_sd(), n),
                        Extend(*out.mutable_quantiles(), n * static_cast<int>(levels.size())),
                        Extend(*out.mutable_log_density(), labelled),
                        Extend(*out.mutable_loss(), labelled)};
  if (chunk.size == 1 && model.likelihood == nullptr) {
    MixOne(chunk.forecasts[0], labels, StandardQuantiles(levels), columns);
  } else {
    MixMany(model, chunk, labels, StandardQuantiles(levels), columns);
  }
  const v1::Range& limits = model.options.label_range();
  for (int i = 0; model.options.has_label_range() && i < n; ++i) {
    columns.mean[i] = std::clamp(columns.mean[i], limits.low(), limits.high());
  }
  using Array = Eigen::ArrayXd;
  if (model.likelihood == nullptr) {
    Array::Map(columns.loss, labelled) =
        (Array::Map(labels, labelled) - Array::Map(columns.mean, labelled)).square();
  } else {
    Array::Map(columns.loss, labelled) = -Array::Map(columns.log_density, labelled);
  }
}

void Means(const Model& model, const Chunk& chunk, std::vector<double>& out) {
  const std::vector<double> weights = ForecastWeights(model, chunk);
  for (Index i = 0; i < std::ssize(chunk.forecasts[0].scores); ++i) {
    double mean = 0;
    for (Index f = 0; f < chunk.size; ++f) {
      const gibbs::Moments& score = chunk.forecasts[f].scores[i];
      mean +=
          weights[f] * (model.likelihood == nullptr ? score : model.likelihood->Label(score)).mean;
    }
    out.push_back(mean);
  }
}

void UpperBounds(const Model& model, const Chunk& chunk, double level, std::vector<double>& out) {
  const std::vector<double> weights = ForecastWeights(model, chunk);
  const double z = gibbs::NormalQuantile(level);
  std::vector<gibbs::Moments> scores(chunk.size);
  for (Index i = 0; i < std::ssize(chunk.forecasts[0].scores); ++i) {
    for (Index f = 0; f < chunk.size; ++f) scores[f] = chunk.forecasts[f].scores[i];
    const double bound = gibbs::MixtureQuantile(weights, scores, z);
    out.push_back(model.likelihood == nullptr ? bound : model.likelihood->Link(bound));
  }
}

}  // namespace priorstream::learn::linear
