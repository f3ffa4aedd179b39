// What every model with items must do with its catalogue.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <string>
#include <vector>

#include "support/files.h"
#include "unit/conformance/subject.h"

namespace priorstream::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

std::string ItemName(int item) { return absl::StrCat("item ", item); }

// Tasks and items are odd or even, and each task likes the items of its own kind.
class Lists : public testing::TestWithParam<Configuration> {
 protected:
  static constexpr int kTasks = 30;
  static constexpr int kItems = 40;

  bool choice() const { return options_.loss().has_choice(); }

  void AddRow(int task, int item, v1::Rows& rows) {
    rows.add_items(ItemName(item));
    if (choice()) return;
    const double score =
        ((item + task) % 2 == 0 ? 1 : -1) + 0.02 * (item % 20) + 0.5 * dice_.Normal();
    rows.add_labels(options_.loss().has_squared() ? score : score > 0 ? 1 : 0);
  }

  v1::Request Event(int task, int item) {
    v1::ObserveRequest request;
    request.set_task(TaskName(task));
    AddRow(task, item, *request.mutable_rows());
    had_[task].insert(ItemName(item));
    return AsRequest(request);
  }

  // No task has the items whose numbers end as its own does.
  std::vector<v1::Request> Events(int count) {
    std::vector<v1::Request> events;
    while (std::ssize(events) < count) {
      const int task = dice_.Below(kTasks);
      const int item = choice() ? dice_.Below(kItems / 2) * 2 + task % 2 : dice_.Below(kItems);
      if (item % 10 / 2 != task % 10 / 2) events.push_back(Event(task, item));
    }
    return events;
  }

  void Learn(const std::vector<v1::Request>& events) {
    for (const v1::Reply& reply : CallAll(*engine_, events))
      ASSERT_EQ(reply.code(), 0) << reply.message();
  }

  static v1::RecommendReply Ask(Service& service, const std::string& request) {
    return Must(service, "recommend { " + request + " }").recommend();
  }
  v1::RecommendReply Ask(const std::string& request) { return Ask(*engine_, request); }

  static std::vector<v1::Reply> Everything(Service& service) {
    std::vector<v1::Reply> replies = Readable(service, kTasks);
    replies.push_back(Must(service, "list_items { want_embeddings: true }"));
    for (const int task : {0, 1, kTasks}) {
      replies.push_back(Must(service, "recommend { task: '" + TaskName(task) + "' }"));
    }
    return replies;
  }

  // Many items that nobody has had, so that a search has some to pass over.
  static v1::Request Newcomers(int count) {
    v1::Request request;
    for (int item = 0; item < kItems + count; ++item) {
      v1::UpdateItemsRequest::Update& update = *request.mutable_update_items()->add_items();
      update.set_item(ItemName(item));
      (*update.mutable_features()->mutable_categories())["kind"] = absl::StrCat(item % 2);
      (*update.mutable_features()->mutable_numbers())["rank"] = item % 20 + 0.001 * item;
    }
    return request;
  }

  const v1::ModelOptions options_ = Parse<v1::ModelOptions>(GetParam().options);
  const std::unique_ptr<Engine> engine_ = EngineWith(GetParam().options);
  std::map<int, std::set<std::string>> had_;
  Dice dice_{3};
};

TEST_P(Lists, RecommendIsRankOverAllThatTheTaskHasNotHad) {
  Learn(Events(500));
  Ask("task: 'task 0'");
  // What was searched before has changed since.
  Learn({Newcomers(300)});
  Learn(Events(300));
  const v1::ListItemsReply catalogue = engine_->ListItems().value();
  ASSERT_EQ(catalogue.items_size(), kItems + 300);
  for (const char* policy : {"POLICY_MEAN", "POLICY_UPPER_BOUND", "POLICY_THOMPSON"}) {
    for (const int task : {0, 1, kTasks}) {
      const std::string common =
          absl::StrCat("task: '", TaskName(task), "' k: 10 seed: 4 policy: ", policy);
      auto rank = Parse<v1::RankRequest>(common);
      for (const auto& item : catalogue.items()) {
        if (!had_[task].contains(item.item())) rank.mutable_candidates()->add_items(item.item());
      }
      const v1::RankReply ranked = engine_->Rank(rank).value();
      const v1::RecommendReply found = Ask(common);
      ASSERT_EQ(found.items_size(), 10) << common;
      for (int i = 0; i < 10; ++i) {
        EXPECT_NEAR(found.scores(i), ranked.scores(i), 1e-5) << common << ", place " << i;
        EXPECT_FALSE(had_[task].contains(found.items(i))) << common;
      }
    }
  }
}

