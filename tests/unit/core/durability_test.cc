// The engine on a disk that works: restarts, eviction, purges and backups.

#include <atomic>
#include <filesystem>
#include <future>
#include <map>
#include <random>

#include "support/engines.h"
#include "support/faulty_disk.h"
#include "support/matchers.h"

namespace priorstream::test {
namespace {

class RestartTest : public testing::TestWithParam<Workload> {
 protected:
  Scratch scratch_;
  const std::string data_ = scratch_ / "data";
  const std::unique_ptr<Engine> reference_ = MustOpen();
};

TEST_P(RestartTest, TwentyRequestsWithARestartAfterEach) {
  for (std::uint64_t at = 0; at < 20; ++at) {
    FaultyDisk disk(data_);
    auto engine = MustOpen(At(data_), Quiet(disk.disk()));
    ASSERT_TRUE(GetParam().Snapshot(*engine) == GetParam().Snapshot(*reference_)) << at;
    const std::vector<v1::Request> request = GetParam().Range(at, at + 1);
    ASSERT_TRUE(SameReplies(CallAll(*engine, request), CallAll(*reference_, request)));
    // Two stops in three are unclean.
    const Tree cut = disk.AfterPowerCut(0);
    ASSERT_TRUE(engine->Close().ok());
    if (at % 3 != 0) WriteTree(cut, data_);
  }
}

TEST_P(RestartTest, EvictionAndABackupChangeNothing) {
  FaultyDisk disk(data_);
  auto engine = MustOpen(At(data_, /*memory_budget=*/1), Hasty(disk.disk()));
  const std::vector<v1::Request> first = GetParam().Range(0, 200);
  ASSERT_TRUE(SameReplies(CallAll(*engine, first), CallAll(*reference_, first)));
  Must(*engine, "backup { directory: '" + scratch_ / "backup" + "' }");
  EXPECT_EQ(StatsOf(*engine).tasks_in_memory(), 0);

  ASSERT_TRUE(Engine::Restore(scratch_ / "backup", scratch_ / "restored").ok());
  const auto restored = MustOpen(At(scratch_ / "restored"));
  const std::vector<v1::Request> second = GetParam().Range(190, 260);
  const std::vector<v1::Reply> expected = CallAll(*reference_, second);
  for (Engine* resumed : {engine.get(), restored.get()}) {
    EXPECT_TRUE(SameReplies(CallAll(*resumed, second), expected));
    EXPECT_TRUE(GetParam().Snapshot(*resumed) == GetParam().Snapshot(*reference_));
  }
  if (GetParam().options().has_trail_rows()) {
    EXPECT_GT(StatsOf(*restored).retracted_rows(), 0);
  }
}

INSTANTIATE_TEST_SUITE_P(All, RestartTest, testing::ValuesIn(AllWorkloads()),
                         testing::PrintToStringParamName());

class DurabilityTest : public testing::Test {
 protected:
  Scratch scratch_;
  const std::string data_ = scratch_ / "data";
  const std::string backup_ = scratch_ / "backup";
  const std::string take_backup_ = "backup { directory: '" + backup_ + "' }";
  const Workload& workload_ = WorkloadNamed("gaussian");
};

// Against a plain map from task to newest time and rows.
TEST_F(DurabilityTest, ExpiryFollowsEventTimeThroughEvictionAndRestarts) {
  constexpr std::int64_t kAge = 3000;
  std::mt19937 random(1);
  std::map<std::string, std::pair<std::int64_t, std::uint64_t>> alive;
  std::int64_t newest = INT64_MIN;
  std::int64_t clock = -2000;
  for (int life = 0; life < 4; ++life) {
    core::Tuning tuning = Hasty();
    tuning.journal_bytes = 16384;
    const auto engine = MustOpen(At(data_, /*memory_budget=*/1), tuning);
    Must(*engine,
         "create_model { options { family { isolation {} } "
         "expire_after_microseconds: 3000 } }");
    // Once, enough time passes for more tasks to go than one read of the queue holds.
    if (life == 2) clock += 2500;
    std::vector<v1::Request> requests(1500);
    std::vector<std::uint64_t> histories;
    for (v1::Request& request : requests) {
      const std::string id = std::to_string(random() % 4000);
      const std::int64_t time = ++clock - static_cast<int>(random() % (random() % 20 ? 9 : 5000));
      request.mutable_observe()->set_task(id);
      request.mutable_observe()->mutable_rows()->add_labels(static_cast<double>(random() % 5));
      request.mutable_observe()->mutable_rows()->add_times(time);
      auto& [task_newest, rows] = alive.try_emplace(id, time, 0).first->second;
      histories.push_back(rows++);
      task_newest = std::max(task_newest, time);
      newest = std::max(newest, time);
      std::erase_if(alive, [&](const auto& task) { return newest - task.second.first >= kAge; });
    }
    const std::vector<v1::Reply> replies = CallAll(*engine, requests);
    for (std::size_t i = 0; i < replies.size(); ++i) {
      ASSERT_TRUE(replies[i].has_observe()) << replies[i].message();
      ASSERT_EQ(replies[i].observe().history(), histories[i]) << life << " " << i;
    }
    EXPECT_EQ(StatsOf(*engine).tasks(), alive.size());
  }
}

TEST_F(DurabilityTest, TheJournalStaysShort) {
  const auto engine = MustOpen(At(data_), Hasty());
  for (int at = 0; at < 1000; at += 10) CallAll(*engine, workload_.Range(at, at + 10));
  Must(*engine, "forget_task { model: 'gaussian' task: 'none' }");
  const auto journal_bytes = [&] {
    std::size_t bytes = 0;
    for (const auto& [name, contents] : ReadTree(data_ + "/journal")) bytes += contents.size();
    return bytes;
  };
  // Of some 150,000 that were written.
  EXPECT_LT(journal_bytes(), 8 * Hasty().journal_bytes);
  ASSERT_TRUE(engine->Close().ok());
  EXPECT_LT(journal_bytes(), 100);
}

TEST_F(DurabilityTest, DeletedModelsAndTheirNumbersAreRecovered) {
  for (const bool clean : {false, true}) {
    std::filesystem::remove_all(data_);
    FaultyDisk disk(data_);
    auto engine = MustOpen(At(data_), Quiet(disk.disk()));
    CallAll(*engine, workload_.Range(0, 20));
    Must(*engine, "create_model { model: 'a' }");
    Must(*engine, "create_model { model: 'b' }");
    ASSERT_FALSE(FilesHolding(data_, "task-").empty());
    // Before the deletion's checkpoint is complete.
    Tree unclean;
    disk.OnSync([&](const std::string& path) {
      if (path.ends_with(".sst") && unclean.empty()) unclean = ReadTree(data_);
    });
    const std::string remove = "producer: 'p' sequence: 1 delete_model { model: 'gaussian' }";
    Must(*engine, remove);
    engine.reset();
    if (!clean) WriteTree(unclean, data_);

    EngineOptions options = At(data_);
    options.max_models = 1;
    engine = MustOpen(options);
    EXPECT_EQ(engine->ListModels().value().models_size(), 2);
    EXPECT_TRUE(Must(*engine, remove).duplicate());
    EXPECT_TRUE(Fails(Send(*engine, "forget_task { model: 'gaussian' task: 'none' purge: true }"),
                      Code::kNotFound, "does not exist"));
    EXPECT_TRUE(FilesHolding(data_, "task-").empty());
  }
}

TEST_F(DurabilityTest, ReadsWaitForNeitherASyncNorARefit) {
  FaultyDisk disk(data_);
  const auto engine = MustOpen(At(data_), Quiet(disk.disk()));
  CallAll(*engine, workload_.Range(0, 10));
  // The first syncs of a refit are those of the checkpoint that it scans.
  int reads = 0;
  disk.OnSync([&](const std::string& path) {
    if (!path.ends_with(".log")) return;
    std::async(std::launch::async, [&] { workload_.Snapshot(*engine); }).get();
    ++reads;
  });
  CallAll(*engine, workload_.Range(10, 14));
  EXPECT_EQ(reads, 1);
  Must(*engine, "refit { model: 'gaussian' }");
  EXPECT_GT(reads, 2);
  disk.OnSync(nullptr);
}

TEST_F(DurabilityTest, WithoutSyncAPowerCutLeavesAPrefix) {
  FaultyDisk disk(data_);
  EngineOptions options = At(data_);
  options.sync = false;
  const auto engine = MustOpen(options, Quiet(disk.disk()));
  for (const v1::Request& request : workload_.Range(0, 60)) engine->Call(request);
  const std::string copy = scratch_ / "copy";
  WriteTree(ReadTree(data_), copy);
  EXPECT_EQ(workload_.Position(*MustOpen(At(copy))), 60);

  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    WriteTree(disk.AfterPowerCut(seed), copy);
    const auto recovered = MustOpen(At(copy));
    const auto reference = MustOpen();
    CallAll(*reference, workload_.Range(0, workload_.Position(*recovered)));
    EXPECT_TRUE(workload_.Snapshot(*recovered) == workload_.Snapshot(*reference));
    EXPECT_TRUE(seed != 0 || workload_.Position(*recovered) < 60);
  }
}

TEST_F(DurabilityTest, NoTokenAndNoRefusedRowIsStored) {
  const auto engine = MustOpen(At(data_));
  Must(*engine, "token: 'secret' create_model {}");
  Must(*engine, "token: 'secret' observe { task: 'kept' rows { labels: 1 } }");
  Send(*engine, "producer: 'p' sequence: 1 observe { task: 'secret' rows { labels: nan } }");
  EXPECT_FALSE(FilesHolding(data_, "kept").empty());
  EXPECT_TRUE(FilesHolding(data_, "secret").empty());
}

class PurgeTest : public RestartTest {};

TEST_P(PurgeTest, NoFileKeepsTheIdOrTheRows) {
  // It sorts last, so that RocksDB's manifest names it.
  const std::string id = "zz-forget-me";
  const double value = 0.3141592653589793;
  const std::string value_bytes(reinterpret_cast<const char*>(&value), sizeof(value));
  const Workload& workload = GetParam();
  v1::Request observe = workload.At(30);
  ASSERT_TRUE(observe.has_observe());
  observe.clear_producer();
  observe.clear_sequence();
  observe.mutable_observe()->set_task(id);
  v1::Rows& rows = *observe.mutable_observe()->mutable_rows();
  rows.clear_weights();
  if (rows.features().empty() && rows.losses().empty()) {
    rows.mutable_weights()->Resize(rows.items_size(), value);
  } else {
    (rows.features().empty() ? rows.mutable_losses() : rows.mutable_features())->Set(0, value);
  }

  FaultyDisk disk(data_);
  auto engine = MustOpen(At(data_), Quiet(disk.disk()));
  CallAll(*engine, workload.Range(0, 30));
  ASSERT_EQ(engine->Call(observe).code(), 0);
  ASSERT_TRUE(engine->Close().ok());
  engine = MustOpen(At(data_), Quiet(disk.disk()));
  ASSERT_EQ(engine->Call(observe).code(), 0);
  ASSERT_GE(FilesHolding(data_, id).size(), 3);
  ASSERT_FALSE(FilesHolding(data_, value_bytes).empty());

  // As if the first attempt had been cut off before its purge.
  const std::string forget = "producer: 'p' sequence: 1 forget_task { model: '" + workload.model() +
                             "' task: '" + id + "' ";
  EXPECT_TRUE(Must(*engine, forget + "}").forget_task().forgotten());
  const std::string before = workload.Snapshot(*engine);
  EXPECT_TRUE(Must(*engine, forget + "purge: true }").duplicate());
  WriteTree(disk.AfterPowerCut(0), scratch_ / "cut");
  for (const std::string& directory : {data_, scratch_ / "cut"}) {
    EXPECT_EQ(FilesHolding(directory, id), std::vector<std::string>());
    EXPECT_EQ(FilesHolding(directory, value_bytes), std::vector<std::string>());
  }
  EXPECT_TRUE(workload.Snapshot(*engine) == before);
  EXPECT_TRUE(workload.Snapshot(*MustOpen(At(scratch_ / "cut"))) == before);
}

INSTANTIATE_TEST_SUITE_P(All, PurgeTest, testing::ValuesIn(AllWorkloads()),
                         testing::PrintToStringParamName());

TEST_F(DurabilityTest, OnlyAPurgeSettlesWhatWasForgottenAndRecoveryRepeatsThat) {
  FaultyDisk disk(data_);
  const auto engine = MustOpen(At(data_), Quiet(disk.disk()));
  // Past the warm-up, in which each ForgetTask brings a version.
  CallAll(*engine, workload_.Range(0, 800));
  const std::uint64_t version = StatsOf(*engine).prior_version();
  const std::string forget = "forget_task { model: 'gaussian' ";
  ASSERT_TRUE(Must(*engine, forget + "task: 'task-10' }").forget_task().forgotten());
  EXPECT_EQ(StatsOf(*engine).prior_version(), version);
  WriteTree(ReadTree(data_), scratch_ / "forgotten");
  EXPECT_TRUE(workload_.Snapshot(*MustOpen(At(scratch_ / "forgotten"))) ==
              workload_.Snapshot(*engine));

  // Before the purge's checkpoint is complete.
  Tree unclean;
  disk.OnSync([&](const std::string& path) {
    if (path.ends_with(".sst") && unclean.empty()) unclean = ReadTree(data_);
  });
  Must(*engine, forget + "task: 'none' purge: true }");
  EXPECT_GT(StatsOf(*engine).prior_version(), version);
  WriteTree(unclean, scratch_ / "purged");
  EXPECT_TRUE(workload_.Snapshot(*MustOpen(At(scratch_ / "purged"))) ==
              workload_.Snapshot(*engine));
  ASSERT_TRUE(engine->Close().ok());
}

TEST_F(DurabilityTest, ItemsAreBackedUpFromMemoryAndGoWithTheirModel) {
  const Workload& workload = WorkloadNamed("items");
  const auto memory = MustOpen();
  CallAll(*memory, workload.Range(0, 100));
  Must(*memory, take_backup_);
  ASSERT_TRUE(Engine::Restore(backup_, data_).ok());
  const auto engine = MustOpen(At(data_));
  const std::vector<v1::Request> more = workload.Range(100, 140);
  EXPECT_TRUE(SameReplies(CallAll(*engine, more), CallAll(*memory, more)));

  ASSERT_FALSE(FilesHolding(data_ + "/state", "item-").empty());
  Must(*engine, "delete_model { model: 'items' }");
  Send(*engine, "forget_task { task: 'none' purge: true }");
  EXPECT_TRUE(FilesHolding(data_, "item-").empty());
}

TEST_F(DurabilityTest, BackupsAndPurgesUnderLoadKeepAPrefix) {
  for (const bool durable : {true, false}) {
    const auto engine = durable ? MustOpen(At(data_, /*memory_budget=*/1), Hasty()) : MustOpen();
    CallAll(*engine, workload_.Range(0, 50));
    Must(*engine, "create_model { model: 'other' }");
    std::atomic<bool> done = false;
    auto writer = std::async(std::launch::async, [&] {
      for (std::uint64_t at = 50; !done; at += 5) CallAll(*engine, workload_.Range(at, at + 5));
    });
    auto reader = std::async(std::launch::async, [&] {
      while (!done) workload_.Snapshot(*engine);
    });
    Must(*engine, "forget_task { model: 'other' task: 'none' purge: true }");
    const std::uint64_t before = workload_.Position(*engine);
    const std::uint64_t bytes = Must(*engine, take_backup_).backup().bytes();
    done = true;
    EXPECT_EQ(ReadTree(backup_).begin()->second.size(), bytes);

    const std::string restored_path = scratch_ / (durable ? "a" : "b");
    ASSERT_TRUE(Engine::Restore(backup_, restored_path).ok());
    const auto restored = MustOpen(At(restored_path));
    EXPECT_GE(workload_.Position(*restored), before);
    const auto reference = MustOpen();
    CallAll(*reference, workload_.Range(0, workload_.Position(*restored)));
    EXPECT_TRUE(workload_.Snapshot(*restored) == workload_.Snapshot(*reference));
    std::filesystem::remove_all(backup_);
  }
}

TEST_F(DurabilityTest, BackupAndRestoreOverwriteNothing) {
  auto engine = MustOpen(At(data_));
  CallAll(*engine, workload_.Range(0, 10));
  Must(*engine, take_backup_);
  const Tree saved = ReadTree(backup_);
  std::filesystem::create_directory_symlink(scratch_ / "nowhere", scratch_ / "link");
  for (const std::string& taken : {backup_, backup_ + "/priorstream.backup", scratch_ / "link"}) {
    EXPECT_TRUE(Fails(Send(*engine, "backup { directory: '" + taken + "' }"), Code::kAlreadyExists,
                      "exists"));
  }
  EXPECT_TRUE(Fails(Send(*engine, "backup { directory: '" + data_ + "/state/copy' }"),
                    Code::kInvalidArgument, "within the data directory"));
  EXPECT_EQ(ReadTree(backup_), saved);

  EXPECT_TRUE(Fails(Engine::Restore(backup_, data_), Code::kFailedPrecondition, "in use"));
  engine.reset();
  EXPECT_TRUE(Fails(Engine::Restore(backup_, data_), Code::kAlreadyExists, "holds data"));
  EXPECT_TRUE(Fails(Engine::Restore(data_, scratch_ / "new"), Code::kNotFound, "does not exist"));
}

TEST_F(DurabilityTest, ADirectoryHasOneEngineAndIsMadeOnlyIfWanted) {
  EngineOptions options = At(data_);
  options.create_if_missing = false;
  EXPECT_TRUE(Fails(Engine::Open(options).status(), Code::kNotFound, data_));
  EXPECT_FALSE(std::filesystem::exists(data_));

  const auto first = MustOpen(At(data_));
  EXPECT_TRUE(Fails(Engine::Open(At(data_ + "/.")).status(), Code::kFailedPrecondition, "in use"));
  ASSERT_TRUE(first->Close().ok());
  EXPECT_TRUE(Engine::Open(options).ok());
}

TEST_F(DurabilityTest, ANewerFormatIsRefusedAndLeftAlone) {
  MustOpen(At(data_));
  Tree files = ReadTree(data_);
  files["FORMAT"] = "priorstream data 3\n";
  WriteTree(files, data_);
  EXPECT_TRUE(Fails(Engine::Open(At(data_)).status(), Code::kFailedPrecondition, "version 3"));
  EXPECT_EQ(ReadTree(data_), files);
}

TEST_F(DurabilityTest, AJournalIsAppliedByLaterReleasesAndRefusedByEarlierOnes) {
  const auto release = [](const char* version) {
    core::Tuning tuning = Quiet();
    tuning.release = version;
    return tuning;
  };
  auto engine = MustOpen(At(data_), release("0.9.0"));
  CallAll(*engine, workload_.Range(0, 30));
  const std::string expected = workload_.Snapshot(*engine);
  const Tree unclean = ReadTree(data_);
  engine.reset();
  EXPECT_TRUE(workload_.Snapshot(*MustOpen(At(data_), release("0.8.0"))) == expected);

  WriteTree(unclean, data_);
  EXPECT_TRUE(Fails(core::OpenEngine(At(data_), release("0.8.0")).status(),
                    Code::kFailedPrecondition, "later release \"0.9.0\""));
  EXPECT_EQ(ReadTree(data_), unclean);
  EXPECT_TRUE(workload_.Snapshot(*MustOpen(At(data_), release("0.10.0"))) == expected);
}

}  // namespace
}  // namespace priorstream::test
