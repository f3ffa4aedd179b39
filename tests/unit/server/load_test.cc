// What keeps one request from costing the others: room, exceptions, and counts that only grow.
#include <future>
#include <list>

#include "priorstream/limits.h"
#include "server/log.h"
#include "server/reply_size.h"
#include "server/room.h"
#include "server/row_counts.h"
#include "unit/server/fixture.h"

namespace priorstream::server {
namespace {

using Loaded = ServedTest;

constexpr std::size_t kMiB = std::size_t{1} << 20;

Clock::time_point Arrival(int place) { return Clock::time_point(milliseconds(place)); }

TEST(Rooms, WhenFullHoldUpOnlyLaterRequestsOfTheSameLane) {
  Room room(4 * kMiB);
  Room::Lease full = room.Await(5 * kMiB, Arrival(2));
  auto later = std::async([&] { room.Await(kMiB, Arrival(3)); });
  room.Await(Room::kLittle, Arrival(4));
  room.Await(Room::kVeryLarge + 1, Arrival(4));
  room.Await(kMiB, Arrival(1));
  EXPECT_EQ(later.wait_for(milliseconds(50)), std::future_status::timeout);
  full.Shrink(3 * kMiB);
  later.get();
}

TEST(Rooms, LetABatchGrowIntoHalfOfALane) {
  Room room(8 * kMiB);
  Room::Lease first;
  Room::Lease second;
  EXPECT_TRUE(room.TryGrow(first, 3 * kMiB, Arrival(1)));
  EXPECT_FALSE(room.TryGrow(first, 5 * kMiB, Arrival(1)));
  EXPECT_TRUE(room.TryGrow(second, Room::kLittle, Arrival(2)));
  EXPECT_FALSE(room.TryGrow(second, 2 * kMiB, Arrival(2)));
  first = {};
  EXPECT_TRUE(room.TryGrow(second, 2 * kMiB, Arrival(2)));
}

TEST(Rooms, AreFoundForTheLongestListsThatAFewBytesCanAskFor) {
  const auto room = [](const char* request) { return RoomForReply(FromText(request), 0); };
  EXPECT_LE(room("recommend { task: 'ann' }"), Room::kLittle);
  EXPECT_LE(room("similar_items { item: 'a' }"), Room::kLittle);
  EXPECT_EQ(room("update_items { items { item: 'a' } }"), 0);
  EXPECT_EQ(room("recommend { k: 10001 want_parts: true }"), 0);

  const std::size_t ids = limits::kListedItems * limits::kNameBytes;
  EXPECT_GT(room("recommend { k: 10000 }"), ids);
  EXPECT_GT(room("similar_items { k: 10000 }"), ids);
  EXPECT_GT(room("recommend { k: 10000 want_parts: true }"), ids + limits::kPartsBytes);
  EXPECT_GT(room("predict { rows { count: 100 } want_parts: true }"), limits::kPartsBytes);
  EXPECT_GT(room("list_items { items: 'a' }"), limits::kFeatures * limits::kNameBytes);
  EXPECT_EQ(room("list_items {}"), limits::kFrameBytes);
  EXPECT_TRUE(IsLikelyLittle(FromText("recommend { k: 10 want_parts: true }")));
  EXPECT_FALSE(IsLikelyLittle(FromText("recommend { k: 10000 }")));
}

TEST_F(Loaded, LargeRepliesWaitForUnreadOnesAndSmallOnesDoNot) {
  options_.max_queued_bytes = 2 * kMiB;
  options_.stall_timeout = milliseconds(0);
  Start();
  auto deaf = std::make_unique<Wire>(address_);
  deaf->Send(Framed(Prediction(400'000)));
  while (service_.calls() == 0) std::this_thread::sleep_for(milliseconds(5));
  std::list<Wire> waiting;
  for (int i = 0; i < 5; ++i) waiting.emplace_back(address_).Send(Framed(Prediction(400'000)));
  EXPECT_EQ(Connect()->Call(Prediction(1)).code(), 0);
  v1::Request posterior = Prediction(1);
  posterior.mutable_predict()->set_want_posterior(true);
  EXPECT_EQ(Connect()->Call(posterior).code(), 0);
  std::this_thread::sleep_for(milliseconds(50));
  EXPECT_EQ(service_.calls(), 3);
  deaf.reset();
  std::vector<std::jthread> readers;
  for (Wire& wire : waiting) {
    readers.emplace_back(
        [&wire] { EXPECT_EQ(wire.Receive().predict().predictions().mean_size(), 400'000); });
  }
}

TEST_F(Loaded, AnExceptionFailsAReadAndEndsAChangesConnection) {
  Start();
  Wire wire(address_);
  v1::Request read = Prediction(1);
  read.mutable_predict()->set_model("huge");
  wire.Send(Framed(read));
  EXPECT_EQ(CodeOf(wire.Receive()), absl::StatusCode::kResourceExhausted);
  v1::Request change = Observation("t");
  change.mutable_observe()->set_model("huge");
  wire.Send(Framed(change));
  EXPECT_EQ(wire.ReceiveToEnd(), "");

  const std::string json = "Content-Type: application/json\r\n";
  EXPECT_TRUE(Has(Http("POST /v1/Predict", json, R"({"model": "huge"})"), "out of memory"));
  EXPECT_EQ(Http("POST /v1/Observe", json, R"({"model": "huge"})"), "");
  EXPECT_TRUE(Has(Http("GET /metrics"), R"(reason="failed"} 2)"));
  EXPECT_EQ(Connect()->Call(Observation("t")).code(), 0);
}

// As after a roll-back, or on a worker with no partitions: `Stats` says 0.
TEST_F(Loaded, RowsTotalIsNotTheServicesFigure) {
  Start();
  server_->CountRows("default", 7);
  EXPECT_TRUE(Has(Http("GET /metrics"), "priorstream_rows_total{model=\"default\"} 7\n"));
}

TEST_F(Loaded, WildRowsTotalFollowsTheServicesFigure) {
  Start();
  ASSERT_EQ(Connect()->Call(Observation("t")).code(), 0);
  EXPECT_TRUE(Has(Http("GET /metrics"), "priorstream_wild_rows_total{model=\"default\"} 1\n"));
}

TEST(RowsTotal, WildRowsNeverFall) {
  RowCounts counts;
  EXPECT_EQ(counts.FollowWild("m", 5), 5);
  EXPECT_EQ(counts.FollowWild("m", 4), 5);
  counts.Deleted("m");
  counts.Created("m");
  EXPECT_EQ(counts.FollowWild("m", 2), 7);
}

TEST(RowsTotal, SumsHideARollbackAndShowANewStart) {
  RowCounts counts;
  EXPECT_EQ(counts.FollowSums("m", {100, 1e18}), (RowCounts::Sums{100, 1e18}));
  EXPECT_EQ(counts.FollowSums("m", {98, 1e18}), (RowCounts::Sums{100, 1e18}));
  EXPECT_EQ(counts.FollowSums("m", {70, 3}), (RowCounts::Sums{70, 3}));
}

TEST(RowsTotal, ForgetsOnlyTheOldestOfTheDeleted) {
  RowCounts counts;
  for (const char* model : {"made anew", "gone", "0"}) counts.Add(model, 3);
  counts.Deleted("made anew");
  counts.Created("made anew");
  counts.Deleted("gone");
  for (std::size_t i = 0; i < RowCounts::kRetired; ++i) counts.Deleted(std::to_string(i));
  EXPECT_EQ(counts.Of("made anew"), 3);
  EXPECT_EQ(counts.Of("gone"), 0);
  EXPECT_EQ(counts.Of("0"), 3);
}

TEST(Escapes, LeaveOrdinaryTextAndKeepTheRestDistinct) {
  for (const char* plain : {"clicks", "café £", R"(DOMAIN\xavier "x")", "\\"}) {
    EXPECT_EQ(EscapeControls(plain), plain);
  }
  EXPECT_EQ(EscapeControls(std::string("\r\x1b\0\x7f", 4)), R"(\x0d\x1b\x00\x7f)");
  EXPECT_EQ(EscapeControls("\u009b\u2028"), R"(\xc2\x9b\xe2\x80\xa8)");
  EXPECT_EQ(EscapeControls(R"(\x0d)"), R"(\x5cx0d)");
}

}  // namespace
}  // namespace priorstream::server
