// UpdateModel.

#include <map>
#include <random>

#include "absl/strings/str_cat.h"
#include "support/engines.h"
#include "support/faulty_disk.h"
#include "support/matchers.h"

namespace priorstream::test {
namespace {

constexpr std::int64_t kToday = 1'700'000'000'000'000;
constexpr const char* kCreateExact =
    "create_model { options { family { fixed { prior {"
    " components { weight: 1 mean: 0 covariance: 1 } noise_variance: 1 } } } } }";

v1::Reply Rate(Service& engine, const std::string& task, double label,
               std::optional<std::int64_t> time = {}) {
  return Must(engine, absl::StrCat("observe { task: '", task, "' rows { labels: ", label,
                                   time ? absl::StrCat(" times: ", *time) : "", " } }"));
}

v1::Reply Change(Service& engine, const std::string& options) {
  return Send(engine, "update_model { options {" + options + "} }");
}

double WeightOf(Service& engine, const std::string& task) {
  return Must(engine, "get_task { task: '" + task + "' }").get_task().cache().weight();
}

double RefittedMean(Service& engine) {
  Must(engine, "refit {}");
  return engine.GetPrior().value().prior().components(0).mean(0);
}

TEST(UpdateTest, ATasksHalfLifeAndTheLabelRangeHoldFromTheNextRow) {
  const auto engine = MustOpen();
  Must(*engine, kCreateExact);
  for (int i = 0; i < 4; ++i) Rate(*engine, "a", 10);
  ASSERT_EQ(Change(*engine, "task_half_life { rows: 1 } label_range { low: 1 high: 5 }").code(), 0);
  EXPECT_EQ(WeightOf(*engine, "a"), 4);
  EXPECT_EQ(Rate(*engine, "a", 10).observe().predictions().mean(0), 5);
  EXPECT_DOUBLE_EQ(WeightOf(*engine, "a"), 4.0 / 2 + 1);

  const v1::Reply off = Must(*engine, "update_model { clear: ['task_half_life', 'label_range'] }");
  EXPECT_FALSE(off.update_model().options().has_task_half_life());
  EXPECT_NEAR(Rate(*engine, "a", 10).observe().predictions().mean(0), 30.0 / (3 + 1), 1e-12);
  EXPECT_DOUBLE_EQ(WeightOf(*engine, "a"), 4);
}

TEST(UpdateTest, RowsWithoutATimeAgeFromTheChange) {
  const auto engine = MustOpen();
  Must(*engine, kCreateExact);
  const std::string timed = "task_half_life { microseconds: 100 } expire_after_microseconds: 300";
  Rate(*engine, "old", 1);
  Rate(*engine, "idle", 1);
  EXPECT_TRUE(Fails(Change(*engine, timed), Code::kFailedPrecondition, "Send rows with times"));
  Rate(*engine, "new", 1, kToday);
  const v1::Reply reply = Change(*engine, timed);
  EXPECT_GT(reply.update_model().options().max_time_jump_microseconds(), 0) << reply.message();
  Rate(*engine, "old", 1, kToday + 200);
  EXPECT_DOUBLE_EQ(WeightOf(*engine, "old"), 0.25 + 1);
  EXPECT_EQ(StatsOf(*engine).tasks(), 3);
  Rate(*engine, "old", 1, kToday + 300);
  EXPECT_EQ(StatsOf(*engine).tasks(), 1);
}

TEST(UpdateTest, ChoicesWithoutATimeStillGiveScores) {
  const auto engine = MustOpen();
  Must(*engine, "create_model { options { loss { choice {} } } }");
  Must(*engine, "observe { task: 'a' rows { items: ['x', 'y'] } }");
  Must(*engine, "observe { task: 'b' rows { items: ['x', 'z'] times: [5, 6] } }");
  ASSERT_EQ(Change(*engine, "task_half_life { microseconds: 100 }").code(), 0);
  const v1::RecommendReply list = Must(*engine, "recommend { task: 'a' }").recommend();
  ASSERT_EQ(list.scores_size(), 1);
  EXPECT_TRUE(std::isfinite(list.scores(0)));
}

TEST(UpdateTest, ATaskIsAsOldAsItsNewestRowInWhateverOrderTheyCame) {
  for (const std::string loss : {"choice", "squared"}) {
    const auto engine = MustOpen();
    Must(*engine, "create_model { options { items {} loss {" + loss + " {} } } }");
    const auto row = [&](const char* task, int item, std::int64_t time) {
      Must(*engine, absl::StrCat("observe { task: '", task, "' rows { items: '", item,
                                 "' times: ", time, loss == "choice" ? "" : " labels: 1", " } }"));
    };
    row("other", 0, kToday);
    for (int i = 0; i < 70; ++i) row("backwards", i, kToday - 100 * std::int64_t{i});
    ASSERT_EQ(Change(*engine, "expire_after_microseconds: 50").code(), 0);
    EXPECT_EQ(StatsOf(*engine).tasks(), 2) << loss;
  }
}

TEST(UpdateTest, ATimeInTheWrongUnitIsNamedBeforeItExpiresEveryoneElse) {
  const auto engine = MustOpen();
  Must(*engine, kCreateExact);
  Rate(*engine, "a", 1, kToday);
  Rate(*engine, "millis", 1, 1000 * kToday);
  const std::string expiry = "expire_after_microseconds: 1000";
  EXPECT_TRUE(Fails(Change(*engine, expiry), Code::kFailedPrecondition, "task \"millis\""));
  Must(*engine, "forget_task { task: 'millis' }");
  ASSERT_EQ(Change(*engine, expiry).code(), 0);
  EXPECT_TRUE(Fails(Send(*engine, absl::StrCat("observe { task: 'b' rows { labels: 1 times: ",
                                               1000 * kToday, " } }")),
                    Code::kInvalidArgument, "too far ahead"));
  EXPECT_EQ(StatsOf(*engine).tasks(), 1);
}

TEST(UpdateTest, ThePriorFadesOnlyWhileItHasAHalfLife) {
  for (const char* half_life : {"rows: 100", "microseconds: 100"}) {
    const auto engine = MustOpen();
    Must(*engine, "create_model { options { family { gaussian {} } tails: TAILS_NORMAL } }");
    int row = 0;
    const auto feed = [&](int rows, double level) {
      for (const int end = row + rows; row < end; ++row) {
        Rate(*engine, std::to_string(row / 2), level + row / 2 % 3 + row % 2 - 1.5, kToday + row);
      }
    };
    feed(600, 0);
    feed(600, 2);
    const double both = RefittedMean(*engine);
    EXPECT_NEAR(both, 1, 0.02);
    ASSERT_EQ(Change(*engine, absl::StrCat("prior_half_life {", half_life, "}")).code(), 0);
    EXPECT_NEAR(RefittedMean(*engine), both, 1e-3);

    feed(600, 4);
    // The first 1,200 rows are halved six times, and the rest sum to a geometric series.
    const double fresh = (1 - 1.0 / 64) * 100 / std::log(2);
    const double faded = (1200.0 / 64 * 1 + fresh * 4) / (1200.0 / 64 + fresh);
    EXPECT_NEAR(engine->GetPrior().value().prior().components(0).mean(0), faded, 0.3) << half_life;
    EXPECT_NEAR(RefittedMean(*engine), faded, 0.05) << half_life;
    Must(*engine, "update_model { clear: 'prior_half_life' }");
    EXPECT_NEAR(RefittedMean(*engine), faded, 0.05) << half_life;
  }
}

// Against a plain map from task to newest time.
TEST(UpdateTest, ExpiryComesAndGoesThroughEvictionAndPowerCuts) {
  const Scratch scratch;
  const std::string data = scratch / "data";
  const auto in_memory = MustOpen();
  std::mt19937 random(1);
  std::map<std::string, std::int64_t> alive;
  std::int64_t clock = kToday;
  for (const std::int64_t age : {0, 200, 500, 0, 100, 50}) {
    FaultyDisk disk(data);
    const auto stored = MustOpen(At(data, /*memory_budget=*/1), Quiet(disk.disk()));
    std::vector<v1::Request> requests = {
        ParseRequest(kCreateExact),
        ParseRequest(age == 0 ? "update_model { clear: 'expire_after_microseconds' }"
                              : absl::StrCat("update_model { options { expire_after_microseconds: ",
                                             age, " } }"))};
    const auto expire = [&] {
      std::erase_if(alive, [&](const auto& task) { return age > 0 && clock - task.second >= age; });
    };
    const auto check = [&] {
      ASSERT_TRUE(SameReplies(CallAll(*stored, requests), CallAll(*in_memory, requests)));
      EXPECT_EQ(StatsOf(*stored).tasks(), alive.size()) << age;
      EXPECT_EQ(StatsOf(*in_memory).tasks(), alive.size()) << age;
      requests.clear();
    };
    expire();
    check();
    for (int i = 0; i < 300; ++i) {
      const std::string id = std::to_string(random() % 400);
      requests.push_back(ParseRequest(absl::StrCat(
          "observe { task: '", id, "' rows { labels: 1 times: ", alive[id] = ++clock, " } }")));
      expire();
    }
    check();
    const Tree cut = disk.AfterPowerCut(0);
    ASSERT_TRUE(stored->Close().ok());
    WriteTree(cut, data);
  }
}

TEST(UpdateTest, AnOptionThatCannotChangeSaysWhyAndNothingIsApplied) {
  const auto engine = MustOpen();
  const std::string first = "features: 'x' items {} label_range { low: 0 high: 1 }";
  const std::string before =
      Bytes(Must(*engine, "create_model { options {" + first + "} }").create_model().options());
  for (const auto& [options, part] : std::vector<std::pair<std::string, std::string>>{
           {"loss { logistic {} }", "loss cannot change"},
           {"features: ['x', 'y']", "send it by name"},
           {"factors { count: 4 }", "create a second model"},
           {"seed: 3", "a seed of their own"}}) {
    EXPECT_TRUE(Fails(Change(*engine, options + " task_half_life { rows: 5 }"),
                      Code::kFailedPrecondition, part));
  }
  for (const auto& [request, part] : std::vector<std::pair<std::string, std::string>>{
           {"options { task_half_life { rows: -1 } }", "task_half_life.rows"},
           {"options { label_range { low: 2 high: 1 } }", "label_range"},
           {"options { max_time_jump_microseconds: -1 }", "negative"},
           {"options { label_range { high: 1 } } clear: 'label_range'", "both"},
           {"options { expire_after_microseconds: 0 }", "name one in clear"},
           {"clear: 'half_life'", "no option"}}) {
    EXPECT_TRUE(
        Fails(Send(*engine, "update_model {" + request + "}"), Code::kInvalidArgument, part));
  }
  EXPECT_TRUE(Fails(Send(*engine, "update_model { clear: 'items' }"), Code::kFailedPrecondition,
                    "items cannot change"));
  EXPECT_TRUE(Fails(Send(*engine, "update_model { model: 'm' }"), Code::kNotFound, "\"m\""));
  EXPECT_EQ(Bytes(Change(*engine, first).update_model().options()), before);
}

TEST(UpdateTest, TheFirstCreateModelAndTheCurrentOneAreNoError) {
  const Scratch scratch;
  const auto create = [](const std::string& options) {
    return "create_model { options { " + options + " } }";
  };
  auto engine = MustOpen(At(scratch / "data"));
  Must(*engine, create(""));
  EXPECT_TRUE(Fails(Send(*engine, create("task_half_life { microseconds: 9 }")),
                    Code::kAlreadyExists, "UpdateModel"));
  ASSERT_EQ(Change(*engine, "task_half_life { microseconds: 9 }").code(), 0);
  engine.reset();
  engine = MustOpen(At(scratch / "data"));
  for (const char* options : {"", "task_half_life { microseconds: 9 }"}) {
    const v1::CreateModelReply reply = Must(*engine, create(options)).create_model();
    EXPECT_EQ(reply.options().task_half_life().microseconds(), 9);
  }
  EXPECT_TRUE(Fails(Send(*engine, create("items {}")), Code::kAlreadyExists, "items differs"));
  EXPECT_TRUE(Fails(Send(*engine, create("seed: 1")), Code::kAlreadyExists, "another name"));

  Must(*engine, "create_model { model: 'm' options { task_half_life { microseconds: 9 } } }");
  Must(*engine, "update_model { model: 'm' clear: 'task_half_life' }");
  Must(*engine, "create_model { model: 'm' }");
}

TEST(UpdateTest, AChangeAndItsReversalLeaveEveryModelAsItWas) {
  for (const char* name : {"automatic", "tastes", "columns", "choices", "zero_one", "subsets"}) {
    const Workload& workload = WorkloadNamed(name);
    const auto changed = MustOpen();
    const auto left = MustOpen();
    for (Engine* engine : {changed.get(), left.get()}) CallAll(*engine, workload.Range(0, 60));
    const std::string update = absl::StrCat("update_model { model: '", name, "' ");
    const bool fades =
        Send(*changed, update + "options { task_half_life { rows: 2 } } }").code() == 0;
    EXPECT_EQ(fades, !workload.options().loss().has_zero_one() &&
                         !workload.options().loss().has_experts());
    Must(*changed, update + "clear: 'task_half_life' }");
    const std::vector<v1::Request> rest = workload.Range(60, 100);
    EXPECT_TRUE(SameReplies(CallAll(*changed, rest), CallAll(*left, rest))) << name;
  }
}

}  // namespace
}  // namespace priorstream::test
