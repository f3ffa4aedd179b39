#include "learn/factors/factors.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "gibbs/algebra.h"
#include "gibbs/factor_kernels.h"
#include "learn/factors/state.pb.h"

namespace priorstream::learn::factors {
namespace {

// With this many, an item's sums take 2 KB.
constexpr int kMostAutomatic = 22;

}  // namespace

Factors::Factors(const v1::Factors& options)
    : grows_(options.automatic()),
      most_(grows_ ? kMostAutomatic : static_cast<int>(options.count())) {
  SetWidth(grows_ ? kNarrowest : (kFirstTaste + most_ + 7) / 8 * 8, 0);
}

void Factors::SetWidth(int width, float variance) {
  width_ = width;
  variances_.resize(width, variance);
  spread_.assign(std::size_t{2} * width, 0);
  gram_.assign(static_cast<std::size_t>(width) * width, 0);
  Derive();
}

void Factors::Derive() {
  variances_[kTaskCoordinate] = 0;
  std::fill(variances_.begin() + coordinates(), variances_.end(), 0);
  stiffness_.clear();
  for (const float variance : variances_) stiffness_.push_back(variance > 0 ? 1 / variance : 0);
  prior_.Widen(width_, 1);
  prior_.mean()[kItemCoordinate] = 1;
  prior_.matrix()[0] = 0;
}

// A clue that is far from the unit comes from before a change of scale. The bounds also keep
// every sum within a float's digits.
Factors::Target Factors::TargetOf(const Clue& clue) const {
  if (unit_ == 0) return {0, 0};
  const double value = clue.residual / unit_;
  double sd = clue.sd / unit_;
  if (!(sd > 2e-3 && sd < 1e6 && std::abs(value) < 1e6)) return {0, 0};
  sd = std::max(sd, 0.02);
  return {static_cast<float>(value), static_cast<float>(1 / (sd * sd))};
}

void Factors::Read(const SharedTable::Entry* item, int width, float* to) const {
  std::fill_n(to, width, 0);
  std::copy_n(variances_.data(), width, to + width);
  if (item != nullptr && !item->state.empty()) {
    const ConstEmbedding known(item->state);
    const int both = std::min(width, known.width());
    std::copy_n(known.mean(), both, to);
    if (known.has_sums()) std::copy_n(known.variance(), both, to + width);
  }
  to[kTaskCoordinate] = kLevelScale;
}

// The two corrections add no variance: the linear model has counted theirs.
Term Factors::Forecast(const Tastes& tastes, const SharedTable::Entry* item, double left) const {
  if (trust_ == 0) return {};
  const gibbs::FactorKernels& kernels = gibbs::ActiveFactorKernels();
  const Moments& posterior = PosteriorOf(tastes);
  const int width = posterior.width();
  std::array<float, std::size_t{3} * gibbs::kWidestFactors> room;  // NOLINT(*-member-init)
  float* const embedding = room.data();
  float* const gain = embedding + std::ptrdiff_t{2} * width;
  Read(item, width, embedding);
  const double shared = embedding[kItemCoordinate];
  const double own = kernels.dot(width, embedding, posterior.mean()) - shared;
  const double level = kLevelScale * posterior.mean()[kTaskCoordinate];
  embedding[kTaskCoordinate] = 0;
  kernels.apply(width, posterior.matrix(), embedding, gain);
  double variance = std::max(kernels.dot(width, embedding, gain), 0.0F);
  for (int a = kFirstTaste; a < width; ++a) {
    const float mean = posterior.mean()[a];
    variance += embedding[width + a] * mean * mean;
  }
  return {static_cast<float>(scale() * (shared + left * own)),
          static_cast<float>(scale() * std::sqrt(variance)), static_cast<float>(scale() * shared),
          static_cast<float>(scale() * left * (own - level))};
}

// A Kalman step, in which the embedding's own uncertainty is noise.
Factors::Proof Factors::Learn(const SharedTable::Entry* item, const Clue& clue,
                              Tastes& tastes) const {
  const auto [target, weight] = TargetOf(clue);
  if (weight == 0) return {};
  const gibbs::FactorKernels& kernels = gibbs::ActiveFactorKernels();
  Moments& posterior = tastes.posterior;
  if (posterior.width() == 0) posterior = prior_;
  posterior.Widen(width_, 1);
  std::array<float, std::size_t{3} * gibbs::kWidestFactors> room;  // NOLINT(*-member-init)
  float* const embedding = room.data();
  float* const gain = embedding + std::ptrdiff_t{2} * width_;
  Read(item, width_, embedding);
  kernels.apply(width_, posterior.matrix(), embedding, gain);
  float* const mean = posterior.mean();
  const float forecast = kernels.dot(width_, embedding, mean);
  float variance = 1 / weight + std::max(kernels.dot(width_, embedding, gain), 0.0F);
  for (int a = 0; a < width_; ++a) {
    const float own =
        std::max(posterior.matrix()[static_cast<std::ptrdiff_t>(a) * (width_ + 1)], 0.0F);
    variance += embedding[width_ + a] * (mean[a] * mean[a] + own);
  }
  const float step = (target - forecast) / variance;
  if (!std::isfinite(step)) return {};
  for (int a = 0; a < width_; ++a) mean[a] += step * gain[a];
  kernels.add_outer(width_, gain, -1 / variance, posterior.matrix());
  // A row far from its forecast counts as one that is three standard deviations off.
  const double share = std::min(9 / (step * step * variance + 1e-30), 1.0) / variance;
  return {share * forecast * target, share * forecast * forecast};
}

void Factors::Note(const Proof& proof) {
  constexpr double kKept = 1 - 1e-4;
  if (proof.energy == 0) return;
  agreement_ = kKept * agreement_ + proof.agreement;
  energy_ = kKept * energy_ + proof.energy;
}

bool Factors::IsOutgrown(double noise) const {
  constexpr double kFurthest = 64;
  const double ratio = noise / (unit_ * unit_);
  return unit_ > 0 && trust_ == 0 && (ratio > kFurthest || ratio < 1 / kFurthest);
}

void Factors::Restart() {
  ++generation_;
  unit_ = agreement_ = energy_ = 0;
  alive_ = 0;
  visited_rows_ = 0;
  variances_.clear();
  SetWidth(width_, 0);
}

void Factors::Step(const Stream& stream) {
  const bool first = unit_ == 0;
  if (first) unit_ = std::sqrt(stream.noise);
  // By chance alone the agreement is about normal, with the energy for its variance. Trust sets in
  // between three standard deviations and four.
  const double certainty = agreement_ > 0 ? std::min(agreement_ / std::sqrt(energy_) - 3, 1.0) : 0;
  trust_ = certainty > 0 ? certainty * std::min(agreement_ / energy_, 1.0) : 0;
  if (!first && static_cast<double>(visited_rows_) < 0.3 * stream.rows) return;

  // Zero is a fixed point, so no variance may fall below twice the least that so many rows could
  // tell from noise. Where rows are sparse, all factors together get a third of the noise at most.
  const double detectable = std::sqrt(stream.tasks * stream.items) / stream.rows;
  const double share = std::min(2 * detectable, 1.0 / (3 * std::max(coordinates(), 16)));
  StepPrior(std::clamp(share * stream.noise / (unit_ * unit_), 1e-9, 1e9));
}

// MacKay's fixed point for each variance, by at most a factor of 2.
void Factors::StepPrior(double floor) {
  for (int a = 0; a < coordinates(); ++a) {
    const double now = variances_[a];
    const double best = spread_[width_ + a] > 0 ? spread_[a] / spread_[width_ + a] : now;
    const double moved = std::isfinite(best) ? std::clamp(best, now / 2, 2 * now) : now;
    variances_[a] = static_cast<float>(std::clamp(moved, floor, 1e10));
  }
  const int tastes = coordinates() - kFirstTaste;
  if (visited_rows_ > 0) {
    // Tastes have variance 1, so this is the share of it that the average row's task knows.
    constexpr double kKnown = 0.05;
    const gibbs::Matrix known = gibbs::Matrix::Map(gram_.data(), width_, width_)
                                    .block(kFirstTaste, kFirstTaste, tastes, tastes) /
                                static_cast<double>(visited_rows_);
    alive_ = static_cast<int>((gibbs::Eigendecompose(known).values.array() > kKnown).count());
  }
  const bool full = grows_ && trust_ > 0 && 2 * alive_ >= tastes && tastes < most_;
  SetWidth(width_ + (full ? kNarrowest : 0), static_cast<float>(floor));
  visited_rows_ = 0;
}

void Factors::Describe(v1::Candidate& candidate) const {
  auto& parameters = *candidate.mutable_parameters();
  parameters["factors"] = coordinates() - kFirstTaste;
  parameters["factors_found"] = found();
  parameters["factors_trust"] = trust_;
}

void Factors::Save(state::Factors& stored) const {
  stored.set_width(width_);
  stored.set_unit(unit_);
  stored.mutable_variances()->Assign(variances_.begin(), variances_.end());
  stored.set_trust(trust_);
  stored.set_agreement(agreement_);
  stored.set_energy(energy_);
  stored.set_alive(alive_);
  stored.mutable_spread()->Assign(spread_.begin(), spread_.end());
  stored.mutable_gram()->Assign(gram_.begin(), gram_.end());
  stored.set_visited_rows(visited_rows_);
  stored.set_visits(visits_);
  stored.set_generation(generation_);
}

bool Factors::Load(const state::Factors& stored) {
  const auto width = static_cast<int>(stored.width());
  if (width < width_ || width > gibbs::kWidestFactors || width % kNarrowest != 0 ||
      stored.variances_size() != width || stored.spread_size() != 2 * width ||
      stored.gram_size() != width * width) {
    return false;
  }
  width_ = width;
  unit_ = stored.unit();
  variances_.assign(stored.variances().begin(), stored.variances().end());
  trust_ = stored.trust();
  agreement_ = stored.agreement();
  energy_ = stored.energy();
  alive_ = static_cast<int>(stored.alive());
  spread_.assign(stored.spread().begin(), stored.spread().end());
  gram_.assign(stored.gram().begin(), stored.gram().end());
  visited_rows_ = stored.visited_rows();
  visits_ = stored.visits();
  generation_ = stored.generation();
  Derive();
  return true;
}

}  // namespace priorstream::learn::factors
