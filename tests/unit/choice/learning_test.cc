// What a model of choices learns, and what it refuses.

#include <set>
#include <utility>

#include "support/files.h"
#include "unit/choice/shop.h"

namespace priorstream::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Not;

double SumOfOdds(const v1::Predictions& predictions) {
  double sum = 0;
  for (const double score : predictions.mean()) sum += std::exp(score);
  return sum;
}

std::ptrdiff_t InGenre(const Names& items, std::size_t genre) {
  return std::ranges::count_if(items, [&](const std::string& item) {
    return item[0] == 'i' && NumberIn(item) % 4 == genre;
  });
}

TEST(Choices, ASmallCatalogueHasTheExactSoftmax) {
  Shop shop;
  std::mt19937 random(1);
  for (int t = 0; t < 40; ++t) shop.Choose(Name("u", t), OfGenre(random, t % 2, 3, 2, 6));
  const v1::Predictions all = shop.Predict("u3", shop.Catalogue()).predictions();
  for (int i = 0; i < all.mean_size(); ++i) {
    EXPECT_NEAR(all.log_density(i), all.mean(i) - std::log(SumOfOdds(all)), 1e-12);
    EXPECT_EQ(all.loss(i), -all.log_density(i));
  }
}

TEST(Choices, TheSampledSumOfALargerOneIsUnbiased) {
  constexpr int kTrials = 600;
  Shop shop;
  shop.Fill(60);
  std::mt19937 random(2);
  double ratio = 0;
  const Names catalogue = shop.Catalogue();
  for (int trial = 0; trial < kTrials; ++trial) {
    // Each row brings another sample.
    const std::string task = Name("u", trial % 60);
    shop.Choose(task, {catalogue[random() % catalogue.size()]});
    v1::PredictRequest request;
    request.set_task(task);
    *request.mutable_rows() = RowsOf(catalogue);
    const v1::Predictions all = shop->Predict(request).value().predictions();
    ratio += std::exp(all.mean(0) - all.log_density(0)) / SumOfOdds(all) / kTrials;
  }
  // One ratio has a standard deviation of about a half.
  EXPECT_NEAR(ratio, 1, 0.06);
}

TEST(Choices, ARowIsPredictedAsBeforeItWasLearned) {
  Shop shop;
  shop.Fill(40);
  for (const char* item : {"i9", "i9", "unheard of", "i2"}) {
    const std::string expected = Bytes(shop.Predict("u1", {item}).predictions());
    EXPECT_EQ(Bytes(shop.Choose("u1", {item}, 0).predictions()), expected);
    EXPECT_EQ(Bytes(shop.Choose("u1", {item}).predictions()), expected);
    const double score = shop.Score("u1", item);
    EXPECT_EQ(shop.Choose("u1", {item, "i0"}).predictions().mean(0), score);
  }
  shop.Choose("nobody", {"nothing"}, 0);
  EXPECT_THAT(shop.Catalogue(), Not(Contains("nothing")));
  EXPECT_EQ(StatsOf(*shop).tasks(), 40);
  EXPECT_EQ(StatsOf(*shop).rows(), 40 * 8 + 12);
}

TEST(Choices, EachTaskGetsItsOwnGenre) {
  Shop shop;
  shop.Fill(200);
  for (std::size_t t = 0; t < 8; ++t) {
    EXPECT_EQ(InGenre(shop.Top("task: '" + Name("u", t) + "'"), t % 4), 10);
  }
  EXPECT_EQ(InGenre(shop.Top("context { items: ['i6', 'unknown', 'i10'] }"), 2), 10);
  EXPECT_EQ(InGenre(shop.Similar("item: 'i7'"), 3), 10);
  // The first item of each genre is the most popular by far.
  EXPECT_THAT(shop.Top("task: 'new' k: 4"), testing::UnorderedElementsAre("i0", "i1", "i2", "i3"));
}

TEST(Choices, WhatComesNextIsToldFromWhatCameBefore) {
  Shop shop;
  for (int t = 0; t < 200; ++t) {
    Names walk;
    for (int step = 0; step < 5; ++step) walk.push_back(Name("i", (7 * t + step) % 50));
    shop.Choose(Name("u", t), walk);
  }
  for (int from = 0; from < 50; ++from) {
    EXPECT_THAT(shop.Top("k: 1 context { items: '" + Name("i", from) + "' }"),
                ElementsAre(Name("i", (from + 1) % 50)));
  }
}