TEST_P(Lists, WhatATaskHasHadStaysOutWhenItIsOlderThanTheTrail) {
  Learn(Events(200));
  std::vector<v1::Request> events = {Event(kTasks, 0), Event(kTasks, 1)};
  for (int i = 0; i < 150; ++i) events.push_back(Event(kTasks, 2 + i % 2));
  Learn(events);
  const std::string whole = "task: 'task 30' k: 1000 ";
  const int all = Ask(whole + "include_had: true").items_size();
  EXPECT_EQ(all, engine_->ListItems().value().items_size());
  const v1::RecommendReply rest = Ask(whole);
  EXPECT_EQ(rest.items_size(), all - 4);
  for (int item = 0; item < 4; ++item) EXPECT_THAT(rest.items(), Not(Contains(ItemName(item))));

  Forget(*engine_, kTasks);
  Learn({Event(kTasks, 5)});
  EXPECT_EQ(Ask(whole).items_size(), engine_->ListItems().value().items_size() - 1);
}

TEST_P(Lists, ItemsAreAllowedExcludedRetiredAndRestored) {
  Learn(Events(400));
  const std::string allow = "allow { items: ['item 1', 'item 2', 'item 3', 'item 2', 'typo'] } ";
  EXPECT_THAT(Ask(allow).items(), UnorderedElementsAre("item 1", "item 2", "item 3"));
  EXPECT_THAT(Ask(allow).unknown_items(), ElementsAre("typo"));
  EXPECT_THAT(Ask("allow {}").items(), IsEmpty());
  EXPECT_THAT(Ask(allow + "exclude: ['item 2', 'typo']").items(),
              UnorderedElementsAre("item 1", "item 3"));
  EXPECT_THAT(Ask(allow + "context { items: 'item 3' " + (choice() ? "}" : "labels: 1 }")).items(),
              UnorderedElementsAre("item 1", "item 2"));

  const v1::RecommendReply before = Ask("k: 11");
  const std::string first = "update_items { items { item: '" + before.items(0) + "' retired: ";
  EXPECT_EQ(Must(*engine_, first + "true } }").update_items().added(), 0);
  EXPECT_THAT(Ask("").items(), ElementsAreArray(before.items().begin() + 1, before.items().end()));
  Must(*engine_, first + "false } }");
  EXPECT_EQ(Bytes(Ask("k: 11")), Bytes(before));
  EXPECT_THAT(Ask("task: 'nobody' k: 11").items(), ElementsAreArray(before.items()));
}

TEST_P(Lists, PartsSumToTheScore) {
  Learn(Events(800));
  const auto sum = [](const v1::Parts& parts) {
    return std::accumulate(parts.feature_parts().begin(), parts.feature_parts().end(),
                           parts.prior() + parts.history() + parts.item() + parts.tastes());
  };
  for (const std::string task : {"task 0", "nobody"}) {
    const v1::RecommendReply reply = Ask("want_parts: true task: '" + task + "'");
    ASSERT_EQ(reply.parts_size(), reply.items_size());
    ASSERT_GE(reply.parts_size(), 4);
    for (int i = 0; i < reply.parts_size(); ++i) {
      EXPECT_NEAR(sum(reply.parts(i)), reply.scores(i), 1e-9);
      if (task != "nobody") continue;
      EXPECT_EQ(reply.parts(i).history(), 0);
      EXPECT_EQ(reply.parts(i).tastes(), 0);
    }
  }
}

TEST_P(Lists, CountsFollowWhatIsLearnedTakenBackAndForgotten) {
  const std::vector<v1::Request> events = Events(600);
  Learn(events);
  v1::RetractRequest retract;
  retract.set_task(events.back().observe().task());
  *retract.mutable_rows() = events.back().observe().rows();
  ASSERT_TRUE(engine_->Retract(retract).ok());
  Forget(*engine_, 3);
  std::map<std::string, std::uint64_t> expected;
  for (std::size_t i = 0; i + 1 < events.size(); ++i) {
    if (events[i].observe().task() != TaskName(3)) ++expected[events[i].observe().rows().items(0)];
  }
  std::map<std::string, std::uint64_t> found;
  auto page = Parse<v1::ListItemsRequest>("limit: 7");
  do {
    const v1::ListItemsReply reply = engine_->ListItems(page).value();
    for (const auto& item : reply.items()) found[item.item()] += item.rows();
    page.set_start(reply.next());
  } while (page.start() != 0);
  EXPECT_EQ(found, expected);

  for (int task = 0; task < kTasks; ++task) Forget(*engine_, task);
  EXPECT_THAT(Ask("").items(), IsEmpty());
}

