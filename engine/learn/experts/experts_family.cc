#include "learn/experts/experts_family.h"

#include <algorithm>

#include "boost/random/discrete_distribution.hpp"
#include "gibbs/experts.h"
#include "gibbs/random.h"
#include "learn/sampled/state.pb.h"
#include "meta/stored.h"
#include "meta/subsets.h"

namespace priorstream::learn {
namespace {

constexpr std::size_t kSampledExpertTasks = 4096;
constexpr std::size_t kSampledLosses = std::size_t{1} << 20;

// About a million losses are visited for each version, where that allows enough
// sweeps. The more tasks there are, the less the chain has left to explore.
int SweepsFor(Eigen::Index losses) {
  return static_cast<int>(std::clamp<Eigen::Index>((1 << 20) / (losses + 1), 8, 256));
}

}  // namespace

ExpertsFamily::ExpertsFamily(const v1::ModelOptions& options,
                             const std::vector<Eigen::ArrayXd>& given)
    : experts_(options.loss().experts().names_size()),
      alpha_(options.alpha()),
      beta_(options.has_beta() ? std::optional(options.beta()) : std::nullopt),
      estimator_(options.estimator()),
      seed_(options.seed()) {
  for (const Eigen::ArrayXd& prior : given) given_.push_back({prior});
  if (given.empty() && experts_ <= meta::kEnumeratedExperts) evidence_.setZero(1 << experts_);
}

double ExpertsFamily::TaskWeight(const TaskRecord& record) const {
  return beta_ ? *beta_ / (alpha_ * std::max(record[ExpertsRecord::kWeight], 1e-30)) : 1;
}

void ExpertsFamily::Add(const TaskRecord& record, double sign) {
  if (record.empty()) return;
  const double weight = sign * TaskWeight(record);
  const Eigen::ArrayXd energy = alpha_ * ExpertsRecord::Losses(record);
  mass_ += weight;
  if (evidence_.size() > 0) meta::AddSubsetEvidence(energy, weight, evidence_);
  for (Given& given : given_) {
    given.log_evidence += weight * gibbs::SolveExperts(given.prior, energy).log_partition;
  }
}

void ExpertsFamily::Replace(std::string_view id, const TaskRecord& before,
                            const TaskRecord& after) {
  Add(before, -1);
  Add(after, 1);
  if (!given_.empty() || evidence_.size() > 0) return;
  if (after.empty()) return Expire(id);
  sample_.Offer(gibbs::StableHash(id), after,
                std::min(kSampledExpertTasks, kSampledLosses / experts_));
}

void ExpertsFamily::Expire(std::string_view id) { sample_.Remove(gibbs::StableHash(id)); }

absl::Status ExpertsFamily::Rescore(TaskScan tasks) {
  for (Given& given : given_) given.log_evidence = 0;
  evidence_.setZero();
  sample_ = {};
  mass_ = 0;
  return tasks([&](std::string_view id, const TaskRecord& record) { Replace(id, {}, record); });
}

Eigen::ArrayXd ExpertsFamily::Weights() const {
  Eigen::ArrayXd weights(given_.size());
  std::ranges::transform(given_, weights.begin(), &Given::log_evidence);
  gibbs::NormaliseLogs(weights);
  return weights;
}

ExpertsFamily::Published ExpertsFamily::Publish(std::uint64_t version) const {
  gibbs::Random random({seed_, version});
  meta::SubsetSummary summary;
  if (!given_.empty()) {
    const Eigen::ArrayXd weights = Weights();
    const boost::random::discrete_distribution<std::size_t> pick(weights.begin(), weights.end());
    summary.draw = given_[pick(random.engine())].prior;
    summary.mode = std::ranges::max_element(given_, {}, &Given::log_evidence)->prior;
    summary.average.setZero(experts_);
    for (Eigen::Index m = 0; m < weights.size(); ++m)
      summary.average += weights[m] * given_[m].prior;
  } else if (evidence_.size() > 0) {
    summary = meta::EnumerateSubsets(evidence_, random);
  } else {
    Eigen::ArrayXXd energies(sample_.tasks().size(), experts_);
    Eigen::ArrayXd weights(energies.rows());
    Eigen::Index t = 0;
    for (const auto& [hash, record] : sample_.tasks()) {
      energies.row(t) = alpha_ * ExpertsRecord::Losses(record);
      weights[t++] = TaskWeight(record);
    }
    if (t > 0) weights *= std::max(mass_ / weights.sum(), 1.0);
    summary = meta::SampleSubsets(energies, weights, SweepsFor(energies.size()), random);
  }
  return {estimator_ == v1::ModelOptions::ESTIMATOR_MODE   ? summary.mode
          : estimator_ == v1::ModelOptions::ESTIMATOR_DRAW ? summary.draw
                                                           : summary.average,
          summary.mode, summary.inclusion};
}

void ExpertsFamily::Save(state::ExpertsLearner& stored) const {
  for (const Given& given : given_) {
    state::ExpertsLearner::Given& to = *stored.add_given();
    *to.mutable_prior() = meta::Stored(given.prior.matrix());
    to.set_log_evidence(given.log_evidence);
  }
  *stored.mutable_evidence() = meta::Stored(evidence_.matrix());
  sample_.Save(*stored.mutable_sample());
  stored.set_mass(mass_);
}

void ExpertsFamily::Load(const state::ExpertsLearner& stored) {
  given_.clear();
  for (const state::ExpertsLearner::Given& from : stored.given()) {
    given_.push_back({meta::Restored(from.prior()), from.log_evidence()});
  }
  evidence_ = meta::Restored(stored.evidence());
  sample_.Load(stored.sample());
  mass_ = stored.mass();
}

std::size_t ExpertsFamily::bytes() const {
  return sample_.MemoryBytes() +
         sizeof(double) * (evidence_.size() + experts_ * (given_.size() + 3));
}

}  // namespace priorstream::learn
