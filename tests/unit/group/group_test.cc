// Members and a leader in one process, beside a batch fit of the same tasks.

#include "learn/group.h"

#include <gtest/gtest.h>

#include <array>
#include <map>

#include "gibbs/random.h"
#include "learn/group/exchange.pb.h"
#include "unit/support/text.h"

namespace priorstream::learn {
namespace {

using test::Parse;

constexpr char kOptions[] = "features: 'a' features: 'b' family { gaussian {} }";

// Coefficients from N((3, 1, -1), I / 4), and noise 1. From task `late` on, the named
// feature "c" has the effect 2.
v1::ObserveRequest Simulated(int task, int late = INT32_MAX) {
  gibbs::Random random({7, static_cast<std::uint64_t>(task)});
  const std::array theta = {3 + random.Normal() / 2, 1 + random.Normal() / 2,
                            -1 + random.Normal() / 2};
  v1::ObserveRequest request;
  request.set_task(std::to_string(task));
  v1::Rows& rows = *request.mutable_rows();
  for (int i = 0; i < 6; ++i) {
    const std::array x = {random.Normal(), random.Normal()};
    const double c = task >= late ? i % 2 : 0;
    rows.mutable_features()->Add(x.begin(), x.end());
    rows.add_labels(theta[0] + theta[1] * x[0] + theta[2] * x[1] + 2 * c + random.Normal());
    if (task >= late) (*rows.add_named()->mutable_numbers())["c"] = c;
  }
  return request;
}

// Member m's reports reach the leader `m * delay` rounds after they are made, and it takes up
// a new version as rarely.
class Group {
 public:
  Group(int members, int delay, bool restarts = false)
      : members_(members), delay_(delay), restarts_(restarts) {
    Restart();
    Lead();
    for (auto& member : members_) member = Member::Make(options_, version_).value();
  }

  void Observe(const v1::ObserveRequest& request) {
    std::unique_ptr<Member>& member = members_[gibbs::StableHash(request.task()) % members_.size()];
    for (int rounds = 0; member->MustWait(request); Round()) ASSERT_LT(++rounds, 100);
    v1::ObserveReply reply;
    ASSERT_EQ(member->Observe(request, tasks_[request.task()], reply), absl::OkStatus());
    if (++events_ % 50 == 0) Round();
  }

  void Forget(const std::string& id) {
    members_[gibbs::StableHash(id) % members_.size()]->Forget(id, tasks_.extract(id).mapped());
  }

  void Round() {
    ++round_;
    for (int m = 0; m < std::ssize(members_); ++m) {
      for (std::string& report : members_[m]->TakeReports()) {
        underway_.emplace(round_ + m * delay_, std::move(report));
      }
    }
    while (!underway_.empty() && underway_.begin()->first <= round_) {
      EXPECT_EQ(leader_->Absorb(underway_.extract(underway_.begin()).mapped()), absl::OkStatus());
    }
    Lead();
    for (int m = 0; m < std::ssize(members_); ++m) {
      if (round_ % (1 + m * delay_) != 0 || std::exchange(adopted_[m], version_) == version_)
        continue;
      members_[m] = Member::Make(options_, version_).value();
    }
    if (restarts_) Restart();
  }

  // With every report in it: forgetting a task makes a version due.
  v1::Candidate Finish() {
    Observe(Simulated(-1));
    for (int pass = 0; pass < 2; ++pass) {
      for (int i = 0; i <= std::ssize(members_) * delay_; ++i) Round();
      if (pass == 0) Forget("-1");
    }
    v1::GetPriorReply reply;
    ReadVersion(options_, version_).value()->GetPrior(reply);
    return reply.candidates(0);
  }

  v1::Candidate BatchFit() const {
    const std::unique_ptr<Learner> learner = MakeLearner(options_).value();
    v1::RefitReply refit;
    const auto scan = [&](TaskVisitor visit) {
      for (const auto& [id, record] : tasks_) visit(id, record);
      return absl::OkStatus();
    };
    EXPECT_EQ(learner->Refit(scan, refit), absl::OkStatus());
    v1::GetPriorReply reply;
    learner->GetPrior(reply);
    return reply.candidates(0);
  }

  Leader& leader() { return *leader_; }
  const std::map<std::string, std::string>& saved() const { return saved_; }

 private:
  void Lead() {
    if (std::string version = leader_->TakeVersion(); !version.empty()) version_ = version;
    leader_->SaveChanges([&](std::string_view key, std::string_view value) {
      saved_[std::string(key)] = value;
      if (value.empty()) saved_.erase(std::string(key));
    });
  }

