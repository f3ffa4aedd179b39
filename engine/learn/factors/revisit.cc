// How a task is solved again from its rows, and tells their items.

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "gibbs/factor_kernels.h"
#include "gibbs/random.h"
#include "learn/factors/factors.h"
#include "learn/prefetch.h"

namespace priorstream::learn::factors {
namespace {

using Spread = std::array<float, std::size_t{2} * gibbs::kWidestFactors>;

}  // namespace

void Factors::Widen(std::vector<float>& state, bool sums) const {
  const Embedding old(state);
  sums = sums || old.has_sums();
  if (state.size() == Embedding::SizeOf(width_, sums) && old.width() == width_) return;
  std::vector<float> wider(Embedding::SizeOf(width_, sums));
  wider[0] = static_cast<float>(width_);
  const Embedding now(wider);
  std::ranges::copy(variances_, now.variance());
  if (!state.empty()) {
    std::copy_n(old.mean(), old.width(), now.mean());
    std::copy_n(old.prior(), old.width(), now.prior());
  }
  if (old.has_sums()) {
    std::copy_n(old.variance(), old.width(), now.variance());
    std::copy_n(old.pull(), old.width(), now.pull());
    CopyCorner(old.precision(), old.width(), now.precision(), width_);
  }
  now.mean()[kTaskCoordinate] = kLevelScale;
  state.swap(wider);
}

void Factors::Resolve(std::vector<float>& state) const {
  constexpr int kSteps = 4;
  Widen(state, /*sums=*/false);
  const Embedding item(state);
  if (!item.has_sums()) {
    std::copy(item.prior() + kFirstTaste, item.prior() + width_, item.mean() + kFirstTaste);
    return;
  }
  Spread unused{};
  for (int step = 0; step < kSteps; ++step) {
    gibbs::ActiveFactorKernels().tell(width_, {prior_.matrix(), prior_.mean(), 0, 0,
                                               stiffness_.data(), item.mean(), 0, unused.data()});
  }
}

void Factors::Blank(std::vector<float>& state) const {
  const int width = Embedding(state).width();
  state.resize(Embedding::SizeOf(width, /*sums=*/false));
  state.shrink_to_fit();
  std::fill_n(Embedding(state).pull(), width, 0);
  std::copy_n(variances_.data(), width, Embedding(state).variance());
  Embedding(state).mean()[kItemCoordinate] = 0;
  Resolve(state);
}

void Factors::Solve(std::span<const Lesson> lessons, SharedTable& items, Moments& posterior) const {
  const gibbs::FactorKernels& kernels = gibbs::ActiveFactorKernels();
  thread_local std::vector<const float*> embeddings;
  thread_local std::vector<float> weights;
  thread_local std::vector<float> targets;
  embeddings.clear();
  weights.clear();
  targets.clear();
  for (const Lesson& lesson : lessons) Prefetch(&items.At(lesson.item).state);
  for (const Lesson& lesson : lessons)
    Prefetch(items.At(lesson.item).state, 1 + std::size_t{2} * width_);
  for (const Lesson& lesson : lessons) {
    const auto [target, weight] = TargetOf(lesson.clue);
    if (weight == 0) continue;
    SharedTable::Entry& item = items.At(lesson.item);
    items.Edit(item, [&](SharedTable::Entry& entry) { Widen(entry.state, /*sums=*/true); });
    embeddings.push_back(Embedding(item.state).mean());
    weights.push_back(weight * lesson.freshness);
    targets.push_back(target);
  }

  posterior = prior_;
  float* const matrix = posterior.matrix();
  std::array<float, gibbs::kWidestFactors> pull{};
  kernels.gather(width_, {embeddings.data(), weights.data(), targets.data(),
                          static_cast<int>(weights.size()), matrix, pull.data()});
  // The first coordinate is known to be 1.
  for (std::ptrdiff_t a = 0; a < width_; ++a) {
    pull[a] -= matrix[a];
    matrix[a] = matrix[a * width_] = 0;
    matrix[a * (width_ + 1)] += 1;
  }
  kernels.invert(width_, matrix);
  matrix[0] = 0;
  kernels.apply(width_, matrix, pull.data(), posterior.mean());
  posterior.mean()[kItemCoordinate] = 1;
  constexpr float kFurthest = 1e4;
  if (!(kernels.dot(width_, posterior.mean(), posterior.mean()) < kFurthest)) posterior = prior_;
}

void Factors::Revisit(std::span<const Lesson> lessons, SharedTable& items, Tastes& tastes,
                      Told& told) {
  if (unit_ == 0) return;
  const gibbs::FactorKernels& kernels = gibbs::ActiveFactorKernels();
  Unsay({}, items, told);
  Solve(lessons, items, tastes.posterior);

  // A little of what the task does not know is drawn at random, so that unused factors have
  // something to grow from.
  constexpr double kShake = 0.35;
  thread_local Moments fresh;
  fresh = tastes.posterior;
  ++visits_;
  for (int a = kFirstTaste; a < coordinates(); ++a) {
    const double unknown =
        std::max(fresh.matrix()[static_cast<std::ptrdiff_t>(a) * (width_ + 1)], 0.0F);
    const double draw = gibbs::KeyedUniform({visits_, static_cast<std::uint64_t>(a)}) - 0.5;
    fresh.mean()[a] += static_cast<float>(kShake * unknown * draw);
  }
  kernels.add_outer(width_, fresh.mean(), 1, fresh.matrix());
  Moments& change = told.moments;
  std::ranges::transform(fresh.values(), change.values(), change.values().begin(), std::minus());
  Say({lessons, tastes.posterior.mean(), fresh, change, told.rows}, items);
  told.moments = fresh;
  told.rows = lessons.size();
}

void Factors::Say(const Speech& speech, SharedTable& items) {
  if (items.outbox() != nullptr) Announce(speech, *items.outbox());
  const gibbs::FactorKernels& kernels = gibbs::ActiveFactorKernels();
  const auto& [lessons, mean, fresh, change, told_rows] = speech;
  const auto rows = static_cast<double>(lessons.size());
  for (int a = kFirstTaste; a < coordinates(); ++a) {
    double* const row = &gram_[static_cast<std::size_t>(a) * width_];
    for (int b = kFirstTaste; b < coordinates(); ++b) row[b] += rows * mean[a] * mean[b];
  }
  visited_rows_ += lessons.size();

  Spread spread{};
  for (std::size_t j = 0; j < lessons.size(); ++j) {
    if (j + 1 < lessons.size()) Prefetch(items.At(lessons[j + 1].item).state, SIZE_MAX);
    const auto [target, weight] = TargetOf(lessons[j].clue);
    if (weight == 0) continue;
    SharedTable::Entry& item = items.At(lessons[j].item);
    const Moments& sent = j < told_rows ? change : fresh;
    // Each item is to count once in a round.
    const float share = 1 / static_cast<float>(std::max<std::uint64_t>(item.rows, 1));
    kernels.tell(width_, {sent.matrix(), sent.mean(), weight, weight * target, stiffness_.data(),
                          Embedding(item.state).mean(), share, spread.data()});
  }
  for (std::size_t a = 0; a < spread_.size(); ++a) spread_[a] += spread[a];
}

// Takes back the messages of the lessons, and of the rows that have left the trail.
void Factors::Unsay(std::span<const Lesson> lessons, SharedTable& items, Told& told) const {
  if (told.generation != generation_) told = {{}, 0, {}, generation_};
  told.moments.Widen(width_, 0);
  lessons = lessons.first(std::min<std::size_t>(lessons.size(), told.rows));
  told.left.insert(told.left.end(), lessons.begin(), lessons.end());
  if (items.outbox() != nullptr && !told.left.empty()) Announce(told, *items.outbox());
  Spread unused{};
  for (const Lesson& lesson : std::exchange(told.left, {})) {
    const Target target = TargetOf(lesson.clue);
    if (target.weight == 0) continue;
    items.Edit(items.At(lesson.item), [&](SharedTable::Entry& item) {
      Widen(item.state, /*sums=*/true);
      gibbs::ActiveFactorKernels().tell(
          width_, {told.moments.matrix(), told.moments.mean(), -target.weight,
                   -target.weight * target.value, stiffness_.data(), Embedding(item.state).mean(),
                   0, unused.data()});
      Resolve(item.state);
    });
  }
}

void Factors::Withdraw(std::span<const Lesson> lessons, SharedTable& items, Told& told) const {
  Unsay(lessons, items, told);
  told = {};
}

}  // namespace priorstream::learn::factors