TEST(Choices, TheLatestHitPassesOldOnesThatHaveMoreRows) {
  Shop shop;
  std::mt19937 random(1);
  for (int row = 0; row < 8300; ++row) {
    shop.Choose(Name("u", row), {random() % 2 ? Name("h", row / 1000) : Name("i", random() % 30)});
  }
  EXPECT_LT(shop.Item("h8").rows(), shop.Item("h0").rows() / 2);
  EXPECT_THAT(shop.Top("k: 1"), ElementsAre("h8"));
}

TEST(Choices, ItLearnsHowOftenEachTaskReturnsToItsItems) {
  Shop shop;
  std::mt19937 random(1);
  std::vector<Names> had(60);
  for (int row = 0; row < 3000; ++row) {
    Names& own = had[row % 60];
    const bool returns = !own.empty() && random() % 10 < (row % 2 == 0 ? 8U : 1U);
    std::string item = returns ? own[random() % own.size()] : "";
    while (!returns && (item.empty() || std::ranges::count(own, item) > 0)) {
      item = Name("i", random() % 200);
    }
    own.push_back(item);
    shop.Choose(Name("u", row % 60), {item});
  }
  std::vector<double> rates(2);
  for (int t = 0; t < 60; ++t) {
    const std::set<std::string> own(had[t].begin(), had[t].end());
    rates[t % 2] += SumOfOdds(shop.Predict(Name("u", t), {own.begin(), own.end()}).predictions()) /
                    SumOfOdds(shop.Predict(Name("u", t), shop.Catalogue()).predictions()) / 30;
  }
  EXPECT_NEAR(rates[0], 0.8, 0.06);
  EXPECT_NEAR(rates[1], 0.1, 0.06);
  EXPECT_THAT(had[0], Contains(shop.Top("task: 'u0' include_had: true k: 1")[0]));
}

TEST(Choices, AWeightCountsBesideTheUsualOne) {
  for (const double usual : {1.0, 300.0, 0.01}) {
    Shop shop;
    shop.Fill(100, usual);
    shop.Choose("a", {"thrice"}, 3 * usual);
    shop.Choose("b", {"wild"}, 1e30);
    EXPECT_NEAR(shop.Count("thrice"), 3, 0.01);
    EXPECT_NEAR(shop.Count("wild"), 8, 1e-9);
    EXPECT_THAT(shop.Top("k: 4"), Not(Contains("wild")));
    EXPECT_EQ(StatsOf(*shop).first_wild_rows(0).task(), "b");
  }
}

TEST(Choices, ABotTakesOverNobodysList) {
  Shop shop;
  shop.Fill(400);
  Names spam;
  for (int row = 0; row < 6000; ++row) {
    spam.push_back(row % 3 == 0 ? "pushed" : row % 3 == 1 ? "i0" : Name("junk", row));
  }
  shop.Choose("bot", spam, 1e6);
  EXPECT_LT(shop.Count("pushed"), 14);
  EXPECT_EQ(shop.Count(spam.back()), 0);
  EXPECT_THAT(shop.Top("k: 4"), testing::UnorderedElementsAre("i0", "i1", "i2", "i3"));
  for (std::size_t t = 0; t < 8; ++t) {
    EXPECT_GE(InGenre(shop.Top("task: '" + Name("u", t) + "'"), t % 4), 9);
  }
  EXPECT_GE(InGenre(shop.Top("context { items: 'i0' }"), 0), 9);
}

TEST(Choices, ANewItemGoesToThoseWhoLikeItsFeatures) {
  Shop shop;
  const auto update = [&](const std::string& item, std::size_t genre) {
    shop.Update(absl::StrCat("items { item: '", item, "' features { categories { key: 'genre' ",
                             "value: '", genre, "' } } }"));
  };
  for (std::size_t item = 0; item < 120; ++item) update(Name("i", item), item % 4);
  shop.Fill(100);
  for (std::size_t genre = 0; genre < 4; ++genre) update(Name("n", genre), genre);
  for (std::size_t t = 0; t < 4; ++t) {
    const Names top =
        shop.Top("allow { items: ['n0', 'n1', 'n2', 'n3'] } task: '" + Name("u", t) + "'");
    EXPECT_EQ(top[0], Name("n", t));
    EXPECT_EQ(InGenre(shop.Similar("item: '" + Name("n", t) + "'"), t), 10);
  }
  update("n0", 1);
  EXPECT_EQ(shop.Score("u1", "n0"), shop.Score("u1", "n1"));
}

