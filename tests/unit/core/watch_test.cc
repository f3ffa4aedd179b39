// The sums from which a window's loss, coverage and cold starts follow.

#include <cmath>
#include <random>

#include "absl/strings/str_cat.h"
#include "support/engines.h"
#include "support/matchers.h"

namespace priorstream::test {
namespace {

// Tasks of ten rows, with levels of variance 4 and noise of variance 1.
v1::StatsReply::Sums FeedLevels(Engine& engine, int first_task, int tasks, double shift) {
  std::mt19937 random(first_task);
  std::normal_distribution<double> normal;
  v1::StatsReply::Sums expected;
  for (int task = first_task; task < first_task + tasks; ++task) {
    v1::ObserveRequest request;
    request.set_task(std::to_string(task));
    const double level = 2 * normal(random);
    for (int i = 0; i < 10; ++i) {
      request.mutable_rows()->add_labels(level + normal(random) + (i % 2 == 0 ? shift : -shift));
    }
    const v1::Predictions predictions = engine.Observe(request).value().predictions();
    for (const double loss : predictions.loss()) expected.set_loss(expected.loss() + loss);
  }
  return expected;
}

TEST(WatchTest, TwoReadingsGiveTheRowsBetweenThem) {
  const auto engine = MustOpen();
  Must(*engine, "create_model {}");
  FeedLevels(*engine, 0, 300, 0);
  v1::StatsReply::Sums last = StatsOf(*engine).sums();
  const auto gain = [&](double (v1::StatsReply::Sums::*sum)() const) {
    return (StatsOf(*engine).sums().*sum)() - (last.*sum)();
  };
  using Sums = v1::StatsReply::Sums;
  const double loss = FeedLevels(*engine, 300, 500, 0).loss();
  EXPECT_EQ(gain(&Sums::weight), 5000);
  EXPECT_EQ(gain(&Sums::interval_weight), 5000);
  EXPECT_EQ(gain(&Sums::cold_weight), 500);
  EXPECT_NEAR(gain(&Sums::loss), loss, 1e-6);
  EXPECT_NEAR(gain(&Sums::baseline_loss) / 5000, 4 + 1, 0.6);
  EXPECT_NEAR(gain(&Sums::covered_weight) / 5000, 0.9, 0.02);

  last = StatsOf(*engine).sums();
  const double bad = FeedLevels(*engine, 800, 10, 8).loss();
  EXPECT_NEAR(gain(&Sums::loss), bad, 1e-6);
  EXPECT_LT(gain(&Sums::covered_weight) / 100, 0.7);
}

TEST(WatchTest, AWildLabelOrWeightLeavesTheSumsAbleToCount) {
  const auto engine = MustOpen();
  Must(*engine, "create_model {}");
  FeedLevels(*engine, 0, 300, 0);
  Must(*engine, "observe { task: '1' rows { labels: [1e15, 0, 7] weights: [1, 1e12, 0] } }");
  const v1::StatsReply::Sums before = StatsOf(*engine).sums();
  EXPECT_EQ(before.weight(), 3002);
  const double loss = FeedLevels(*engine, 300, 100, 0).loss();
  const v1::StatsReply::Sums after = StatsOf(*engine).sums();
  EXPECT_NEAR(after.loss() - before.loss(), loss, 1e-3);
  EXPECT_NEAR((after.baseline_loss() - before.baseline_loss()) / 1000, 5, 1.5);
}

TEST(WatchTest, AfterASpellInTheWrongUnitTheSumsStartAgain) {
  const auto engine = MustOpen();
  Must(*engine,
       "create_model { options { family { fixed { prior {"
       " components { weight: 1 mean: 0 covariance: 1e16 } noise_variance: 1e16 } } } } }");
  FeedLevels(*engine, 0, 10, 1e9);
  ASSERT_GT(StatsOf(*engine).sums().loss(), 1e19);
  FeedLevels(*engine, 10, 10, 0);
  const v1::StatsReply::Sums before = StatsOf(*engine).sums();
  EXPECT_EQ(before.weight(), 100 - 63);
  const double loss = FeedLevels(*engine, 20, 100, 0).loss();
  const v1::StatsReply::Sums after = StatsOf(*engine).sums();
  EXPECT_NEAR(after.loss() - before.loss(), loss, 1e-6);
  EXPECT_NEAR((after.baseline_loss() - before.baseline_loss()) / 1000, 5, 1.5);
}

TEST(WatchTest, EachLossHasItsBaseline) {
  // The second row's loss, after a first that had the label 1 or the item x.
  const double rate = 0.75;
  for (const auto& [loss, first, second, expected] :
       std::vector<std::tuple<std::string, std::string, std::string, double>>{
           {"squared {}", "labels: 1", "labels: 1.5", 0.25},
           {"logistic {}", "labels: 1", "labels: 0", -std::log(1 - rate)},
           {"poisson {}", "labels: 1", "labels: 2", -std::log(std::exp(-rate) * rate * rate / 2)},
           {"negative_binomial {}", "labels: 1", "labels: 2",
            -std::log(rate * rate / std::pow(1 + rate, 3))},
           {"zero_one {}", "labels: 1", "labels: 0", 1},
           {"clipped_squared {}", "labels: 1", "labels: 9", 1},
           {"experts { names: ['a', 'b'] }", "losses: [0, 0]", "losses: [0.5, 1]", 0.75},
           {"choice {}", "items: 'x'", "items: 'x'", -std::log(1.5 / 2)}}) {
    const auto engine = MustOpen();
    Must(*engine, "create_model { options { loss {" + loss + "} } }");
    Must(*engine, "observe { task: 'a' rows {" + first + "} }");
    const double before = StatsOf(*engine).sums().baseline_loss();
    Must(*engine, "observe { task: 'a' rows {" + second + "} }");
    const v1::StatsReply::Sums sums = StatsOf(*engine).sums();
    EXPECT_NEAR(sums.baseline_loss() - before, expected, 1e-9) << loss;
    EXPECT_EQ(sums.cold_weight(), 1) << loss;
  }
}

}  // namespace
}  // namespace priorstream::test
