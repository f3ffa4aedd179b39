#include "learn/linear/recommend.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "api/status_macros.h"
#include "gibbs/normal_mixture.h"
#include "learn/checks.h"
#include "learn/linear/mixer.h"
#include "learn/linear/parts.h"
#include "learn/linear/rank.h"
#include "learn/linear/shared_reading.h"
#include "learn/linear/whole_trail.h"
#include "priorstream/limits.h"

namespace priorstream::learn::linear {
namespace {

// Items of the catalogue as rows, for a task whose attributes have the occasion.
class CandidateRows {
 public:
  CandidateRows(const Learned& learned, const ItemIndex& index, std::span<const double> occasion,
                const v1::RecommendRequest& request, std::span<const std::uint32_t> items) {
    for (const std::uint32_t item : items) {
      names_.push_back(&learned.items->At(item).name);
      const std::span<const double> pairs = index.FeaturesOf(item);
      named_.push_back(pairs.empty() ? &v1::NamedFeatures::default_instance()
                                     : &features_.emplace_back());
      if (!pairs.empty() && pairs[0] < 0) ListShared(learned, item, features_.back());
      for (std::size_t at = 0; at < pairs.size(); at += 2) {
        if (pairs[at] < 0) continue;
        const auto j = static_cast<Index>(pairs[at]);
        (*features_.back().mutable_numbers())[learned.snapshot.features.Name(j)] =
            pairs[at + 1] - occasion[j];
      }
    }
    if (request.has_time()) times_.assign(items.size(), request.time());
  }

  RowColumns columns() const {
    RowColumns columns;
    columns.items = names_;
    columns.times = times_;
    if (!features_.empty()) columns.named = named_;
    return columns;
  }

 private:
  // As lists, which are never features as well.
  static void ListShared(const Learned& learned, std::uint32_t item, v1::NamedFeatures& out) {
    v1::NamedFeatures given = FeaturesOf(learned.items->At(item));
    out.mutable_lists()->swap(*given.mutable_lists());
    for (const auto& [name, value] : given.categories())
      (*out.mutable_lists())[name].add_values(value);
  }