TEST(Choices, AHalfLifeFadesATasksTaste) {
  Shop shop("task_half_life { microseconds: 1000 }");
  EXPECT_TRUE(Fails(Send(*shop, "observe { task: 'a' rows { items: 'x' } }"),
                    Code::kInvalidArgument, "rows.times is empty"));
  for (const char* task : {"a", "b", "c"}) {
    Must(*shop, absl::StrCat("observe { task: '", task, "' rows { items: ['", task,
                             "', 'x', 'y'] times: [0, 0, 0] } }"));
  }
  const auto taste = [&](int time) {
    const auto reply = shop.Recommend(absl::StrCat(
        "context { items: 'x' times: 0 } allow { items: 'y' } want_parts: true time: ", time));
    return std::pair(reply.parts(0).tastes(), PartOf(reply.parts(0), "after"));
  };
  const auto [late, after] = taste(1000000);
  EXPECT_EQ(after, 0);
  EXPECT_GT(taste(0).second, taste(1000).second);
  EXPECT_NEAR(taste(1000).first - late, (taste(0).first - late) / 2, 1e-5);
}

TEST(Choices, NeitherBatchesNorRestartsNorEvictionChangeABit) {
  const Scratch scratch;
  EngineOptions stored = At(scratch / "data", /*memory_budget=*/1);
  stored.sync = false;
  stored.threads = 3;
  const std::string options = "trail_rows: 40";
  Shop plain(options);
  std::mt19937 random(1);
  for (int round = 0; round < 3; ++round) {
    Shop restarted(options, stored);
    std::vector<v1::Request> requests;
    std::vector<double> losses;
    for (int t = 0; t < 12; ++t) {
      const Names items = OfGenre(random, t % 4, t < 3 ? 70 : 5, 4, 2000);
      const v1::ObserveReply reply = plain.Choose(Name("u", t), items);
      losses.insert(losses.end(), reply.predictions().loss().begin(),
                    reply.predictions().loss().end());
      for (const std::string& item : items) {
        v1::ObserveRequest& request = *requests.emplace_back().mutable_observe();
        request.set_task(Name("u", t));
        request.mutable_rows()->add_items(item);
      }
    }
    const std::vector<v1::Reply> replies = CallAll(*restarted, requests);
    for (std::size_t i = 0; i < replies.size(); ++i) {
      ASSERT_EQ(replies[i].observe().predictions().loss(0), losses[i]) << round << " " << i;
    }
    for (const std::string& text :
         Names{"update_items { items { item: 'i0' features { numbers { key: 'a' value: 1 } } } }",
               "forget_task { task: '" + Name("u", round) + "' }", "get_prior {}",
               "recommend { task: 'u7' policy: POLICY_THOMPSON }", "similar_items { item: 'i0' }",
               "list_items { want_embeddings: true }"}) {
      EXPECT_EQ(Bytes(Must(*plain, text)), Bytes(Must(*restarted, text))) << text;
    }
  }
}

TEST(Choices, WhatItCannotHonourIsRefusedByName) {
  Shop shop;
  for (const auto& [option, name] : std::vector<std::pair<std::string, std::string>>{
           {"features: 'x'", "features"},
           {"family { mixture {} }", "the mixture family"},
           {"alpha: 2", "alpha"},
           {"variational: true", "variational"},
           {"inference: INFERENCE_MONTE_CARLO", "inference"},
           {"factors { count: 4 }", "factors"},
           {"prior_half_life { rows: 9 }", "prior_half_life"},
           {"noise: NOISE_AUTO", "noise"},
           {"items { no_effects: true }", "items.no_effects"}}) {
    EXPECT_TRUE(Fails(
        Send(*shop, "create_model { model: 'b' options { loss { choice {} } " + option + " } }"),
        Code::kInvalidArgument, name + " is not available with choice loss"));
  }
  for (const auto& [request, part] : std::vector<std::pair<std::string, std::string>>{
           {"observe { task: 'a' rows { items: 'x' labels: 1 } }", "rows.labels must be empty"},
           {"observe { task: 'a' rows { count: 1 } }", "rows.items is empty"},
           {"observe { task: 'a' rows { items: 'x' offsets: 1 } }", "rows.offsets is not"},
           {"observe { task: 'a' rows { items: 'x' weights: -1 } }", "rows.weights[0]"},
           {"predict { attributes { numbers { key: 'a' value: 1 } } }", "attributes is not"},
           {"recommend { features { numbers { key: 'a' value: 1 } } }", "features is not"}}) {
    EXPECT_TRUE(Fails(Send(*shop, request), Code::kInvalidArgument, part));
  }
  EXPECT_TRUE(Fails(Send(*shop, "refit {}"), Code::kFailedPrecondition, "Refit is not"));
  EXPECT_TRUE(Fails(Send(*shop, "set_prior {}"), Code::kFailedPrecondition, "SetPrior is not"));
  EXPECT_THAT(shop.Top(""), testing::IsEmpty());
}

}  // namespace
}  // namespace priorstream::test
