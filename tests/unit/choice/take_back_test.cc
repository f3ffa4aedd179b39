// Retract, ForgetTask and expiry under choice loss.

#include <map>
#include <utility>

#include "learn/choice/item_state.h"
#include "learn/learner.h"
#include "support/files.h"
#include "unit/choice/shop.h"

namespace priorstream::test {
namespace {

using testing::Contains;
using testing::Not;

// A learner whose items and pages can be looked into.
class OpenShop : learn::Host {
 public:
  explicit OpenShop(const std::string& options)
      : learner_(learn::MakeLearner(
                     learn::ResolveOptions(Parse<v1::ModelOptions>("loss { choice {} } " + options))
                         .value(),
                     {&table_})
                     .value()) {}

  void Choose(const std::string& task, const Names& items) {
    v1::ObserveRequest request;
    request.set_task(task);
    *request.mutable_rows() = RowsOf(items);
    v1::ObserveReply reply;
    learn::Observation observation{&request, &tasks_[task], &reply, {}};
    learner_->Observe({&observation, 1}, *this);
    ASSERT_TRUE(observation.status.ok());
  }
  absl::Status Retract(const std::string& task, const Names& items) {
    v1::RetractRequest request;
    request.set_task(task);
    *request.mutable_rows() = RowsOf(items);
    return learner_->Retract(request, tasks_[task], *this);
  }
  std::uint64_t Forget(const std::string& task) {
    const std::uint64_t left = learner_->Withdraw(task, tasks_[task], *this).value();
    learner_->Forget(task, tasks_[task], *this);
    learner_->DropPages(task, tasks_[task], *this);
    tasks_.erase(task);
    return left;
  }

  // Each item's rows and count, and each of its pair counts.
  std::map<std::string, std::pair<double, double>> Counts() const {
    std::map<std::string, std::pair<double, double>> counts;
    for (std::size_t number = 0; number < table_.size(); ++number) {
      const learn::SharedTable::Entry& entry = table_.At(number);
      if (entry.rows == 0 && entry.state.empty()) continue;
      const learn::choice::ItemView item(entry.state);
      counts[entry.name] = {entry.rows, item.count()};
      item.ForEachPartner([&](const learn::choice::Partner& partner) {
        counts[entry.name + ">" + table_.At(partner.item).name] = {partner.after, partner.near};
      });
    }
    return counts;
  }
  Eigen::Array4f Tallies(const std::string& item, double clock) const {
    return learn::choice::ItemView(table_.Find(learn::SharedTable::Key(item))->state)
        .Tallies(clock);
  }
  std::size_t pages() const { return pages_.size(); }

 private:
  absl::Status ReadPage(std::string_view task, std::uint64_t number,
                        learn::TaskRecord& page) const override {
    page = pages_.at({std::string(task), number});
    return absl::OkStatus();
  }
  void WritePage(std::string_view task, std::uint64_t number,
                 const learn::TaskRecord& page) override {
    pages_[{std::string(task), number}] = page;
    if (page.empty()) pages_.erase({std::string(task), number});
  }

