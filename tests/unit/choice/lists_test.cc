// Recommend and Rank under choice loss, against a scan of every item's prediction.

#include <map>
#include <numeric>
#include <set>

#include "unit/choice/shop.h"

namespace priorstream::test {
namespace {

// The best `k` of `items` by their predicted score plus `sds` of its standard deviations.
Names Scan(Shop& shop, const std::string& task, const Names& items, int k, double sds = 0) {
  v1::PredictRequest request;
  request.set_task(task);
  *request.mutable_rows() = RowsOf(items);
  const v1::Predictions all = shop->Predict(request).value().predictions();
  std::vector<std::pair<double, int>> order;
  for (int i = 0; i < all.mean_size(); ++i) order.emplace_back(-all.mean(i) - sds * all.sd(i), i);
  std::partial_sort(order.begin(), order.begin() + k, order.end());
  Names best;
  for (int i = 0; i < k; ++i) best.push_back(items[order[i].second]);
  return best;
}

Names Without(Names items, const Names& gone) {
  const std::set<std::string> barred(gone.begin(), gone.end());
  std::erase_if(items, [&](const std::string& item) { return barred.contains(item); });
  return items;
}

TEST(ChoiceLists, AreTheBestOfWhatMayBeChosen) {
  Shop shop;
  shop.Fill(60);
  const Names had = {"i5", "i1", "i13"};
  shop.Choose("me", had);
  const Names all = shop.Catalogue();
  const Names best = Scan(shop, "me", Without(all, had), 12);
  EXPECT_EQ(shop.Top("task: 'me' k: 12"), best);
  EXPECT_EQ(shop.Top("task: 'me' include_had: true k: 999"),
            Scan(shop, "me", all, std::ssize(all)));
  EXPECT_EQ(shop.Top("task: 'new'"), Scan(shop, "", all, 10));
  EXPECT_EQ(shop.Top("context { items: ['i5', 'i1', 'i13'] } k: 12"), best);
  EXPECT_EQ(shop.Top("task: 'me' policy: POLICY_UPPER_BOUND level: 0.99"),
            Scan(shop, "me", Without(all, had), 10, 2.326347874));

  const v1::RecommendReply few = shop.Recommend("task: 'me' allow { items: ['i1', 'i2', 'x'] }");
  EXPECT_THAT(few.items(), testing::ElementsAre("i2"));
  EXPECT_THAT(few.unknown_items(), testing::ElementsAre("x"));
  shop.Update("items { item: '" + best[0] + "' retired: true }");
  EXPECT_EQ(shop.Top("task: 'me' exclude: '" + best[1] + "'"), Names(best.begin() + 2, best.end()));
  shop.Update("items { item: '" + best[0] + "' retired: false }");
  EXPECT_EQ(shop.Top("task: 'me' k: 12"), best);
}

TEST(ChoiceLists, HaveRanksScoresAndPartsThatSumToThem) {
  Shop shop;
  shop.Fill(60);
  for (const std::string policy : {"POLICY_MEAN", "POLICY_UPPER_BOUND", "POLICY_THOMPSON"}) {
    const std::string asked = "task: 'u2' seed: 5 k: 7 want_propensities: true policy: " + policy;
    const v1::RecommendReply list = shop.Recommend(asked + " include_had: true");
    auto request = Parse<v1::RankRequest>(asked);
    *request.mutable_candidates() = RowsOf(shop.Catalogue());
    const v1::RankReply ranked = shop->Rank(request).value();
    for (int i = 0; i < 7; ++i) {
      EXPECT_EQ(list.items(i), request.candidates().items(ranked.indices(i)));
      EXPECT_EQ(list.scores(i), ranked.scores(i));
      EXPECT_EQ(list.propensities(i), ranked.propensities(i));
    }
  }
  const v1::RecommendReply list = shop.Recommend("task: 'u2' want_parts: true");
  for (int i = 0; i < 10; ++i) {
    const v1::Parts& parts = list.parts(i);
    EXPECT_NEAR(std::accumulate(parts.feature_parts().begin(), parts.feature_parts().end(),
                                parts.prior() + parts.history() + parts.item() + parts.tastes()),
                list.scores(i), 1e-12);
    EXPECT_EQ(parts.item(), shop.Item(list.items(i)).effect());
    EXPECT_EQ(parts.item(), shop.Score("new", list.items(i)));
  }
}

TEST(ChoiceLists, PropensitiesAreHowOftenADrawListsTheItem) {
  constexpr int kSeeds = 1500;
  Shop shop;
  shop.Fill(8);
  auto request = Parse<v1::RecommendRequest>("task: 'u1' k: 3 policy: POLICY_THOMPSON");
  std::map<std::string, double> shares;
  for (int seed = 0; seed < kSeeds; ++seed) {
    request.set_seed(seed);
    const v1::RecommendReply list = shop->Recommend(request).value();
    for (const std::string& item : list.items()) shares[item] += 1.0 / kSeeds;
  }
  EXPECT_GT(shares.size(), 10);
  request.set_want_propensities(true);
  for (int seed = 0; seed < 5; ++seed) {
    request.set_seed(seed);
    const v1::RecommendReply list = shop->Recommend(request).value();
    // Three standard errors of the two estimates together.
    for (int i = 0; i < 3; ++i) EXPECT_NEAR(list.propensities(i), shares[list.items(i)], 0.06);
  }
}

TEST(ChoiceLists, LeaveOutWhatATaskHadBeforeItsTrail) {
  for (const char* options : {"trail_rows: 0", "trail_rows: 8"}) {
    Shop shop(options);
    Names had;
    for (int item = 0; item < 300; ++item) had.push_back(Name("i", item));
    shop.Choose("long", had);
    shop.Choose("other", {"i0", "the last"});
    EXPECT_THAT(shop.Top("task: 'long'"), testing::ElementsAre("the last"));
  }
}

TEST(ChoiceLists, ALargeCataloguesShortlistHasTheScansBest) {
  constexpr std::size_t kGenres = 20;
  Shop shop;
  std::mt19937 random(1);
  std::vector<Names> had;
  for (std::size_t t = 0; t < 1000; ++t) {
    shop.Choose(Name("u", t), had.emplace_back(OfGenre(random, t % kGenres, 12, kGenres, 350)));
  }
  const Names all = shop.Catalogue();
  ASSERT_GT(all.size(), 4500);
  std::size_t missed = 0;
  for (std::size_t t = 0; t < 10; ++t) {
    const Names best = Scan(shop, Name("u", t), Without(all, had[t]), 10);
    missed += Without(best, shop.Top("task: '" + Name("u", t) + "'")).size();
  }
  EXPECT_LE(missed, 5);

  // With most of the leaders out, and then with all of them.
  const Names order = Scan(shop, "", all, std::ssize(all));
  for (const int barred : {0, 500, 4000}) {
    v1::RecommendRequest request;
    request.mutable_exclude()->Assign(order.begin(), order.begin() + barred);
    EXPECT_THAT(shop->Recommend(request).value().items(),
                testing::ElementsAreArray(order.begin() + barred, order.begin() + barred + 10));
  }

  // An item that no row has named is found by its features, behind many newer ones.
  std::string updates;
  for (const std::string& item : Names{"twin", had[0].back()}) {
    updates += "items { item: '" + item + "' features { numbers { key: 'odd' value: 1 } } }";
  }
  for (int item = 0; item < 100; ++item) updates += "items { item: '" + Name("n", item) + "' }";
  shop.Update(updates);
  EXPECT_THAT(shop.Similar("k: 1 item: 'twin'"), testing::ElementsAre(had[0].back()));
  EXPECT_THAT(shop.Similar("item: '" + had[0].back() + "'"), testing::Contains("twin"));
}

}  // namespace
}  // namespace priorstream::test
