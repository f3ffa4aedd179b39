#include "learn/linear/item_index.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "gibbs/factor_kernels.h"

namespace priorstream::learn::linear {

void ItemIndex::Refresh(const Learned& learned, const factors::ItemPriors& priors) {
  constexpr double kStepsInAnOctave = 64;
  const std::lock_guard lock(refreshing_);
  const SharedTable& table = *learned.items;
  const double steps =
      kStepsInAnOctave * std::log2(learned.snapshot.items->Effect(nullptr).variance);
  const double variance = std::exp2(std::round(steps) / kStepsInAnOctave);
  const int width = learned.factors == nullptr ? 0 : learned.factors->width();
  const Features& features = learned.snapshot.features;
  // The items for which each of the two holds, but for those that were touched.
  std::size_t known = heads_.size();
  std::size_t resolved = heads_.size();
  // Other readers may be searching, so where nothing has changed nothing is written.
  if (variance != effect_variance_ || width != width_) {
    effect_variance_ = variance;
    width_ = width;
    known = 0;
  }
  for (; columns_ < features.columns(); ++columns_) {
    if (priors.Has(features.Name(columns_))) resolved = 0;
  }
  if (shared_columns_ != features.shared().size()) {
    shared_columns_ = features.shared().size();
    resolved = 0;
  }

  std::vector<std::size_t> blocks;
  table.TakeTouched([&](const SharedTable::Entry& item) {
    if (item.number < resolved) SetFeatures(features, item);
    if (item.number >= known) return;
    Set(learned, item);
    blocks.push_back(item.number / kBlock);
  });
  for (const std::size_t block : blocks) Bound(block);
  if (std::min(known, resolved) == table.size()) return;
  heads_.resize(table.size());
  bounds_.resize((table.size() + kBlock - 1) / kBlock);
  embeddings_.resize(table.size() * width_);
  for (std::size_t item = resolved; item < table.size(); ++item)
    SetFeatures(features, table.At(item));
  for (std::size_t item = known; item < table.size(); ++item) Set(learned, table.At(item));
  for (std::size_t block = known / kBlock; block < bounds_.size(); ++block) Bound(block);
  bytes_ = heads_.capacity() * sizeof(Head) + bounds_.capacity() * sizeof(Bounds) +
           embeddings_.capacity() * sizeof(float) + features_.capacity() * sizeof(features_[0]) +
           feature_numbers_ * sizeof(double);
}

void ItemIndex::Set(const Learned& learned, const SharedTable::Entry& item) {
  const factors::ConstEmbedding embedding(item.state);
  const double left = 1 / (1 + item.committed.precision * effect_variance_);
  const double prior = effect_variance_ > 0 ? embedding.effect_prior() : 0;
  Head& head = heads_[item.number] = {
      static_cast<float>(left * (effect_variance_ * item.committed.pull + prior)),
      static_cast<float>(left * effect_variance_)};
  if (width_ > 0) {
    float* const to = &embeddings_[static_cast<std::size_t>(item.number) * width_];
    std::fill_n(to, width_, 0);
    if (!item.state.empty()) std::copy_n(embedding.mean(), embedding.width(), to);
    head.correction = std::exchange(to[factors::kItemCoordinate], 0);
    to[factors::kTaskCoordinate] = 0;
    head.norm = std::sqrt(gibbs::ActiveFactorKernels().dot(width_, to, to));
    if (embedding.has_sums()) {
      const int end = std::min(embedding.width(), learned.factors->coordinates());
      head.mean_variance = std::accumulate(embedding.variance() + factors::kFirstTaste,
                                           embedding.variance() + end, 0.0F) /
                           static_cast<float>(end - factors::kFirstTaste);
    }
  }
}

void ItemIndex::SetFeatures(const Features& features, const SharedTable::Entry& item) {
  std::vector<double> pairs;
  if (!item.features.empty()) {
    const v1::NamedFeatures given = learn::FeaturesOf(item);
    features.ResolveShared(given, pairs);
    for (const auto& [name, value] : ListFeatures(given, /*zeros=*/true)) {
      if (!features.Knows(name) || name == kItemSlope) continue;
      pairs.insert(pairs.end(), {static_cast<double>(features.ColumnOf(name)), value});
    }
  }
  if (pairs.empty() && item.number >= features_.size()) return;
  features_.resize(heads_.size());
  feature_numbers_ += pairs.size() - features_[item.number].size();
  features_[item.number] = std::move(pairs);
}

void ItemIndex::Bound(std::size_t block) {
  auto& [least, most] = bounds_[block];
  least = most = heads_[block * kBlock];
  for (std::size_t i = block * kBlock; i < std::min(heads_.size(), (block + 1) * kBlock); ++i) {
    for (float Head::*number :
         {&Head::effect, &Head::variance, &Head::correction, &Head::norm, &Head::mean_variance}) {
      least.*number = std::min(least.*number, heads_[i].*number);
      most.*number = std::max(most.*number, heads_[i].*number);
    }
  }
}

void ItemIndex::Search(const Query& query, const Eligible& eligible, Best& best) const {
  const gibbs::FactorKernels& kernels = gibbs::ActiveFactorKernels();
  double shared = 0;
  double length = 0;
  for (int a = 0; a < width_; ++a) {
    const double taste = query.tastes[a];
    if (a == factors::kItemCoordinate) shared = taste;
    if (a >= factors::kFirstTaste) length += taste * taste;
  }
  // With room for the rounding of floats.
  length = 1.00001 * std::sqrt(length);
  const bool plain = query.tilt == 0 && query.reach == 0;
  const auto of_variance = [&](const Head& head, double of_tastes) {
    const double variance = head.variance + of_tastes +
                            query.exposure * std::min<double>(head.mean_variance, query.novelty);
    return query.tilt * variance + query.reach * std::sqrt(variance + query.common_variance);
  };
  // The most that the embedding and the variance could add.
  const auto most_of = [&](const Head& least, const Head& most) {
    return length * most.norm +
           (plain ? 0
                  : std::max(of_variance(least, 0),
                             of_variance(most, query.widest * most.norm * most.norm)));
  };
  std::array<float, gibbs::kWidestFactors> bent{};
  const auto offer = [&](std::uint32_t item) {
    const Head& head = heads_[item];
    double score = query.slope * head.effect + shared * head.correction;
    const std::span<const double> pairs = FeaturesOf(item);
    for (std::size_t at = 0; at < pairs.size(); at += 2) {
      if (pairs[at] < 0) continue;
      const auto j = static_cast<std::size_t>(pairs[at]);
      score += query.coefficients[j] * (pairs[at + 1] - query.occasion[j]);
    }
    if (query.more) score += query.more(item);
    if (score + most_of(head, head) < best.bar()) return;
    const float* const embedding = embeddings_.data() + static_cast<std::size_t>(item) * width_;
    if (length > 0) score += kernels.dot(width_, query.tastes.data(), embedding);
    if (query.widest > 0) kernels.apply(width_, query.covariance.data(), embedding, bent.data());
    if (!plain) {
      score += of_variance(
          head, query.widest > 0
                    ? query.widest * std::max(kernels.dot(width_, embedding, bent.data()), 0.0F)
                    : 0);
    }
    if (score >= best.bar() && eligible.Has(item)) best.Offer(score, item);
  };
  if (eligible.allowed()) return void(std::ranges::for_each(*eligible.allowed(), offer));

  for (std::size_t block = 0; block < bounds_.size(); ++block) {
    const auto& [least, most] = bounds_[block];
    const double bound = std::max(query.slope * least.effect, query.slope * most.effect) +
                         shared * most.correction + most_of(least, most);
    if (bound < best.bar() && !HasFeatures() && !query.more) continue;
    for (std::size_t i = block * kBlock; i < std::min(heads_.size(), (block + 1) * kBlock); ++i) {
      offer(static_cast<std::uint32_t>(i));
    }
  }
}

}  // namespace priorstream::learn::linear
