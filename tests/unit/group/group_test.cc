// A group's prior, beside a batch fit of the same tasks.

#include "learn/group.h"

#include <gtest/gtest.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "learn/group/exchange.pb.h"
#include "learn/linear/state.pb.h"
#include "unit/group/simulation.h"
#include "unit/support/text.h"

namespace priorstream::test {
namespace {

// The paper's model, and the one that a group has by default.
v1::ModelOptions Plain() {
  return learn::ResolveGroupOptions(
             Parse<v1::ModelOptions>("features: 'a' features: 'b' family { gaussian {} }"))
      .value();
}
v1::ModelOptions Usual(const std::string& more = "") {
  return WithDefaults(Parse<v1::ModelOptions>("features: 'a' features: 'b' " + more));
}

// Coefficients from N((level, 1, -1), I / 4), and noise 1. From task `late` on, the named feature
// "c" has the effect 2.
v1::Request Simulated(int task, int late = INT32_MAX, double level = 3) {
  gibbs::Random random({7, static_cast<std::uint64_t>(task)});
  const std::array theta = {level + random.Normal() / 2, 1 + random.Normal() / 2,
                            -1 + random.Normal() / 2};
  v1::Request request;
  request.mutable_observe()->set_task(std::to_string(task));
  v1::Rows& rows = *request.mutable_observe()->mutable_rows();
  for (int i = 0; i < 6; ++i) {
    const std::array x = {random.Normal(), random.Normal()};
    const double c = task >= late ? i % 2 : 0;
    rows.mutable_features()->Add(x.begin(), x.end());
    rows.add_labels(theta[0] + theta[1] * x[0] + theta[2] * x[1] + 2 * c + random.Normal());
    if (task >= late) (*rows.add_named()->mutable_numbers())["c"] = c;
  }
  return request;
}

std::vector<v1::Request> Tasks(int count, int late = INT32_MAX) {
  std::vector<v1::Request> events;
  events.reserve(count);
  for (int task = 0; task < count; ++task) events.push_back(Simulated(task, late));
  return events;
}

v1::Request Forgetting(int task) {
  v1::Request request;
  request.mutable_forget_task()->set_task(std::to_string(task));
  return request;
}

v1::GetPriorReply PriorOf(const learn::Learner& learner) {
  v1::GetPriorReply reply;
  learner.GetPrior(reply);
  return reply;
}

// With every report in it: forgetting a task makes a version due.
v1::GetPriorReply Finish(Simulation& group) {
  group.Run({Simulated(-1), Forgetting(-1)});
  return PriorOf(group.learner(0));
}

v1::Candidate BatchFit(const Simulation& group) {
  const std::unique_ptr<learn::Learner> learner = learn::MakeLearner(Plain()).value();
  v1::RefitReply refit;
  const auto scan = [&](learn::TaskVisitor visit) {
    group.ForEachTask(visit);
    return absl::OkStatus();
  };
  EXPECT_EQ(learner->Refit(scan, refit), absl::OkStatus());
  return PriorOf(*learner).candidates(0);
}

// To within the hyper-posterior's own spread, which is about 0.012 at 3,000 tasks.
void ExpectNear(const v1::Candidate& found, const v1::Candidate& expected) {
  const v1::Prior::Component& ours = found.prior().components(0);
  const v1::Prior::Component& theirs = expected.prior().components(0);
  for (int j = 0; j < 3; ++j) {
    EXPECT_NEAR(ours.mean(j), theirs.mean(j), 0.012);
    // It goes with the number of tasks, and so shows evidence that was dropped or doubled.
    EXPECT_NEAR(found.mean_covariance(4 * j) / expected.mean_covariance(4 * j), 1, 0.1);
  }
  for (int j = 0; j < 9; ++j) EXPECT_NEAR(ours.covariance(j), theirs.covariance(j), 0.012);
  EXPECT_NEAR(found.prior().noise_variance(), expected.prior().noise_variance(), 0.012);
}

// Of the events from `first` on.
double MeanLogDensity(const std::vector<v1::Reply>& replies, std::size_t first) {
  double sum = 0;
  double count = 0;
  for (const v1::Reply& reply : std::span(replies).subspan(first)) {
    for (const double density : reply.observe().predictions().log_density())
      sum += density, ++count;
  }
  return sum / count;
}

TEST(Group, ReachesTheBatchFitHoweverLateItsMembersHear) {
  for (const int delay : {0, 1, 5}) {
    SCOPED_TRACE(delay);
    Simulation group(Plain(),
                     {.workers = 4, .partitions = 8, .delay = delay, .batch = 12, .crashes = 17});
    group.Run(Tasks(3000));
    const v1::Candidate found = Finish(group).candidates(0);
    ExpectNear(found, BatchFit(group));
  }
}

TEST(Group, ALeaderThatIsSavedAndLoadedGoesOnTheSame) {
  Simulation steady(Plain(), {.delay = 1, .batch = 16});
  Simulation restarted(Plain(), {.delay = 1, .batch = 16, .failovers = 1});
  for (Simulation* group : {&steady, &restarted}) group->Run(Tasks(800, 600));
  const v1::Prior ours = Finish(steady).prior();
  const v1::Prior theirs = Finish(restarted).prior();
  // A new leader publishes at once, so members hear of the same scores at other times.
  for (int j = 0; j < 4; ++j)
    EXPECT_NEAR(ours.components(0).mean(j), theirs.components(0).mean(j), 0.02);
  EXPECT_EQ(steady.saved().size(), 2 + 256);
  EXPECT_EQ(restarted.saved().size(), 2 + 256);
}

TEST(Group, ForgottenTasksLeaveThePriorAndTheSample) {
  std::vector<v1::Request> events;
  for (int task = 0; task < 4000; ++task) {
    events.push_back(Simulated(task));
    // In warm-up too.
    if (task % 4 == 3) events.push_back(Forgetting(task / 2 | 1));
  }
  Simulation group(Plain(), {.delay = 1, .batch = 16});
  group.Run(events);
  const v1::Candidate found = Finish(group).candidates(0);
  ExpectNear(found, BatchFit(group));
  std::size_t kept = 0;
  for (int task = 0; task < 4000; ++task) {
    const auto hash = absl::Hex(gibbs::StableHash(std::to_string(task)), absl::kZeroPad16);
    if (!group.saved().contains(absl::StrCat("sample/", hash))) continue;
    EXPECT_FALSE(task < 2000 && task % 2 == 1) << task;
    ++kept;
  }
  EXPECT_GT(kept, 128);
  EXPECT_EQ(group.saved().size(), 2 + kept);
}

TEST(Group, AFeatureJoinsWhileScoresWithoutItAreUnderWay) {
  Simulation group(Usual(), {.delay = 3, .batch = 12});
  group.Run(Tasks(3000, 1500));
  const v1::Prior prior = Finish(group).prior();
  ASSERT_EQ(prior.features_size(), 4);
  EXPECT_EQ(prior.features(3), "c");
  EXPECT_NEAR(prior.components(0).mean(3), 2, 0.1);
  EXPECT_NEAR(prior.components(0).mean(1), 1, 0.05);
  EXPECT_NEAR(prior.noise_variance(), 1, 0.1);
}

struct Stream {
  const char* name;
  const char* options;
  // The level of a task, and what its noise is multiplied by.
  double (*level)(int task);
  double (*noise)(int task);
};

// Each stream needs the part of the model that it is named for. The new start comes near task
// 3,000.
TEST(Group, LearnsWhatOneEngineDoesByDefault) {
  const auto usual = [](int) { return 1.0; };
  const std::array<Stream, 4> streams = {{
      {"two components", "", [](int task) { return task % 2 * 20.0; }, usual},
      {"noise by task", "", usual, [](int task) { return task % 3 * 4.0; }},
      {"a half-life", "prior_half_life { rows: 2000 }", [](int task) { return task / 500.0; },
       usual},
      {"a new start", "", [](int task) { return task < 1000 ? 0 : 1e4; }, usual},
  }};
  for (const Stream& stream : streams) {
    SCOPED_TRACE(stream.name);
    std::vector<v1::Request> events;
    gibbs::Random random({3});
    for (int task = 0; task < 4000; ++task) {
      events.push_back(Simulated(task, INT32_MAX, stream.level(task)));
      for (double& label : *events.back().mutable_observe()->mutable_rows()->mutable_labels()) {
        label += stream.noise(task) * random.Normal();
      }
    }
    Single single(Usual(stream.options));
    single.Run(events);
    Simulation group(Usual(stream.options),
                     {.delay = 1, .batch = 20, .crashes = 19, .failovers = 13});
    group.Run(events);
    EXPECT_NEAR(MeanLogDensity(group.replies(), 3400), MeanLogDensity(single.replies, 3400), 0.02);
  }
}

TEST(Group, AReportThatDoesNotFitChangesNothing) {
  Simulation group(Plain(), {.workers = 1});
  group.Run(Tasks(400));
  Finish(group);
  const auto before = group.saved();
  EXPECT_FALSE(group.leader().Hear("\xff").ok());
  for (const char* text : {
           "scores { rows: 5 sums: 1 }",
           "scores { epoch: 99999 }",
           "scores { candidates { prior { units { center { rows: 3 } } } } }",
           "newcomers { attributes { numbers { key: 'x' value: 1 } } } changed { record: [1, 2] }",
           "sampled { record: [1, 1, 0, 0, 1e300] }",
           "sampled { record: [1, 1, 0, 0, 0, 0, 9, 1, 1, 0, 9, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0] }",
           "rows: 5 items: 'an item'",
           "rows: 5 notes: '\\002\\000\\000\\000\\n\\000'",
       }) {
    const std::string report = Parse<learn::exchange::Report>(text).SerializeAsString();
    EXPECT_FALSE(group.leader().Hear(report).ok()) << text;
  }
  group.Lead();
  EXPECT_EQ(group.saved(), before);
}

TEST(Group, AModelThatGrowsWideKeepsOneCandidateAndLearnsOn) {
  std::vector<v1::Request> events = Tasks(2000);
  auto& numbers = *events[1800].mutable_observe()->mutable_attributes()->mutable_numbers();
  for (int j = 0; j < 127; ++j) numbers[absl::StrCat("n", j)] = 1;
  Simulation group(Usual(), {.delay = 1, .batch = 20, .failovers = 7});
  group.Run(events);
  const v1::GetPriorReply prior = Finish(group);
  ASSERT_EQ(prior.candidates_size(), 1);
  EXPECT_EQ(prior.prior().features_size(), 130);
  EXPECT_NEAR(prior.prior().components(0).mean(1), 1, 0.1);
  EXPECT_NEAR(prior.prior().noise_variance(), 1, 0.1);
}

TEST(Group, TheLeaderSavesItsScoresInOneLane) {
  Simulation group(Plain(), {.workers = 1});
  int most = 0;
  for (int task = 0; task < 100; ++task) {
    group.Run({Simulated(task)});
    learn::linear::state::Learner saved;
    ASSERT_TRUE(saved.ParseFromString(group.saved().at("learner")));
    const auto used = [](const auto& lane) { return !lane.values().empty(); };
    most = std::max<int>(most, static_cast<int>(std::ranges::count_if(
                                   saved.ensemble().candidates(0).lanes(), used)));
  }
  EXPECT_EQ(most, 1);
}

TEST(Group, TheLeadersCopyTakesWhatTheMembersDoOfAReportThatItRefuses) {
  Simulation group(Usual("items {}"), {.workers = 1});
  const auto report = Parse<learn::exchange::Report>("scores { epoch: 99999 } items: 'an item'");
  EXPECT_FALSE(group.leader().Hear(report.SerializeAsString()).ok());
  group.leader().Repeat();
  group.leader().TakeVersion();
  const auto member =
      learn::Member::Make(Usual("items {}"), group.leader().Checkpoint(), 7).value();
  for (const std::string item : {"an item", "another"}) {
    const auto event = Parse<v1::Request>(
        "observe { task: 'a' rows { features: [1, 2] labels: 1 items: '" + item + "' } }");
    EXPECT_EQ(member->AskFor(event), item == "another");
  }
}

TEST(Group, RefusesByNameWhatItCannotLearn) {
  for (const auto& [text, name] : {std::pair("loss { zero_one {} }", "zero-one loss"),
                                   {"family { finite {} }", "finite family"},
                                   {"family { mixture {} }", "mixture family"},
                                   {"expire_after_microseconds: 5", "expire_after_microseconds"},
                                   {"variational: true", "variational"}}) {
    const absl::Status status = learn::ResolveGroupOptions(Parse<v1::ModelOptions>(text)).status();
    EXPECT_NE(status.message().find(name), std::string::npos) << status;
  }
}

}  // namespace
}  // namespace priorstream::test