TEST_P(Lists, ARefusedUpdateChangesNoItem) {
  Learn(Events(50));
  const std::vector<v1::Reply> before = Everything(*engine_);
  const std::string good =
      "update_items { items { item: 'new' } items { item: 'item 2' retired: true } ";
  EXPECT_TRUE(Fails(Send(*engine_, good + "items {} }"), Code::kInvalidArgument, "items[2].item"));
  EXPECT_TRUE(Fails(
      Send(*engine_, good + "items { item: 'a' features { numbers { key: 'x' value: nan } } } }"),
      Code::kInvalidArgument, "items[2].features"));
  EXPECT_TRUE(Fails(Send(*engine_, "list_items { items: 'new' }"), Code::kNotFound, "new"));
  EXPECT_TRUE(Fails(Send(*engine_, "recommend { k: 10001 }"), Code::kInvalidArgument, "10000"));
  EXPECT_TRUE(SameReplies(Everything(*engine_), before));
  EXPECT_THAT(Must(*engine_, "rank {}").rank().warning(), testing::HasSubstr("Recommend"));
}

TEST_P(Lists, BatchesThreadsAndRestartsChangeNoList) {
  std::vector<v1::Request> requests = Events(700);
  requests.push_back(Newcomers(5));
  // One request that is longer than a slice of the sweep, and than the trail.
  v1::ObserveRequest longer = Event(0, 2).observe();
  for (int i = 0; i < 300; ++i) AddRow(0, 2 + 2 * (i % 4), *longer.mutable_rows());
  requests.push_back(AsRequest(longer));
  requests.push_back(ParseRequest("forget_task { task: 'task 4' }"));
  for (const v1::Request& request : Events(300)) requests.push_back(request);
  std::vector<v1::Reply> expected;
  expected.reserve(requests.size());
  for (const v1::Request& request : requests) expected.push_back(engine_->Call(request));

  const Scratch directory;
  EngineOptions options = WithThreads(3);
  options.data_dir = directory / "data";
  options.sync = false;
  std::unique_ptr<Engine> batched = EngineWith(GetParam().options, options);
  std::vector<v1::Reply> replies(requests.size());
  for (std::size_t begin = 0; begin < requests.size(); begin += 290) {
    const std::size_t size = std::min<std::size_t>(290, requests.size() - begin);
    batched->CallMany(std::span(requests).subspan(begin, size),
                      std::span(replies).subspan(begin, size));
    ASSERT_EQ(batched->Close(), absl::OkStatus());
    batched.reset();
    batched = Engine::Open(options).value();
  }
  EXPECT_TRUE(SameReplies(replies, expected));
  EXPECT_TRUE(SameReplies(Everything(*batched), Everything(*engine_)));
}

std::vector<Configuration> WithTastes() {
  return {{"Squared", "items {} trail_rows: 48"},
          {"Fading", "items {} trail_rows: 48 factors { count: 9 } task_half_life { rows: 40 }"},
          {"Logistic", "loss { logistic {} } items {} trail_rows: 48"},
          {"Choice", "loss { choice {} } trail_rows: 48"}};
}

INSTANTIATE_TEST_SUITE_P(Tastes, Lists, testing::ValuesIn(WithTastes()),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Effects, Lists,
                         testing::Values(Configuration{
                             "Poisson", "loss { poisson {} } items {} trail_rows: 48"}),
                         testing::PrintToStringParamName());

class PersonalLists : public Lists {};

TEST_P(PersonalLists, TasksAndItemsFindTheirOwnKind) {
  Learn(Events(2000));
  const auto kind = [](const std::string& item) { return (item.back() - '0') % 2; };
  for (int task = 0; task < kTasks; ++task) {
    const v1::RecommendReply reply = Ask("k: 4 task: '" + TaskName(task) + "'");
    ASSERT_EQ(reply.items_size(), 4);
    for (const std::string& item : reply.items()) EXPECT_EQ(kind(item), task % 2) << task << item;
  }
  for (const int item : {0, 7}) {
    const v1::Reply like = Must(*engine_, "similar_items { k: 5 item: '" + ItemName(item) + "' }");
    ASSERT_EQ(like.similar_items().items_size(), 5);
    for (const std::string& other : like.similar_items().items()) {
      EXPECT_EQ(kind(other), item % 2);
      EXPECT_NE(other, ItemName(item));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Tastes, PersonalLists, testing::ValuesIn(WithTastes()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace priorstream::test
