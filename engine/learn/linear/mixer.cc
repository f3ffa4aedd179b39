#include "learn/linear/mixer.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "gibbs/normal_mixture.h"
#include "gibbs/student.h"

namespace priorstream::learn::linear {
namespace {

// The forecasts' probabilities, from row to row.
class Weigher {
 public:
  void Start(const Snapshot& snapshot, const Solved& solved) {
    ensemble_ = &snapshot.ensemble;
    solved_ = &solved;
    size_ = std::ssize(solved.forecasts);
    task_weight_ = solved.earlier_weight;
    for (std::vector<double>* values : {&masses_, &bases_, &log_weights_, &weights_})
      values->resize(size_);
    for (Index f = 0; f < size_; ++f) masses_[f] = solved.forecasts[f].log_mass;
    // A candidate's weight already counts the task's earlier rows.
    const double counted = ensemble_->TaskWeight(task_weight_);
    ForEachCandidate([&](Index first, Index end, double log_partition) {
      const double log_weight = solved.forecasts[first].log_weight;
      bases_[first] = log_weight - counted * log_partition;
      for (Index f = first; f < end; ++f)
        log_weights_[f] = log_weight + (masses_[f] - log_partition);
    });
    Normalise();
  }

  // Takes in row i, if it was learned.
  void Pass(Index i) {
    if (size_ == 1 || i + 1 >= std::ssize(solved_->weights)) return;
    task_weight_ += solved_->weights[i];
    for (Index f = 0; f < size_; ++f) masses_[f] += solved_->cell(f, i).gain;
    const double counted = ensemble_->TaskWeight(task_weight_);
    ForEachCandidate([&](Index first, Index end, double log_partition) {
      for (Index f = first; f < end; ++f) {
        log_weights_[f] = bases_[first] + counted * log_partition + (masses_[f] - log_partition);
      }
    });
    Normalise();
  }

  const std::vector<double>& weights() const { return weights_; }
  // The log of the mixture of densities that are exp(exponents[f]) factors[f].
  double LogDensity(std::span<double> exponents, std::span<const double> factors) const {
    for (Index f = 0; f < size_; ++f) exponents[f] += log_weights_[f];
    const double top = *std::ranges::max_element(exponents);
    if (!std::isfinite(top)) return top;
    double sum = 0;
    for (Index f = 0; f < size_; ++f) sum += factors[f] * Exp(exponents[f] - top);
    return top + std::log(sum / total_);
  }

 private:
  static double Exp(double x) { return x == 0 ? 1 : std::exp(x); }

  template <class Visit>
  void ForEachCandidate(Visit visit) const {
    const std::vector<Forecast>& forecasts = solved_->forecasts;
    for (Index first = 0, end = 0; first < size_; first = end) {
      while (end < size_ && forecasts[end].candidate == forecasts[first].candidate) ++end;
      visit(first, end,
            end == first + 1 ? masses_[first]
                             : gibbs::LogSumExp(std::span(masses_).subspan(first, end - first)));
    }
  }

  void Normalise() {
    // A forecast whose evidence has overflowed has as little weight as there is.
    for (double& log_weight : log_weights_) {
      if (!std::isfinite(log_weight)) log_weight = -1e300;
    }
    const double top = *std::ranges::max_element(log_weights_);
    total_ = 0;
    for (Index f = 0; f < size_; ++f) total_ += weights_[f] = Exp(log_weights_[f] -= top);
    for (double& weight : weights_) weight /= total_;
  }

