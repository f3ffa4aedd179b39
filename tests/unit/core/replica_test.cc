// Replicas of one log, which take turns to keep a copy of their database up to date.

#include "core/replica.h"

#include <array>
#include <future>
#include <map>

#include "api/messages.h"
#include "support/engines.h"
#include "support/matchers.h"

namespace priorstream::test {
namespace {

using Copy = std::map<std::string, std::string, std::less<>>;

// A request's place in the log is the number of those before it.
class Replicated final : public Service {
 public:
  Replicated(const Copy& copy, std::int64_t offset, std::size_t memory_budget) {
    store::Changes changes;
    for (const auto& [key, value] : copy) changes.Put(key, value);
    core::Replica::SetPosition({offset}, changes);
    EXPECT_TRUE(database_->Commit(changes).ok());
    EXPECT_TRUE(core::Replica::Complete(*database_).ok());
    replica_ = core::Replica::Load(*database_, At("", memory_budget)).value();
  }

  core::Replica& replica() { return *replica_; }

  void CallMany(std::span<const v1::Request> requests, std::span<v1::Reply> replies) override {
    if (!IsChange(requests[0])) {
      for (std::size_t i = 0; i < requests.size(); ++i) replica_->Read(requests[i], replies[i]);
      return;
    }
    std::vector<core::Replica::Position> positions(requests.size());
    std::int64_t offset = replica_->position().offset;
    for (core::Replica::Position& position : positions) position.offset = ++offset;
    EXPECT_TRUE(replica_->Apply(requests, positions, replies).ok());
  }

  // Brings a copy on from `offset`, and returns where it then is.
  std::int64_t Update(std::int64_t offset, Copy& copy) {
    core::Replica::Snapshot snapshot = replica_->Checkpoint().value();
    const auto take = [&](std::string_view key, std::optional<std::string_view> value) {
      if (value) copy[std::string(key)] = *value;
      if (!value) copy.erase(std::string(key));
      return absl::OkStatus();
    };
    EXPECT_TRUE(snapshot.ChangesSince(offset, take).ok());
    return snapshot.position.offset;
  }

  // As of the last checkpoint.
  std::vector<std::string> Keys() const {
    std::vector<std::string> keys;
    store::Cursor cursor = database_->Scan("", core::kEndKey);
    while (cursor.Next()) keys.emplace_back(cursor.key());
    return keys;
  }

 private:
  const std::unique_ptr<store::Database> database_ = store::Database::InMemory().value();
  std::unique_ptr<core::Replica> replica_;
};

class ReplicaTest : public testing::TestWithParam<Workload> {};

TEST_P(ReplicaTest, EitherBringsTheCopyOnAndAThirdGoesOnFromIt) {
  const auto reference = MustOpen();
  std::array<Replicated, 2> replicas = {{{{}, 0, 0}, {{}, 0, /*memory_budget=*/1}}};
  Copy copy;
  std::int64_t offset = 0;
  for (std::uint64_t round = 0; round < 4; ++round) {
    const std::vector<v1::Request> requests = GetParam().Range(40 * round, 40 * (round + 1));
    const std::vector<v1::Reply> expected = CallAll(*reference, requests);
    // Its checkpoint falls wherever it happens to, and never where the other's do.
    auto update =
        std::async(std::launch::async, [&] { return replicas[round % 2].Update(offset, copy); });
    for (Replicated& each : replicas) ASSERT_TRUE(SameReplies(CallAll(each, requests), expected));
    offset = update.get();
    for (Replicated& each : replicas) ASSERT_TRUE(each.replica().Settle(offset).ok());
  }
  Replicated third(copy, offset, 0);
  if (offset < 160) CallAll(third, GetParam().Range(offset, 160));
  for (Replicated* each : {&replicas[0], &replicas[1], &third}) {
    EXPECT_TRUE(GetParam().Snapshot(*each) == GetParam().Snapshot(*reference));
  }

  CallAll(third, {ParseRequest("delete_model { model: '" + GetParam().model() + "' }")});
  third.Update(offset, copy);
  ASSERT_EQ(copy.size(), 1);
  EXPECT_EQ(copy.begin()->first, core::kCatalogKey);
}

TEST_P(ReplicaTest, AStandbyLeavesNoKeyInTheCopyThatOnlyTheFormerHadStored) {
  for (const bool deletes : {false, true}) {
    Replicated former({}, 0, 0);
    Replicated standby({}, 0, 0);
    Copy copy;
    CallAll(former, GetParam().Range(0, 40));
    const std::int64_t offset = former.Update(0, copy);
    CallAll(standby, GetParam().Range(0, 80));
    if (deletes) {
      CallAll(standby, {ParseRequest("delete_model { model: '" + GetParam().model() + "' }")});
    }
    const std::int64_t end = standby.Update(offset, copy);
    EXPECT_EQ(Replicated(copy, end, 0).Keys(), standby.Keys());
  }
}

INSTANTIATE_TEST_SUITE_P(All, ReplicaTest, testing::ValuesIn(AllWorkloads()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace priorstream::test
