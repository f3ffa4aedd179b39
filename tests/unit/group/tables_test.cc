// Items, factors, shared columns and choices in a group, beside one engine.

#include <gtest/gtest.h>

#include <array>
#include <map>

#include "absl/strings/str_cat.h"
#include "unit/group/simulation.h"
#include "unit/support/text.h"

namespace priorstream::test {
namespace {

constexpr Simulation::Weather kStormy = {.delay = 1, .batch = 200, .crashes = 29, .failovers = 37};

enum class Kind : std::uint8_t { kRatings, kColumns, kChoices };

v1::ModelOptions OptionsOf(Kind kind, const std::string& more = "") {
  const char* text = kind == Kind::kRatings   ? "items {} "
                     : kind == Kind::kColumns ? "shared { columns: ['item', 'day'] } "
                                              : "loss { choice {} } ";
  return WithDefaults(Parse<v1::ModelOptions>(text + more));
}

// Users and items are of four kinds, and a user likes and chooses those of its own.
std::vector<v1::Request> Shop(Kind kind, int events, int users = 300, std::uint64_t items = 120) {
  std::vector<v1::Request> requests(events);
  gibbs::Random random({11});
  const auto draw = [&](auto count) {
    return static_cast<std::uint64_t>(random.Uniform() * count);
  };
  for (std::int64_t time = 1; v1::Request & request : requests) {
    const std::uint64_t user = draw(users);
    std::uint64_t item = draw(items);
    if (kind == Kind::kChoices && random.Uniform() < 0.8) item = item / 4 * 4 + user % 4;
    request.mutable_observe()->set_task(absl::StrCat("u", user));
    v1::Rows& rows = *request.mutable_observe()->mutable_rows();
    rows.add_times(time++);
    const std::uint64_t day = draw(7);
    (kind == Kind::kColumns ? rows.add_shared() : rows.add_items())
        ->assign(absl::StrCat("i", item));
    if (kind == Kind::kColumns) rows.add_shared(absl::StrCat(day));
    const std::uint64_t partner = kind == Kind::kColumns ? day : user;
    const double liking = 2 * gibbs::KeyedUniform({item}) + (item % 4 == partner % 4 ? 2 : 0);
    if (kind != Kind::kChoices) rows.add_labels(liking + random.Normal() / 2);
  }
  return requests;
}

// Of the last quarter: when the factors are found is a matter of chance, in one engine too.
double MeanLoss(std::span<const v1::Reply> replies) {
  replies = replies.last(replies.size() / 4);
  double sum = 0;
  for (const v1::Reply& reply : replies) sum += reply.observe().predictions().loss(0);
  return sum / static_cast<double>(replies.size());
}

std::map<std::string, v1::ListItemsReply::Item> CatalogueOf(const learn::Learner& learner) {
  v1::ListItemsReply reply;
  EXPECT_EQ(learner.ListItems({}, reply), absl::OkStatus());
  std::map<std::string, v1::ListItemsReply::Item> items;
  for (const v1::ListItemsReply::Item& item : reply.items()) items[item.item()] = item;
  return items;
}

// Takes back every third event of users with even numbers, and forgets the others.
std::vector<v1::Request> TakingBack(const std::vector<v1::Request>& events, bool all) {
  std::vector<v1::Request> requests;
  std::map<std::string, int> seen;
  for (const v1::Request& event : events) {
    const std::string& task = event.observe().task();
    const int before = seen[task]++;
    if (task.back() % 2 == 1) {
      if (before == 0) requests.emplace_back().mutable_forget_task()->set_task(task);
    } else if (all || before % 3 == 0) {
      v1::RetractRequest& retract = *requests.emplace_back().mutable_retract();
      retract.set_task(task);
      *retract.mutable_rows() = event.observe().rows();
    }
  }
  return requests;
}

// A model that shared nothing would lose several times as much.
TEST(GroupTables, LoseLittleMoreThanOneEngineThroughCrashesAndMoves) {
  for (const auto& [kind, more] : {std::pair(Kind::kRatings, ""),
                                   {Kind::kRatings, "task_half_life { rows: 100 }"},
                                   {Kind::kColumns, ""},
                                   {Kind::kColumns, "prior_half_life { microseconds: 5000 }"},
                                   {Kind::kChoices, ""}}) {
    SCOPED_TRACE(absl::StrCat(static_cast<int>(kind), more));
    const std::vector<v1::Request> events = Shop(kind, 16'000);
    Single single(OptionsOf(kind, more));
    single.Run(events);
    Simulation group(OptionsOf(kind, more), kStormy);
    group.Run(events);
    EXPECT_GT(group.crashes(), 2);
    EXPECT_NEAR(MeanLoss(group.replies()) / MeanLoss(single.replies), 1, 0.03);
  }
}

// A row is wild at a thousand times the usual weight.
TEST(GroupTables, EveryCopyFollowsTheUsualWeightOfChoices) {
  std::vector<v1::Request> events = Shop(Kind::kChoices, 3000);
  for (v1::Request& event : events) event.mutable_observe()->mutable_rows()->add_weights(50);
  Simulation group(OptionsOf(Kind::kChoices), {.workers = 6, .delay = 1});
  group.Run(events);
  const std::unique_ptr<learn::Member> member = group.Listener();
  for (const double weight : {45'000, 55'000}) {
    events[0].mutable_observe()->mutable_rows()->set_weights(0, weight);
    Store store;
    learn::TaskRecord task;
    v1::Reply reply;
    learn::Observation observed;
    ASSERT_EQ(member->Apply(events[0], task, store, reply, observed), absl::OkStatus());
    EXPECT_EQ(observed.wild.size(), weight > 50'000 ? 1 : 0);
    member->TakeReports();
  }
}

TEST(GroupTables, EveryCopyCountsEachRowOnce) {
  for (const Kind kind : {Kind::kRatings, Kind::kChoices}) {
    std::vector<v1::Request> events = Shop(kind, 4000);
    for (v1::Request& request : TakingBack(events, /*all=*/false)) events.push_back(request);
    Single single(OptionsOf(kind));
    single.Run(events);
    Simulation group(OptionsOf(kind), kStormy);
    group.Run(events);
    const auto expected = CatalogueOf(*single.learner);
    const auto first = CatalogueOf(group.learner(0));
    for (int worker = 0; worker < kStormy.workers; ++worker) {
      const auto found = CatalogueOf(group.learner(worker));
      ASSERT_EQ(found.size(), expected.size());
      for (const auto& [name, item] : found) {
        EXPECT_EQ(item.rows(), expected.at(name).rows()) << name;
        // It shows the sum of the item's messages, or its count.
        EXPECT_NEAR(item.effect_sd(), first.at(name).effect_sd(), 1e-6) << name;
      }
    }
  }
}

TEST(GroupTables, RowsThatAreTakenBackLeaveNothingInAnyCopy) {
  for (const Kind kind : {Kind::kRatings, Kind::kColumns, Kind::kChoices}) {
    // Trails so short that older rows are in the sums that outlast them.
    const bool old_rows = kind == Kind::kColumns;
    std::vector<v1::Request> events = Shop(kind, 3000, old_rows ? 20 : 100);
    Simulation group(OptionsOf(kind, old_rows ? "trail_rows: 32" : ""), kStormy);
    group.Run(events);
    std::vector<v1::Request> back = TakingBack(events, /*all=*/true);
    for (v1::Request& request : back) {
      if (old_rows && request.has_retract()) {
        const std::string task = request.retract().task();
        request.mutable_forget_task()->set_task(task);
      }
    }
    group.Run(back);
    for (int worker = 0; worker < kStormy.workers; ++worker) {
      v1::StatsReply::Model stats;
      group.learner(worker).GetStats(stats);
      EXPECT_EQ(stats.shared().values(), 0);
      if (kind != Kind::kColumns) {
        EXPECT_EQ(CatalogueOf(group.learner(worker)).size(), 0);
      }
    }
  }
}

TEST(GroupTables, AnyWorkerRecommendsWhatItsUsersLike) {
  for (const Kind kind : {Kind::kRatings, Kind::kChoices}) {
    Simulation group(OptionsOf(kind), kStormy);
    group.Run(Shop(kind, 12'000, 300, 240));
    int liked = 0;
    for (int user = 0; user < 100; ++user) {
      v1::RecommendRequest request;
      request.set_task(absl::StrCat("u", user));
      const Store& store = group.StoreOf(request.task());
      v1::RecommendReply reply;
      ASSERT_EQ(
          group.learner(user % 3).Recommend(request, store.Task(request.task()), store, reply),
          absl::OkStatus());
      for (const std::string& item : reply.items())
        liked += std::stoi(item.substr(1)) % 4 == user % 4;
    }
    // By chance it would be 250.
    EXPECT_GT(liked, 850);
  }
}

TEST(GroupTables, UpdatesReachEveryCopy) {
  for (const Kind kind : {Kind::kRatings, Kind::kChoices}) {
    std::vector<v1::Request> events = Shop(kind, 600);
    for (const char* text :
         {"items { item: 'new' features { numbers { key: 'price' value: 1 } } }",
          "items { item: 'i3' retired: true }",
          "items { item: 'new' features { numbers { key: 'price' value: 2 } } }"}) {
      *events.emplace_back().mutable_update_items() = Parse<v1::UpdateItemsRequest>(text);
    }
    Simulation group(OptionsOf(kind), kStormy);
    group.Run(events);
    EXPECT_EQ(group.replies()[600].update_items().added(), 1);
    for (int worker = 0; worker < kStormy.workers; ++worker) {
      const auto items = CatalogueOf(group.learner(worker));
      EXPECT_EQ(items.at("new").features().numbers().at("price"), 2);
      EXPECT_TRUE(items.at("i3").retired());
    }
  }
}

TEST(GroupTables, AWideCategoryBecomesSharedInEveryCopy) {
  std::vector<v1::Request> events = Shop(Kind::kRatings, 4000);
  for (v1::Request& event : events) {
    v1::Rows& rows = *event.mutable_observe()->mutable_rows();
    (*rows.add_named()->mutable_categories())["item"] = rows.items(0);
    rows.clear_items();
  }
  Simulation group(WithDefaults({}), kStormy);
  group.Run(events);
  for (int worker = 0; worker < kStormy.workers; ++worker) {
    v1::GetPriorReply prior;
    group.learner(worker).GetPrior(prior);
    EXPECT_EQ(prior.prior().features_size(), 1 + 32);
    v1::StatsReply::Model stats;
    group.learner(worker).GetStats(stats);
    EXPECT_EQ(stats.shared().values(), 120);
  }
}

TEST(GroupTables, WhatIsSentForAnEventDoesNotGrowWithTheCatalogue) {
  for (const Kind kind : {Kind::kRatings, Kind::kColumns, Kind::kChoices}) {
    std::array<double, 2> bytes{};
    for (const int large : {0, 1}) {
      // A fixed number of factors, since a larger catalogue would find fewer.
      Simulation group(OptionsOf(kind, kind == Kind::kRatings ? "factors { count: 6 }" : ""), {});
      group.Run(Shop(kind, 6000, 300, large == 1 ? 1'000'000 : 200));
      bytes[large] = static_cast<double>(group.log_bytes());
    }
    EXPECT_LT(bytes[1], 1.1 * bytes[0]);
  }
}

}  // namespace
}  // namespace priorstream::test