  const meta::Ensemble* ensemble_ = nullptr;
  const Solved* solved_ = nullptr;
  Index size_ = 0;
  double task_weight_ = 0;
  std::vector<double> masses_;
  std::vector<double> bases_;
  // Less the largest. Their exponentials sum to `total_`.
  std::vector<double> log_weights_;
  double total_ = 1;
  std::vector<double> weights_;
};

// The standard normal's quantiles. Requests tend to repeat their levels.
const std::vector<double>& StandardQuantiles(std::span<const double> levels) {
  thread_local std::vector<double> known;
  thread_local std::vector<double> quantiles;
  if (!std::ranges::equal(levels, known)) {
    known.assign(levels.begin(), levels.end());
    quantiles.clear();
    for (const double level : levels) quantiles.push_back(gibbs::NormalQuantile(level));
  }
  return quantiles;
}

// The usual case of a long stream: squared loss, normal noise, and one Gaussian left.
void MixOne(const Rows& rows, const Solved& solved, std::span<const double> levels,
            PredictionColumns out) {
  const std::vector<double>& standard = StandardQuantiles(levels);
  for (Index i = 0; i < solved.rows; ++i) {
    const gibbs::Moments& score = solved.cell(0, i).score;
    const double variance = score.variance + solved.forecasts[0].noise;
    const double sd = std::sqrt(variance);
    out.mean[i] = score.mean;
    out.sd[i] = sd;
    for (const double z : standard) *out.quantiles++ = score.mean + z * sd;
    if (out.loss == nullptr) continue;
    const double gap = rows[i].label - score.mean;
    out.log_density[i] = -0.5 * (gap * gap / variance + std::log(2 * std::numbers::pi * variance));
  }
}

// The same through a link, for one learned row.
void MixOneLinked(const gibbs::Likelihood& likelihood, const ForecastCell& cell,
                  const PredictionColumns& out) {
  const gibbs::Moments moments = cell.Label(likelihood);
  out.mean[0] = moments.mean;
  out.sd[0] = std::sqrt(moments.variance);
  out.log_density[0] = cell.gain;
}

void MixMany(const Snapshot& snapshot, const Rows& rows, const Solved& solved,
             std::span<const double> levels, PredictionColumns out) {
  const std::vector<double>& standard = StandardQuantiles(levels);
  // By forecast: the Gaussians whose quantiles are wanted, the label's moments, and its density.
  struct Scratch {
    Weigher weigher;
    std::vector<gibbs::Moments> normals;
    std::vector<gibbs::Moments> moments;
    std::vector<double> exponents;
    std::vector<double> factors;
    // With Student's noise: the heaviness, and a Gaussian with the same quantile at one level.
    std::vector<double> heaviness;
    std::vector<gibbs::Moments> stretched;
  };
  thread_local Scratch scratch;
  auto& [weigher, normals, moments, exponents, factors, heaviness, stretched] = scratch;
  const gibbs::Likelihood* likelihood = snapshot.likelihood;
  const Index size = std::ssize(solved.forecasts);
  normals.resize(size);
  moments.resize(size);
  exponents.resize(size);
  factors.resize(size);
  heaviness.resize(size);
  weigher.Start(snapshot, solved);
  for (Index i = 0; i < solved.rows; weigher.Pass(i++)) {
    const double label = rows[i].label;
    const RowNoise relative = solved.noises.empty() ? RowNoise() : solved.noises[i];
    const bool heavy = relative.heaviness > 0;
    for (Index f = 0; f < size; ++f) {
      gibbs::Moments& normal = normals[f] = solved.cell(f, i).score;
      factors[f] = 1;
      if (likelihood != nullptr) {
        moments[f] = solved.cell(f, i).Label(*likelihood);
        if (out.loss == nullptr) continue;
        exponents[f] = solved.has_densities ? solved.cell(f, i).gain
                                            : likelihood->LogProbability(label, normal, moments[f]);
        continue;
      }
      const RowNoise noise{relative.scale * solved.forecasts[f].noise, relative.heaviness};
      heaviness[f] = heavy ? noise.HeavinessWith(normal.variance) : 0;
      moments[f] = {normal.mean, normal.variance + noise.Variance()};
      normal.variance += noise.scale;
      if (out.loss == nullptr) continue;
      const double gap = label - normal.mean;
      exponents[f] = (heavy ? gibbs::StudentLogPeak(heaviness[f]) : 0) -
                     gibbs::StudentSurprise(gap * gap / normal.variance, heaviness[f]);
      factors[f] = 1 / std::sqrt(2 * std::numbers::pi * normal.variance);
    }
    const gibbs::Moments mixed = gibbs::MixtureMoments(weigher.weights(), moments);
    out.mean[i] = mixed.mean;
    out.sd[i] = std::sqrt(mixed.variance);
    if (out.loss != nullptr) out.log_density[i] = weigher.LogDensity(exponents, factors);
    for (std::size_t l = 0; l < levels.size(); ++l) {
      if (heavy) stretched = normals;
      for (Index f = 0; heavy && f < size; ++f) {
        if (weigher.weights()[f] < 1e-8) continue;
        const double stretch = gibbs::StudentStretch(levels[l], heaviness[f]);
        stretched[f].variance *= stretch * stretch;
      }
      const double quantile =
          gibbs::MixtureQuantile(weigher.weights(), heavy ? stretched : normals, standard[l]);
      *out.quantiles++ = likelihood == nullptr ? quantile : likelihood->Link(quantile);
    }
  }
}

std::vector<double> ForecastWeights(const Snapshot& snapshot, const Solved& solved) {
  Weigher weigher;
  weigher.Start(snapshot, solved);
  return weigher.weights();
}

}  // namespace

PredictionColumns Extend(v1::Predictions& predictions, int count, std::size_t levels,
                         bool labelled) {
  const auto extend = [](google::protobuf::RepeatedField<double>* field, int more) {
    field->Reserve(field->size() + more);
    return more > 0 ? field->AddNAlreadyReserved(more) : nullptr;
  };
  return {extend(predictions.mutable_mean(), count), extend(predictions.mutable_sd(), count),
          extend(predictions.mutable_log_density(), labelled ? count : 0),
          extend(predictions.mutable_loss(), labelled ? count : 0),
          extend(predictions.mutable_quantiles(), count * static_cast<int>(levels))};
}

void Mix(const Snapshot& snapshot, const Rows& rows, const Solved& solved,
         std::span<const double> levels, const PredictionColumns& out) {
  const bool squared = snapshot.likelihood == nullptr;
  if (solved.forecasts.size() == 1 && squared && solved.noises.empty()) {
    MixOne(rows, solved, levels, out);
  } else if (solved.forecasts.size() == 1 && solved.has_densities && levels.empty()) {
    MixOneLinked(*snapshot.likelihood, solved.cell(0, 0), out);
  } else {
    MixMany(snapshot, rows, solved, levels, out);
  }
  // One row in ten million is expected to be wild, with Cauchy's tails.
  for (int i = 0; squared && out.loss != nullptr && snapshot.bounded() && i < rows.size(); ++i) {
    const double z = std::abs(rows[i].label - out.mean[i]) / out.sd[i];
    if (!(z > 6)) continue;
    const double wild = std::log(1e-7 / (std::numbers::pi * out.sd[i])) - 2 * std::log(z);
    out.log_density[i] = std::max(out.log_density[i], wild);
  }
  const v1::ModelOptions& options = snapshot.options();
  for (int i = 0; options.has_label_range() && i < rows.size(); ++i) {
    out.mean[i] =
        std::clamp(out.mean[i], options.label_range().low(), options.label_range().high());
  }
  for (int i = 0; out.loss != nullptr && i < rows.size(); ++i) {
    const double gap = rows[i].label - out.mean[i];
    out.loss[i] = squared ? gap * gap : -out.log_density[i];
  }
}

void Scores(const Snapshot& snapshot, const Solved& solved, std::vector<gibbs::Moments>& out) {
  const std::vector<double> weights = ForecastWeights(snapshot, solved);
  std::vector<gibbs::Moments> scores(weights.size());
  for (Index i = 0; i < solved.rows; ++i) {
    for (Index f = 0; f < std::ssize(weights); ++f) scores[f] = solved.cell(f, i).score;
    out.push_back(gibbs::MixtureMoments(weights, scores));
  }
}

void Means(const Snapshot& snapshot, const Solved& solved, std::vector<double>& out) {
  const std::vector<double> weights = ForecastWeights(snapshot, solved);
  for (Index i = 0; i < solved.rows; ++i) {
    double mean = 0;
    for (Index f = 0; f < std::ssize(weights); ++f) {
      const gibbs::Moments& score = solved.cell(f, i).score;
      mean += weights[f] *
              (snapshot.likelihood == nullptr ? score : snapshot.likelihood->Label(score)).mean;
    }
    out.push_back(mean);
  }
}

void UpperBounds(const Snapshot& snapshot, const Solved& solved, double level,
                 std::vector<double>& out) {
  const std::vector<double> weights = ForecastWeights(snapshot, solved);
  const double z = gibbs::NormalQuantile(level);
  std::vector<gibbs::Moments> scores(weights.size());
  for (Index i = 0; i < solved.rows; ++i) {
    for (Index f = 0; f < std::ssize(weights); ++f) scores[f] = solved.cell(f, i).score;
    const double bound = gibbs::MixtureQuantile(weights, scores, z);
    out.push_back(snapshot.likelihood == nullptr ? bound : snapshot.likelihood->Link(bound));
  }
}

}  // namespace priorstream::learn::linear