  learn::SharedTable table_;
  std::unique_ptr<learn::Learner> learner_;
  std::map<std::string, learn::TaskRecord> tasks_;
  std::map<std::pair<std::string, std::uint64_t>, learn::TaskRecord> pages_;
};

// With repeats, and too few items for one to lose a partner.
Names Wander(std::mt19937& random, std::size_t rows) {
  Names items;
  while (items.size() < rows) items.push_back(Name("i", random() % 40));
  return items;
}

TEST(ChoicesTakenBack, CountsAreThoseOfTheirDefinition) {
  OpenShop shop("trail_rows: 9");
  shop.Choose("a", {"x", "y", "z", "x"});
  const auto counts = shop.Counts();
  const double half = std::sqrt(0.5);
  // The second x counts half, and so its pairs count the root of a half.
  for (const auto& [name, first, second] : {std::tuple("x", 2.0, 1.5),
                                            {"x>y", 1, 1 + half * half},
                                            {"y>x", half / 2, 1 + half * half},
                                            {"x>z", 0.5, 2 * half},
                                            {"z>y", 0, 1}}) {
    EXPECT_NEAR(counts.at(name).first, first, 1e-3) << name;
    EXPECT_NEAR(counts.at(name).second, second, 1e-3) << name;
  }
  // Only the last x goes.
  ASSERT_TRUE(shop.Retract("a", {"x"}).ok());
  EXPECT_TRUE(shop.Tallies("x", 2000).isApprox(
      Eigen::Array4f(1, std::exp(-2.0F), std::exp(-0.1F), std::exp(-0.005F)), 1e-5F));
}

TEST(ChoicesTakenBack, LeaveTheCountsOfATwinThatNeverHadThem) {
  std::mt19937 random(1);
  OpenShop shop("trail_rows: 1024");
  OpenShop twin("trail_rows: 1024");
  for (int t = 0; t < 6; ++t) {
    const std::string task = Name("u", t);
    Names items = Wander(random, 20 * t + 3);
    items[t] = Name("only", t);
    shop.Choose(task, items);
    shop.Choose("gone", Wander(random, 20));
    const Names retracted = {items[0], items[t + 1], items[items.size() - 1]};
    ASSERT_TRUE(shop.Retract(task, retracted).ok());
    for (const std::string& item : retracted) {
      items.erase(std::find(items.rbegin(), items.rend(), item).base() - 1);
    }
    twin.Choose(task, items);
    // What is left is what later rows pair with.
    const Names later = Wander(random, 12);
    for (OpenShop* one : {&shop, &twin}) one->Choose(task, later);
  }
  EXPECT_EQ(shop.Forget("gone"), 0);
  EXPECT_EQ(shop.Counts(), twin.Counts());
  for (int t = 0; t < 6; ++t) shop.Forget(Name("u", t));
  EXPECT_THAT(shop.Counts(), testing::IsEmpty());
  EXPECT_EQ(shop.pages(), 0);
}

TEST(ChoicesTakenBack, RetractReachesTheTrailAndForgetTheFirstRowsToo) {
  for (const int length : {126, 766}) {
    Names items;
    for (int item = 0; item < length; ++item) items.push_back(Name("i", item));
    OpenShop shop("trail_rows: 40");
    OpenShop twin("trail_rows: 40");
    shop.Choose("a", items);
    for (OpenShop* one : {&shop, &twin}) one->Choose("b", {"i0", "i87", items.back()});
    EXPECT_EQ(shop.pages(), length == 126 ? 3 : 16 + 2);
    const auto before = shop.Counts();
    EXPECT_TRUE(
        Fails(shop.Retract("a", {items.back(), "i0"}), Code::kNotFound, "older than the trail"));
    EXPECT_EQ(shop.Counts(), before);
    ASSERT_TRUE(shop.Retract("a", {items[length - 40]}).ok());
    // The longer one's trail now begins at row 704, and its first 20 rows stay.
    EXPECT_EQ(shop.Forget("a"), length == 126 ? 0 : 704 + 20 - 512);
    EXPECT_EQ(shop.pages(), 0);
    EXPECT_EQ(shop.Counts(), twin.Counts());
  }
}

TEST(ChoicesTakenBack, AnItemNoLongerFollowsOnceItsOnlyLinkIsPurged) {
  const Scratch scratch;
  EngineOptions stored = At(scratch / "data");
  stored.sync = false;
  Shop shop("", stored);
  Shop twin;
  for (Shop* one : {&shop, &twin}) {
    one->Fill(80);
    for (int t = 0; t < 3; ++t) one->Choose(Name("v", t), {"A", Name("i", 4 * t)});
    for (int t = 0; t < 3; ++t) one->Choose(Name("w", t), {"B", Name("i", 4 * t + 1)});
  }
  Names rows = {"private"};
  for (int k = 0; k < 30; ++k) rows.insert(rows.end(), {"A", "B"});
  shop.Choose("the-only-link", rows);
  const std::string after_a = "context { items: 'A' } k: 5";
  EXPECT_THAT(shop.Top(after_a), Contains("B"));

  Must(*shop, "forget_task { task: 'the-only-link' purge: true }");
  EXPECT_THAT(shop.Top(after_a), Not(Contains("B")));
  EXPECT_THAT(
      shop.Recommend(after_a + " allow { items: 'B' } want_parts: true").parts(0).features(),
      testing::IsEmpty());
  EXPECT_EQ(shop.Catalogue(), twin.Catalogue());
  EXPECT_EQ(shop.Count("B"), twin.Count("B"));
  EXPECT_THAT(FilesHolding(scratch / "data", "the-only-link"), testing::IsEmpty());
}

TEST(ChoicesTakenBack, ARetractedItemIsOfferedAgain) {
  Shop shop;
  shop.Choose("other", {"x", "y"});
  Must(*shop, "observe { task: 'a' rows { items: ['x', 'y'] weights: [1e30, 2] times: [5, 6] } }");
  EXPECT_THAT(shop.Top("task: 'a'"), testing::IsEmpty());
  const auto retract = [&](const std::string& rows) {
    return Send(*shop, "retract { task: 'a' rows { " + rows + " } }");
  };
  EXPECT_TRUE(Fails(retract("items: 'x'"), Code::kNotFound, "never learned"));
  EXPECT_TRUE(Fails(retract("items: 'x' weights: 1e30 times: 6"), Code::kNotFound, "rows[0]"));
  EXPECT_EQ(retract("items: 'x' weights: 1e30 times: 5").retract().history(), 1);
  EXPECT_THAT(shop.Top("task: 'a'"), testing::ElementsAre("x"));
  EXPECT_EQ(Must(*shop, "get_task { task: 'a' }").get_task().cache().weight(), 2);
  EXPECT_EQ(retract("items: 'y' weights: 2").code(), 0);
  EXPECT_EQ(StatsOf(*shop).tasks(), 1);
}

TEST(ChoicesTakenBack, ATaskThatExpiresLeavesItsCounts) {
  Shop shop("expire_after_microseconds: 10");
  Must(*shop, "observe { task: 'old' rows { items: ['x', 'y'] times: [0, 0] } }");
  Must(*shop, "observe { task: 'new' rows { items: 'z' times: 20 } }");
  EXPECT_EQ(StatsOf(*shop).tasks(), 1);
  EXPECT_EQ(shop.Top("task: 'old'").size(), 3);
  EXPECT_THAT(shop.Top("k: 1 context { items: 'x' times: 20 }"), testing::ElementsAre("y"));
}

}  // namespace
}  // namespace priorstream::test