  std::vector<const std::string*> names_;
  std::deque<v1::NamedFeatures> features_;
  std::vector<const v1::NamedFeatures*> named_;
  std::vector<std::int64_t> times_;
};

// By column: the features of a candidate that has none of its own. A number that nothing gives is
// at its mean, since a price of 0 would win every list. One that seems to be 0 or 1 is 0.
std::vector<double> OccasionOf(const Snapshot& snapshot, const v1::RecommendRequest& request,
                               const Task& task) {
  std::vector<double> occasion = UsualRow(snapshot);
  occasion[gibbs::kConstant] = 0;
  for (Index j = gibbs::kFirstFeature; j < std::ssize(occasion); ++j) {
    double& mean = occasion[j];
    if (mean <= 0 || mean >= 1) continue;
    if (0.7 * mean * (1 - mean) * std::pow(snapshot.units.scale[j], 2) < 1 &&
        snapshot.units.scale[j] > 0)
      mean = 0;
  }
  for (std::size_t at = 0; at < task.attributes.size(); at += 2) {
    if (task.attributes[at] >= 0) occasion[static_cast<std::size_t>(task.attributes[at])] = 0;
  }
  const auto set = [&](const v1::NamedFeatures& given, double times) {
    for (const auto& [name, value] : ListFeatures(given, /*zeros=*/true)) {
      if (snapshot.features.Knows(name)) occasion[snapshot.features.ColumnOf(name)] = times * value;
    }
  };
  set(request.attributes(), 0);
  set(request.features(), 1);
  return occasion;
}

void AddUncertainty(const factors::Factors& factors, const factors::Tastes& tastes, double noise,
                    ItemIndex::Query& query) {
  const factors::Moments& posterior = factors.PosteriorOf(tastes);
  const int width = factors.width();
  query.covariance.resize(static_cast<std::size_t>(width) * width);
  factors::CopyCorner(posterior.matrix(), posterior.width(), query.covariance.data(), width);
  query.widest = factors.scale() * factors.scale() / noise;
  for (int a = factors::kFirstTaste; a < factors.coordinates(); ++a) {
    query.novelty +=
        factors.variances()[a] / static_cast<double>(factors.coordinates() - factors::kFirstTaste);
    query.exposure += query.tastes[a] / noise * query.tastes[a];
  }
}

ItemIndex::Query QueryOf(const Learned& learned, const Task& task,
                         const v1::RecommendRequest& request) {
  const Snapshot& snapshot = learned.snapshot;
  const double time = request.has_time() ? static_cast<double>(request.time()) : NAN;
  const Task aged = TaskSolver::Local().Advanced(snapshot, time, task);
  ItemIndex::Query query;
  query.coefficients = Coefficients(learned, aged);
  if (const Index j = snapshot.features.slope_column(); j > 0) query.slope += query.coefficients[j];
  if (learned.factors != nullptr) {
    const factors::Moments& tastes = learned.factors->PosteriorOf(aged.tastes);
    query.tastes.resize(learned.factors->width());
    for (int a = 0; a < tastes.width(); ++a) {
      query.tastes[a] = static_cast<float>(learned.factors->scale() * tastes.mean()[a]);
    }
  }
  const bool bound = request.policy() == v1::RankRequest::POLICY_UPPER_BOUND;
  if (!bound && snapshot.likelihood == nullptr) return query;

  // The score of an item that is known to be ordinary.
  const SharedTable::Message certain{HUGE_VAL, 0};
  const Row row{nullptr, NAN, time, 1, 0, &certain, 0, 0};
  Solved solved;
  TaskSolver::Local().Query(snapshot, {{&row, 1}}, task, solved);
  solved.Weigh(learned.accumulator);
  std::vector<gibbs::Moments> ordinary;
  Scores(snapshot, solved, ordinary);
  const double noise = snapshot.reference().user_noise();
  query.common_variance = ordinary[0].variance / noise;
  if (learned.factors != nullptr) AddUncertainty(*learned.factors, aged.tastes, noise, query);
  if (bound) {
    query.reach =
        std::sqrt(noise) * gibbs::NormalQuantile(request.has_level() ? request.level() : 0.95);
  } else {
    // Through a link that bends, uncertainty moves the mean.
    const bool logistic = snapshot.options().loss().has_logistic();
    query.tilt = 0.5 - (logistic ? snapshot.likelihood->Link(ordinary[0].mean) : 0);
  }
  return query;
}

// The occasion's take the place of the task's own in their columns.
void ReplaceSharedValues(const Features& features, const v1::NamedFeatures& occasion, Task& task) {
  std::vector<double> pairs;
  features.ResolveShared(occasion, pairs);
  const auto given = std::ssize(pairs);
  for (auto own = task.attributes.begin(); own != task.attributes.end(); own += 2) {
    // No hash is negative, as a shared column is.
    if (*own >= 0 || std::count(pairs.begin(), pairs.begin() + given, *own) == 0) {
      pairs.insert(pairs.end(), own, own + 2);
    }
  }
  task.attributes = std::move(pairs);
}

// What shared columns add to an item's score, beside an item that brings no values of its own.
void AddSharedColumns(const Learned& learned, const Task& task, const ItemIndex& index,
                      ItemIndex::Query& query) {
  const wide::Effects& effects = *learned.effects;
  std::vector<wide::Effect> found;
  const gibbs::Moments common = FindEffects(effects, {}, task, std::nullopt, found);
  if (!index.HasFeatures() && (found.empty() || !effects.HasItemPairs())) return;
  const double usual = query.common_variance + common.variance;
  query.more = [&, common, usual, found](std::uint32_t item) mutable {
    using enum wide::Effects::Among;
    const std::span<const double> own = index.FeaturesOf(item);
    const bool brings = !own.empty() && own[0] < 0;
    gibbs::Moments term = FindEffects(effects, own, task, learned.items->At(item).hash, found,
                                      brings ? kAll : kItemPairs);
    if (brings) term = {term.mean - common.mean, term.variance - common.variance};
    return term.mean + query.tilt * term.variance +
           query.reach * std::sqrt(std::max(usual + term.variance, 0.0));
  };
}

// A draw has no bound, so Thompson sampling takes every item.
std::vector<std::uint32_t> Shortlist(const Learned& learned, const Task& task,
                                     std::span<const double> occasion,
                                     const v1::RecommendRequest& request, const ItemIndex& index,
                                     const Eligible& eligible) {
  if (request.policy() == v1::RankRequest::POLICY_THOMPSON) return eligible.All();
  // The index has the mean of squared loss but for rounding, and the rest roughly.
  const bool close =
      request.policy() == v1::RankRequest::POLICY_MEAN && learned.snapshot.likelihood == nullptr;
  const std::size_t k = Best::Wanted(request.k());
  Best best(close ? k + k / 8 + 8 : 2 * k + 236);
  ItemIndex::Query query = QueryOf(learned, task, request);
  query.occasion.assign(occasion.begin(), occasion.end());
  if (learned.effects != nullptr) AddSharedColumns(learned, task, index, query);
  index.Search(query, eligible, best);
  std::vector<std::uint32_t> items;
  for (const Best::Scored& found : std::move(best).Take()) items.push_back(found.item);
  std::ranges::sort(items);
  return items;
}

// The share of an embedding that is its mean, and the rest that is still unknown.
struct Extent {
  double known = 0;
  double unknown = 0;
};
Extent ExtentOf(const factors::Factors& factors, const factors::ConstEmbedding& embedding) {
  Extent extent;
  for (int a = factors::kFirstTaste; a < embedding.width(); ++a) {
    extent.known += embedding.mean()[a] * embedding.mean()[a];
    extent.unknown += embedding.has_sums() ? embedding.variance()[a] : factors.variances()[a];
  }
  return extent;
}

}  // namespace

absl::Status RecommendItems(const Learned& learned, const factors::ItemPriors& priors, Task task,
                            const v1::RecommendRequest& request, const Pages& pages,
                            ItemIndex& index, v1::RecommendReply& reply) {
  const Snapshot& snapshot = learned.snapshot;
  if (learned.items->unnamed() > 0) {
    return absl::FailedPreconditionError(
        absl::StrCat("release 0.1.0 stored no names, and ", learned.items->unnamed(),
                     " of the model's items still lack theirs; name the catalogue once with "
                     "UpdateItems (items --load)"));
  }
  std::vector<std::uint32_t> had;
  if (!request.include_had() && snapshot.keeps_trail()) {
    ASSIGN_OR_RETURN(had, ItemsHad(snapshot.trail_layout(), request.task(), task.trail, pages));
  } else if (!request.include_had() && reply.history() > 0) {
    return absl::FailedPreconditionError(
        "the model was made with trail_rows = 0, or by release 0.1.0, and so does not know which "
        "items a task has had; set include_had, and list them in exclude");
  }
  const Eligible eligible(*learned.items, request, std::move(had), reply);
  index.Refresh(learned, priors);
  const std::vector<double> occasion = OccasionOf(snapshot, request, task);
  for (Index j = gibbs::kFirstFeature; j < std::ssize(occasion); ++j) {
    if (occasion[j] != 0)
      task.attributes.insert(task.attributes.end(), {static_cast<double>(j), occasion[j]});
  }
  ReplaceSharedValues(snapshot.features, request.features(), task);
  const std::vector<std::uint32_t> items =
      Shortlist(learned, task, occasion, request, index, eligible);

  const Policy policy = Policy::Of(request, snapshot.options().seed(), task.rows);
  const CandidateRows rows(learned, index, occasion, request, items);
  const auto score_other = [&](std::uint32_t item) {
    const CandidateRows row(learned, index, occasion, request, {&item, 1});
    const auto scorer = ScoreCandidates(learned, task, policy, row.columns());
    return scorer->Reported(scorer->Score(0));
  };
  ASSIGN_OR_RETURN(
      const std::vector<std::uint32_t> chosen,
      FillRecommendations(policy, *ScoreCandidates(learned, task, policy, rows.columns()),
                          {items, eligible, score_other}, reply));
  if (!request.want_parts()) return absl::OkStatus();
  RETURN_IF_ERROR(CheckExplainable(learned, chosen.size()));
  ExplainRows(learned, task, CandidateRows(learned, index, occasion, request, chosen).columns(),
              SpanOf(reply.scores()), *reply.mutable_parts());
  return absl::OkStatus();
}

absl::Status DescribeItems(const Learned& learned, const v1::ListItemsRequest& request,
                           v1::ListItemsReply& reply) {
  const Snapshot& snapshot = learned.snapshot;
  const Index slope = snapshot.features.slope_column();
  const double gain = 1 + (slope > 0 ? Coefficients(learned, Task())[slope] : 0);
  const auto describe = [&](const SharedTable::Entry& item, v1::ListItemsReply::Item& out) {
    const SharedTable::Message seen = snapshot.items->WithPrior(item.committed, item);
    const gibbs::Moments effect = snapshot.items->Effect(&seen);
    out.set_effect(gain * effect.mean);
    out.set_effect_sd(std::sqrt(effect.variance * snapshot.reference().user_noise()));
    if (learned.factors == nullptr) return;
    out.set_effect(out.effect() + learned.factors->Forecast({}, &item, 1).shared);
    const factors::ConstEmbedding embedding(item.state);
    for (int a = factors::kFirstTaste;
         request.want_embeddings() && a < learned.factors->coordinates(); ++a) {
      out.add_embedding(a < embedding.width() ? learned.factors->scale() * embedding.mean()[a] : 0);
    }
  };
  return ListCatalogue(*learned.items, request, describe, reply);
}

// By the cosine of embeddings, less for those that are little known. Until tastes have been found,
// by that of features.
absl::Status FindLikeItems(const Learned& learned, const factors::ItemPriors& priors,
                           const v1::SimilarItemsRequest& request, v1::SimilarItemsReply& reply) {
  const SharedTable& table = *learned.items;
  const bool by_tastes = learned.factors != nullptr && learned.factors->found() > 0;
  const auto by_embedding = [&](const SharedTable::Entry& item, OfferSimilar offer) {
    const factors::ConstEmbedding one(item.state);
    const Extent own = ExtentOf(*learned.factors, one);
    for (std::uint32_t number = 0; number < table.size() && own.known > 0; ++number) {
      const factors::ConstEmbedding other(table.At(number).state);
      double product = 0;
      for (int a = factors::kFirstTaste; a < std::min(one.width(), other.width()); ++a) {
        product += one.mean()[a] * other.mean()[a];
      }
      if (product <= 0) continue;
      const Extent its = ExtentOf(*learned.factors, other);
      offer(product / std::sqrt(own.known * (its.known + its.unknown)), number);
    }
  };
  const auto by_features = [&](const SharedTable::Entry& item, OfferSimilar offer) {
    const FeatureList own = ListFeatures(FeaturesOf(item));
    for (std::uint32_t number = 0; number < table.size() && !own.empty(); ++number) {
      const double likeness = priors.Likeness(own, ListFeatures(FeaturesOf(table.At(number))));
      if (likeness > 0) offer(likeness, number);
    }
  };
  if (by_tastes) return FindSimilar(table, request, by_embedding, reply);
  RETURN_IF_ERROR(FindSimilar(table, request, by_features, reply));
  if (!priors.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      learned.factors == nullptr ? "the model has no factors" : "the rows have shown no tastes yet",
      ", and items have no features, so nothing tells which are alike; give features with "
      "UpdateItems"));
}

}  // namespace priorstream::learn::linear
