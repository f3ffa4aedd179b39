#include "meta/ensemble.h"

#include <cmath>

#include "gibbs/random.h"
#include "meta/stored.h"

namespace priorstream::meta {
namespace {

constexpr char kFrozen[] = "frozen";
constexpr char kStart[] = "start";
constexpr char kMixture[] = "mixture";
constexpr char kGaussian[] = "gaussian";
constexpr char kDiagonal[] = "diagonal";
constexpr char kIsolation[] = "isolation";

// In nats behind the leader. A candidate that starts slowly, as the richer
// families do, is never further behind than this when it begins to win.
constexpr double kFloor = 20;
// Twice as far behind it goes dormant, and it wakes on regaining the floor.
constexpr double kDormant = 2 * kFloor;

// Beyond this many features a second component cannot pay for its covariance.
constexpr double kWidestSearch = 48;

}  // namespace

Ensemble::Ensemble(const Rules& rules, std::vector<Candidate> candidates)
    : rules_(rules), candidates_(std::move(candidates)) {
  if (rules.components) search_.emplace(*rules.components);
  Publish();
  epoch_ = 0;
}

bool Ensemble::frozen() const { return candidates_.back().name == kFrozen; }

Index Ensemble::Find(const std::string& name) const {
  return std::find_if(candidates_.begin(), candidates_.end(),
                      [&](const Candidate& c) { return c.name == name; }) -
         candidates_.begin();
}

void Ensemble::Remove(const std::string& name) {
  std::erase_if(candidates_, [&](const Candidate& c) { return c.name == name; });
}

Index Ensemble::Best(const Accumulator& now) const {
  Index leader = reference_;
  for (Index c = 0; competes_ && c < std::ssize(candidates_); ++c) {
    if (IsUsed(c) && now.standing(c).log_weight > now.standing(leader).log_weight) leader = c;
  }
  return leader;
}

void Ensemble::CountUsed() {
  chooses_ = rules_.estimator != Estimator::kAverage || frozen();
  std::size_t used = 0;
  for (Index c = 0; c < std::ssize(candidates_); ++c) {
    if (IsUsed(c)) used += candidates_[c].published->gaussians().size();
  }
  competes_ = used > 1;
}

std::vector<double> Ensemble::Shares(std::vector<double> log_weights) const {
  if (frozen()) std::fill(log_weights.begin(), log_weights.end() - 1, -HUGE_VAL);
  gibbs::Softmax(log_weights);
  return log_weights;
}

std::vector<double> Ensemble::Weights(const Accumulator& now) const {
  std::vector<double> log_weights(candidates_.size());
  for (Index c = 0; c < std::ssize(candidates_); ++c) log_weights[c] = now.standing(c).log_weight;
  return Shares(std::move(log_weights));
}

void Ensemble::StepLate(Index c, const gibbs::FactoredPrior& earlier, const Sums& sums,
                        const Caches& sample) {
  FamilyPtr& family = candidates_[c].family;
  // The scores say nothing of coefficients that have joined since, so any prior does for those.
  gibbs::Prior prior = family->Mode();
  const Index old = earlier.units().coefficients();
  const Index added = family->units().coefficients() - old;
  prior.noise = earlier.prior().noise;
  for (std::size_t k = 0; k < prior.components.size(); ++k) {
    gibbs::Component& component = prior.components[k];
    component.mean.head(old) = earlier.prior().components[k].mean;
    component.covariance.topLeftCorner(old, old) = earlier.prior().components[k].covariance;
    component.covariance.topRightCorner(old, added).setZero();
    component.covariance.bottomLeftCorner(added, old).setZero();
  }
  const gibbs::FactoredPrior widened(family->units(), std::move(prior));
  family = family->Step(family->units(), {widened, sums.Widened(widened), sample});
}

Ensemble Ensemble::WithStandings(const Accumulator& now) const {
  Ensemble copy = *this;
  for (Index c = 0; c < std::ssize(candidates_); ++c) {
    copy.candidates_[c].log_weight = now.standing(c).log_weight;
    copy.candidates_[c].log_evidence = now.standing(c).log_evidence;
  }
  return copy;
}

// The late scores count as if they had been taken under `next`. They are a small share
// of all, and it is one small step away, so the error is of the second order.
Accumulator Ensemble::CarryOver(const Accumulator& late, const Ensemble& next) const {
  Accumulator carried(next.candidates_);
  for (Index c = 0; c < std::ssize(next.candidates_); ++c) {
    const std::string& name = next.candidates_[c].name;
    // Only a search changes the candidates. What it has found keeps pace with the reference.
    const bool found = HasFound() && name == kMixture;
    const Index from = found ? reference_ : HasFound() ? Find(name) : c;
    const gibbs::FactoredPrior& prior = *next.candidates_[c].published;
    const bool alike = prior.gaussians().size() == candidates_[from].published->gaussians().size();
    carried.Carry(c, late, from, alike && !found ? &prior : nullptr);
  }
  return carried;
}

Ensemble Ensemble::Next(const Update& update, gibbs::Threads& threads) const {
  Ensemble next = WithStandings(update.accumulator);
  threads.ParallelFor(candidates_.size(), [&](std::size_t c) {
    Candidate& candidate = next.candidates_[c];
    candidate.log_weight *= update.keep;
    candidate.log_evidence *= update.keep;
    if (!candidate.family->learns() || update.fit) return;
    const Sums sums = update.accumulator.Total(static_cast<Index>(c));
    candidate.family = candidate.family->Step(
        update.units, {*candidate.published, sums, update.caches, update.keep});
  });
  next.AdoptFound(update.units);
  threads.ParallelFor(update.fit ? next.candidates_.size() : 0, [&](std::size_t c) {
    FamilyPtr& family = next.candidates_[c].family;
    if (family->learns()) family = family->Fit(update.units, update.caches, false);
  });
  if (Searches(update.units) && next.search_->IsDue(update.tasks)) {
    next.search_->Begin(next.Incumbent(), update.tasks);
  }
  if (update.sleepers == Sleepers::kAll && !HasFound()) {
    update.tasks == 1 ? next.RetireAllButOne() : next.RetireLosers(update.accumulator);
  }
  next.Hedge(update.sleepers);
  next.Publish();
  return next;
}

Ensemble Ensemble::Refitted(const gibbs::Units& units, const Accumulator& now, const Caches& all,
                            const Caches& sample) const {
  Ensemble next = WithStandings(now);
  for (Candidate& c : next.candidates_) {
    if (c.family->learns()) c.family = c.family->Fit(units, all, true);
  }
  const Index mixture = Find(kMixture);
  // Beside other families, mixtures are left to the search that runs with the stream.
  if (search_ && Find(kGaussian) == std::ssize(candidates_)) {
    next.search_->TakeResult();
    next.search_->Begin(next.Incumbent(), 0);
    gibbs::Threads alone;
    while (next.searching()) next.Slice(sample, alone);
    if (next.HasFound()) {
      next.AdoptFound(units);
      FamilyPtr& family = next.candidates_[mixture].family;
      family = family->Fit(units, all, true);
    }
  }
  if (rules_.exact) next.Rescore(all);
  next.Hedge();
  next.Publish();
  return next;
}

bool Ensemble::Searches(const gibbs::Units& units) const {
  if (units.scale.size() < rules_.fewest_columns) return false;
  return search_ && (candidates_[0].name == kMixture || Breadth(units) <= kWidestSearch);
}

const GaussianFamily& Ensemble::Incumbent() const {
  const Index mixture = Find(kMixture);
  const Index c = mixture < std::ssize(candidates_) ? mixture : Find(kGaussian);
  return static_cast<const GaussianFamily&>(*candidates_[c].family);
}

void Ensemble::Slice(const Caches& sample, gibbs::Threads& threads) {
  search_->Slice(Incumbent(), sample, threads);
}

void Ensemble::AdoptFound(const gibbs::Units& units) {
  if (!HasFound()) return;
  Estimate found = *search_->TakeResult();
  const bool single = found.components.size() == 1;
  const FamilyPtr family = Incumbent().With(units, std::move(found));
  const Index gaussian = Find(kGaussian);
  if (gaussian == std::ssize(candidates_)) {
    candidates_[Find(kMixture)].family = family;
    return;
  }
  // It has only won on a sample so far, and starts a little behind the leader.
  Candidate mixture = *std::max_element(
      candidates_.begin(), candidates_.end(),
      [](const Candidate& a, const Candidate& b) { return a.log_weight < b.log_weight; });
  mixture = {kMixture, family, nullptr, mixture.log_weight - 2, mixture.log_evidence};
  Remove(kMixture);
  if (!single) candidates_.insert(candidates_.begin() + gaussian + 1, std::move(mixture));
}

void Ensemble::Rescore(const Caches& all) {
  for (Candidate& c : candidates_) {
    c.log_weight = c.log_evidence = LogEvidence({c.family->units(), c.family->Mode()}, all);
  }
}

// A candidate that is as good as the leader would never fall far behind, and adds nothing.
void Ensemble::RetireLosers(const Accumulator& now) {
  const Index best = Best(now);
  for (Index c = 0; !rules_.exact && c < std::ssize(candidates_); ++c) {
    const double lag = now.standing(best).log_weight - now.standing(c).log_weight;
    const double lost = now.Gained(best).log_weight - now.Gained(c).log_weight;
    if (!candidates_[c].dormant && lost > 0 && lag > lost) candidates_[c].log_weight -= kDormant;
  }
}

void Ensemble::RetireAllButOne() {
  const Candidate* kept = nullptr;
  for (Candidate& c : candidates_) {
    if (!c.family->learns() || c.dormant) continue;
    if (kept == nullptr) {
      kept = &c;
    } else {
      c.log_weight = kept->log_weight - kDormant - 1;
    }
  }
}

void Ensemble::Hedge(Sleepers sleepers) {
  const auto best = std::ranges::max_element(candidates_, {}, &Candidate::log_weight);
  const double top = best->log_weight;
  for (Candidate& c : candidates_) {
    c.log_weight -= top;
    if (rules_.exact) continue;
    // These two are listed after the richer families.
    const bool simpler = (c.name == kDiagonal || c.name == kIsolation) && &c > &*best;
    const bool may_sleep =
        sleepers == Sleepers::kAll || (sleepers == Sleepers::kSimpler && simpler);
    const bool behind = c.log_weight < (c.dormant ? -kFloor : -kDormant);
    c.dormant = may_sleep && behind && c.name != kFrozen;
    c.log_weight = std::max(c.log_weight, may_sleep ? -kDormant - 1 : -kFloor);
  }
}

void Ensemble::Publish() {
  ++epoch_;
  gibbs::Random random({rules_.seed, epoch_});
  for (Candidate& c : candidates_) {
    const Family& family = *c.family;
    if (c.published && !family.learns()) continue;
    c.published = std::make_shared<gibbs::FactoredPrior>(
        family.units(), rules_.estimator == Estimator::kAverage ? family.Average()
                        : rules_.estimator == Estimator::kMode  ? family.Mode()
                                                                : family.Draw(random));
  }
  std::vector<double> weights;
  for (const Candidate& c : candidates_) weights.push_back(c.log_weight);
  weights = Shares(std::move(weights));
  reference_ = std::max_element(weights.begin(), weights.end()) - weights.begin();
  if (rules_.estimator == Estimator::kDraw) {
    double left = random.Uniform();
    for (Index c = 0; c < std::ssize(weights) && left >= 0; left -= weights[c++]) {
      if (!candidates_[c].dormant) reference_ = c;
    }
  }
  // A finite family's weights are exact only while w_t stays the same.
  const double noise = candidates_[rules_.exact ? 0 : reference_].published->user_noise();
  beta_over_alpha_ = rules_.beta.value_or(1) / rules_.alpha.value_or(0.5 / noise);
  CountUsed();
}

void Ensemble::Start(FamilyPtr given) {
  Remove(kFrozen);
  Hedge();
  if (given) {
    Remove(kStart);
    Hedge();
    candidates_.push_back({kStart, std::move(given), nullptr, kFloor});
    Hedge();
  }
  Publish();
}

void Ensemble::Freeze(FamilyPtr given) {
  Remove(kFrozen);
  candidates_.push_back({kFrozen, std::move(given)});
  Publish();
}

void Ensemble::Replace(FamilyPtr given) {
  candidates_ = {{candidates_[0].name, std::move(given)}};
  Publish();
}

void Ensemble::Add(FamilyPtr given, const Caches& all) {
  const Index count = Find(kFrozen);
  candidates_.insert(candidates_.begin() + count,
                     {"finite/" + std::to_string(count), std::move(given)});
  Rescore(all);
  Hedge();
  Publish();
}

bool Ensemble::KeepFirst() {
  if (candidates_.size() == 1 && !search_) return false;
  candidates_.erase(candidates_.begin() + 1, candidates_.end());
  search_.reset();
  Hedge();
  Publish();
  return true;
}

void Ensemble::Save(state::Ensemble& stored) const {
  for (const Candidate& candidate : candidates_) {
    state::Ensemble::Candidate& to = *stored.add_candidates();
    to.set_name(candidate.name);
    candidate.family->Save(*to.mutable_family());
    *to.mutable_published() = Stored(candidate.published->units(), candidate.published->prior());
    to.set_log_weight(candidate.log_weight);
    to.set_log_evidence(candidate.log_evidence);
    to.set_dormant(candidate.dormant);
  }
  stored.set_epoch(epoch_);
  stored.set_reference(static_cast<int>(reference_));
  stored.set_beta_over_alpha(beta_over_alpha_);
  if (search_) search_->Save(*stored.mutable_search());
}

bool Ensemble::Load(const state::Ensemble& stored) {
  std::vector<Candidate> loaded;
  for (const state::Ensemble::Candidate& from : stored.candidates()) {
    // A mixture that the search found has the options of the first candidate.
    const Index like = from.name() == kMixture ? 0 : Find(from.name());
    const bool fixed = from.family().has_fixed();
    if (!fixed && like == std::ssize(candidates_)) return false;
    const FamilyPtr model = fixed ? MakeFixedFamily({}, {}) : candidates_[like].family;
    loaded.push_back({from.name(), model->Load(from.family()),
                      std::make_shared<gibbs::FactoredPrior>(Restored(from.published().units()),
                                                             Restored(from.published())),
                      from.log_weight(), from.log_evidence(), from.dormant()});
  }
  if (stored.reference() < 0 || stored.reference() >= std::ssize(loaded)) return false;
  candidates_ = std::move(loaded);
  epoch_ = stored.epoch();
  reference_ = stored.reference();
  beta_over_alpha_ = stored.beta_over_alpha();
  if (search_ && stored.has_search()) search_->Load(stored.search());
  CountUsed();
  return true;
}

std::size_t Ensemble::MemoryBytes() const {
  std::size_t numbers = 0;
  for (const Candidate& c : candidates_) {
    numbers += 6 * c.published->gaussians().size() * c.published->stride() * c.published->stride();
  }
  return numbers * sizeof(double);
}

}  // namespace priorstream::meta