  void Restart() {
    leader_ = Leader::Make(options_, [&](Leader::PartVisitor visit) {
                for (const auto& [key, value] : saved_) visit(key, value);
                return absl::OkStatus();
              }).value();
    if (!saved_.empty()) leader_->TakeVersion();
  }

  const v1::ModelOptions options_ = ResolveGroupOptions(Parse<v1::ModelOptions>(kOptions)).value();
  std::vector<std::unique_ptr<Member>> members_;
  std::map<int, std::string> adopted_;
  std::unique_ptr<Leader> leader_;
  std::map<std::string, std::string> saved_;
  std::map<std::string, TaskRecord> tasks_;
  std::multimap<int, std::string> underway_;
  std::string version_;
  int delay_;
  bool restarts_;
  int round_ = 0;
  int events_ = 0;
};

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

TEST(Group, ReachesTheBatchFitHoweverLateTheReports) {
  for (const int delay : {0, 1, 5}) {
    SCOPED_TRACE(delay);
    Group group(4, delay);
    for (int task = 0; task < 3000; ++task) group.Observe(Simulated(task));
    const v1::Candidate found = group.Finish();
    ExpectNear(found, group.BatchFit());
  }
}

TEST(Group, ALeaderThatIsSavedAndLoadedGoesOnTheSame) {
  Group steady(3, 1);
  Group restarted(3, 1, /*restarts=*/true);
  for (int task = 0; task < 800; ++task) {
    for (Group* group : {&steady, &restarted}) group->Observe(Simulated(task, 600));
  }
  EXPECT_EQ(steady.Finish().DebugString(), restarted.Finish().DebugString());
  EXPECT_EQ(steady.saved(), restarted.saved());
  EXPECT_EQ(steady.saved().size(), 1 + 256);
}

TEST(Group, ForgottenTasksLeaveThePriorAndTheSample) {
  Group group(3, 1);
  for (int task = 0; task < 4000; ++task) {
    group.Observe(Simulated(task));
    // In warm-up too.
    if (task % 4 == 3) group.Forget(std::to_string(task / 2 | 1));
  }
  const v1::Candidate found = group.Finish();
  ExpectNear(found, group.BatchFit());
  std::size_t kept = 0;
  for (int task = 0; task < 4000; ++task) {
    const auto hash = absl::Hex(gibbs::StableHash(std::to_string(task)), absl::kZeroPad16);
    if (!group.saved().contains(absl::StrCat("sample/", hash))) continue;
    EXPECT_FALSE(task < 2000 && task % 2 == 1) << task;
    ++kept;
  }
  EXPECT_GT(kept, 128);
  EXPECT_EQ(group.saved().size(), 1 + kept);
}

TEST(Group, AFeatureJoinsWhileScoresWithoutItAreUnderWay) {
  Group group(4, 3);
  for (int task = 0; task < 3000; ++task) group.Observe(Simulated(task, 1500));
  const v1::Prior prior = group.Finish().prior();
  ASSERT_EQ(prior.features_size(), 4);
  EXPECT_EQ(prior.features(3), "c");
  EXPECT_NEAR(prior.components(0).mean(3), 2, 0.1);
  EXPECT_NEAR(prior.components(0).mean(1), 1, 0.05);
  EXPECT_NEAR(prior.noise_variance(), 1, 0.1);
}

TEST(Group, AReportThatDoesNotFitChangesNothing) {
  Group group(1, 0);
  for (int task = 0; task < 400; ++task) group.Observe(Simulated(task));
  group.Finish();
  const auto before = group.saved();
  EXPECT_FALSE(group.leader().Absorb("\xff").ok());
  for (const char* text : {
           "scores { rows: 5 sums: 1 }",
           "scores { prior { units { center { rows: 3 } } } }",
           "features { names: 'x' } changed { record: [1, 2, 3] }",
           "sampled { record: [1, 1, 0, 0, 1e300] }",
           "sampled { record: [1, 1, 0, 0, 0, 0, 9, 1, 1, 0, 9, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0] }",
       }) {
    const std::string report = Parse<exchange::Report>(text).SerializeAsString();
    EXPECT_FALSE(group.leader().Absorb(report).ok()) << text;
  }
  group.Round();
  EXPECT_EQ(group.saved(), before);
}

}  // namespace
}  // namespace priorstream::learn
