// Files that each format version wrote, which every later release must read. They hold a model of
// every kind that it had.

#include <csignal>
#include <fstream>
#include <set>

#include "api/defaults.h"
#include "google/protobuf/util/delimited_message_util.h"
#include "google/protobuf/util/message_differencer.h"
#include "replay/recording.h"
#include "store/directory.h"
#include "support/engines.h"
#include "support/faulty_disk.h"
#include "support/files.h"
#include "support/matchers.h"

namespace priorstream::test {
namespace {

constexpr std::uint64_t kCrashedAfter = 60;
constexpr const char* kDeletion = "producer: 'p' sequence: 1 delete_model { model: 'deleted' }";

std::string Golden(int version, const std::string& name) {
  return GOLDEN_DIR "/v" + std::to_string(version) + "/" + name;
}

// What the engine says it has stored. Posteriors are left out: they are computed
// from that, and a release may compute them better.
std::vector<v1::Reply> StoredState(int version, Engine& engine) {
  std::vector<v1::Reply> replies = {Must(engine, "list_models {}"), Must(engine, "stats {}")};
  replies[1].mutable_stats()->clear_memory_bytes();
  for (auto& model : *replies[1].mutable_stats()->mutable_models()) model.clear_tasks_in_memory();
  const v1::ListModelsReply list = replies[0].list_models();
  for (const auto& model : list.models()) {
    const std::string named = "model: '" + model.name() + "'";
    replies.push_back(Must(engine, "get_prior {" + named + "}"));
    replies.back().mutable_get_prior()->clear_theorem_obstacles();
    // Two have only five tasks, and one has lost its early ones.
    const bool few = model.name() == "trail" || model.name() == "columns";
    const char* id = few ? "task-3" : model.name() == "changing" ? "task-60" : "task-10";
    const v1::Reply task = Must(engine, "get_task {" + named + " task: '" + id + "' }");
    v1::GetTaskReply& kept = *replies.emplace_back().mutable_get_task();
    kept.set_rows(task.get_task().rows());
    *kept.mutable_cache() = task.get_task().cache();
    if (version > 1 && model.options().has_items()) {
      replies.push_back(Must(engine, "list_items {" + named + " want_embeddings: true }"));
    }
  }
  return replies;
}

// For each model its counts, and then each task's rows and a prediction for it.
std::vector<v1::Reply> LearnedState(Engine& engine) {
  constexpr int kTasks = 34;
  std::vector<v1::Reply> replies;
  const v1::StatsReply stats = engine.Stats().value();
  for (const v1::StatsReply::Model& model : stats.models()) {
    *replies.emplace_back().mutable_stats()->add_models() = model;
    v1::Request request;
    v1::PredictRequest& predict = *request.mutable_predict();
    predict.set_model(model.name());
    const Workload& workload = WorkloadNamed(model.name());
    *predict.mutable_rows() = workload.At(30).observe().rows();
    for (int task = 0; task < kTasks; ++task) {
      predict.set_task("task-" + std::to_string(task));
      const v1::Reply reply = engine.Call(request);
      EXPECT_TRUE(reply.has_predict()) << reply.message();
      v1::PredictReply& kept = *replies.emplace_back().mutable_predict();
      kept.set_history(reply.predict().history());
      *kept.mutable_predictions()->mutable_mean() = reply.predict().predictions().mean();
      *kept.mutable_predictions()->mutable_sd() = reply.predict().predictions().sd();
    }
  }
  return replies;
}

void WriteReplies(const std::vector<v1::Reply>& replies, const std::string& path) {
  std::ofstream file(path, std::ios::binary);
  for (const v1::Reply& reply : replies) {
    google::protobuf::util::SerializeDelimitedToOstream(reply, &file);
  }
}

std::vector<v1::Reply> ExpectedState(int version, const std::string& name = "replies.bin") {
  std::ifstream file(Golden(version, name), std::ios::binary);
  google::protobuf::io::IstreamInputStream in(&file);
  std::vector<v1::Reply> replies;
  for (v1::Reply reply;
       google::protobuf::util::ParseDelimitedFromZeroCopyStream(&reply, &in, nullptr);
       reply.Clear()) {
    replies.push_back(reply);
  }
  return replies;
}

// To rounding, since the change to the user's units may run on another CPU.
void ExpectGoldenState(int version, Engine& engine) {
  namespace util = google::protobuf::util;
  std::vector<v1::Reply> expected = ExpectedState(version);
  for (auto& model : *expected.at(0).mutable_list_models()->mutable_models()) {
    FillFirstDefaults(*model.mutable_options());
  }
  const std::vector<v1::Reply> found = StoredState(version, engine);
  ASSERT_EQ(found.size(), expected.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    util::DefaultFieldComparator numbers;
    numbers.set_float_comparison(util::DefaultFieldComparator::APPROXIMATE);
    numbers.SetDefaultFractionAndMargin(1e-7, 1e-9);
    std::string differences;
    util::MessageDifferencer differencer;
    differencer.set_field_comparator(&numbers);
    differencer.set_message_field_comparison(util::MessageDifferencer::EQUIVALENT);
    differencer.ReportDifferencesToString(&differences);
    EXPECT_TRUE(differencer.Compare(expected[i], found[i])) << "reply " << i << ": " << differences;
  }
}

class GoldenTest : public testing::TestWithParam<int> {
 protected:
  Scratch scratch_;
  const std::string data_ = scratch_ / "data";
};

TEST_P(GoldenTest, TheDataDirectoryIsReadAndLearningGoesOn) {
  WriteTree(ReadTree(Golden(GetParam(), "data")), data_);
  const auto engine = MustOpen(At(data_));
  ExpectGoldenState(GetParam(), *engine);
  const v1::ListModelsReply list = engine->ListModels().value();
  for (const auto& model : list.models()) {
    const Workload& workload = WorkloadNamed(model.name());
    const v1::Reply reply = engine->Call(workload.At(workload.Position(*engine) + 1));
    EXPECT_TRUE(reply.has_observe()) << workload << ": " << reply.message();
  }
}

// In the crashed directory, one model was made by the journal.
TEST_F(GoldenTest, AModelOfVersion1KeepsItsFirstDefaultsAndCanBeCreatedAgain) {
  for (const char* directory : {"data", "crashed"}) {
    WriteTree(ReadTree(Golden(1, directory)), data_);
    for (int life = 0; life < 2; ++life) {
      const auto engine = MustOpen(At(data_));
      const v1::ListModelsReply list = engine->ListModels().value();
      ASSERT_EQ(list.models_size(), 18);
      for (const auto& model : list.models()) {
        SCOPED_TRACE(model.name());
        const auto again = engine->CreateModel(WorkloadNamed(model.name()).At(1).create_model());
        ASSERT_EQ(again.status(), absl::OkStatus());
        EXPECT_FALSE(again->created());
        const v1::ModelOptions& options = again->options();
        EXPECT_NE(options.noise(), v1::ModelOptions::NOISE_AUTO);
        EXPECT_NE(options.tails(), v1::ModelOptions::TAILS_AUTO);
        EXPECT_EQ(options.trail_rows(), 0);
        EXPECT_EQ(options.max_time_jump_microseconds(), 0);
        // So that the next life reads what this release has stored.
        Must(*engine, "producer: 'q' sequence: 1 forget_task { model: '" + model.name() +
                          "' task: 'none' }");
      }
      EXPECT_TRUE(Fails(Send(*engine,
                             "create_model { model: 'gaussian' options { features: 'x' "
                             "family { gaussian {} } noise: NOISE_AUTO } }"),
                        Code::kAlreadyExists, "noise differs"));
    }
  }
}

// Counts are exact, and predictions are within `sds` of their own standard deviation.
void ExpectLearnedState(const std::vector<v1::Reply>& expected, Engine& engine, double sds) {
  const std::vector<v1::Reply> found = LearnedState(engine);
  ASSERT_EQ(found.size(), expected.size());
  ASSERT_GT(found.size(), 600);
  std::string model;
  for (std::size_t i = 0; i < found.size(); ++i) {
    ASSERT_EQ(found[i].result_case(), expected[i].result_case());
    if (expected[i].has_stats()) {
      const v1::StatsReply::Model& was = expected[i].stats().models(0);
      const v1::StatsReply::Model& is = found[i].stats().models(0);
      model = was.name();
      EXPECT_EQ(is.name(), model);
      EXPECT_EQ(is.rows(), was.rows()) << model;
      EXPECT_EQ(is.tasks(), was.tasks()) << model;
      ASSERT_EQ(is.producers_size(), 1) << model;
      EXPECT_EQ(Bytes(is.producers(0)), Bytes(was.producers(0))) << model;
      continue;
    }
    const v1::Predictions& was = expected[i].predict().predictions();
    const v1::Predictions& is = found[i].predict().predictions();
    EXPECT_EQ(found[i].predict().history(), expected[i].predict().history()) << model << " " << i;
    ASSERT_EQ(is.mean_size(), was.mean_size());
    for (int row = 0; row < was.mean_size(); ++row) {
      EXPECT_NEAR(is.mean(row), was.mean(row), sds * was.sd(row)) << model << " " << i;
      EXPECT_NEAR(is.sd(row), was.sd(row), sds * was.sd(row)) << model << " " << i;
    }
  }
}

// Format 1 has a model's items in its learner's bytes, by hash.
TEST_P(GoldenTest, PredictionsStayTheSameThroughACheckpointABackupAndARestart) {
  const std::vector<v1::Reply> expected = ExpectedState(GetParam(), "data.bin");
  WriteTree(ReadTree(Golden(GetParam(), "data")), data_);
  auto engine = MustOpen(At(data_));
  ExpectLearnedState(expected, *engine, 1e-6);
  // It changes nothing, and has each model written anew.
  const v1::ListModelsReply list = engine->ListModels().value();
  for (const auto& model : list.models()) {
    Must(*engine, "forget_task { model: '" + model.name() + "' task: 'none' }");
  }
  Must(*engine, "backup { directory: '" + scratch_ / "backup" + "' }");
  engine.reset();
  ExpectLearnedState(expected, *MustOpen(At(data_)), 1e-6);
  ASSERT_EQ(Engine::Restore(scratch_ / "backup", scratch_ / "restored"), absl::OkStatus());
  ExpectLearnedState(expected, *MustOpen(At(scratch_ / "restored")), 1e-6);
}

// Some of the items get their names back, and the others keep only their hashes.
TEST_P(GoldenTest, ItemsGoOnAlikeWithAndWithoutRestarts) {
  const Workload& workload = WorkloadNamed("items");
  const Tree golden = ReadTree(Golden(GetParam(), "data"));
  WriteTree(golden, data_);
  WriteTree(golden, scratch_ / "reference");
  const auto reference = MustOpen(At(scratch_ / "reference"));
  for (std::uint64_t at = workload.Position(*reference); at < 30; at += 2) {
    auto engine = MustOpen(At(data_));
    ASSERT_TRUE(workload.Snapshot(*engine) == workload.Snapshot(*reference)) << at;
    const std::vector<v1::Request> requests = workload.Range(at, at + 2);
    ASSERT_TRUE(SameReplies(CallAll(*engine, requests), CallAll(*reference, requests))) << at;
    const Tree unclean = ReadTree(data_);
    engine.reset();
    if (at % 4 == 0) WriteTree(unclean, data_);
  }
}

// A disk that fails at each write in turn, the first included, and then loses power.
TEST_F(GoldenTest, SlowNothingIsWrittenUnderAnEarlierVersionsName) {
  const Workload& workload = WorkloadNamed("items");
  const Tree golden = ReadTree(Golden(1, "data"));
  WriteTree(golden, scratch_ / "reference");
  auto reference = MustOpen(At(scratch_ / "reference"));
  const std::uint64_t start = workload.Position(*reference);
  const std::string before = workload.Snapshot(*reference);
  reference->Call(workload.At(start + 1));
  const std::string after = workload.Snapshot(*reference);

  for (int operations = 0;; ++operations) {
    SCOPED_TRACE(operations);
    WriteTree(golden, data_);
    FaultyDisk disk(data_);
    disk.FailAfter(operations, FaultyDisk::Fault::kFull);
    auto engine = MustOpen(At(data_), Quiet(disk.disk()));
    ASSERT_TRUE(workload.Snapshot(*engine) == before);
    const bool taken = engine->Call(workload.At(start + 1)).code() == 0;
    engine.reset();
    Tree cut = disk.AfterPowerCut(operations % 2 == 0 ? 0 : operations);
    WriteTree(cut, data_);
    const std::string found = workload.Snapshot(*MustOpen(At(data_)));
    ASSERT_TRUE(found == after || (!taken && found == before));
    if (cut["FORMAT"] != store::FormatLine("data")) {
      cut.erase("FORMAT.next");
      cut.erase("RESERVE");
      ASSERT_TRUE(cut == golden);
    }
    if (!disk.has_failed()) break;
  }
}

TEST_P(GoldenTest, TheCrashedDirectoryHasEveryAcknowledgedChangeOnce) {
  const std::vector<v1::Reply> expected = ExpectedState(GetParam(), "crashed.bin");
  WriteTree(ReadTree(Golden(GetParam(), "crashed")), data_);
  auto engine = MustOpen(At(data_));
  // A later release learns the journal's rows by its own maths.
  ExpectLearnedState(expected, *engine, 0.25);
  EXPECT_TRUE(Must(*engine, "get_prior { model: 'diagonal' }").get_prior().frozen());
  EXPECT_TRUE(Must(*engine, kDeletion).duplicate());

  // A second crash leaves a journal that two releases wrote.
  const Workload& workload = WorkloadNamed("items");
  for (const v1::Reply& reply : CallAll(*engine, workload.Range(0, kCrashedAfter))) {
    EXPECT_TRUE(reply.duplicate());
  }
  CallAll(*engine, workload.Range(kCrashedAfter, kCrashedAfter + 10));
  const std::string before = workload.Snapshot(*engine);
  WriteTree(ReadTree(data_), scratch_ / "again");
  const auto again = MustOpen(At(scratch_ / "again"));
  EXPECT_EQ(workload.Position(*again), kCrashedAfter + 10);
  EXPECT_TRUE(workload.Snapshot(*again) == before);
}

TEST_P(GoldenTest, TheBackupIsRestored) {
  ASSERT_EQ(Engine::Restore(Golden(GetParam(), "backup"), data_), absl::OkStatus());
  ExpectGoldenState(GetParam(), *MustOpen(At(data_)));
}

// Only counts are compared, since a later release may learn differently.
TEST_P(GoldenTest, TheRecordingIsReplayed) {
  std::ifstream file(Golden(GetParam(), "recording.pb"), std::ios::binary);
  replay::RecordingReader reader(file);
  const auto engine = MustOpen();
  for (v1::Request request; reader.Next(request).value();) engine->Call(request);
  const v1::StatsReply expected = ExpectedState(GetParam()).at(1).stats();
  const v1::StatsReply found = engine->Stats().value();
  ASSERT_EQ(found.models_size(), expected.models_size());
  for (int i = 0; i < found.models_size(); ++i) {
    EXPECT_EQ(found.models(i).rows(), expected.models(i).rows());
    EXPECT_EQ(found.models(i).tasks(), expected.models(i).tasks());
  }
}

INSTANTIATE_TEST_SUITE_P(Versions, GoldenTest, testing::Range<int>(1, store::kFormatVersion + 1));

// Pages, factors, pairs and changes of options take more requests to come about.
std::uint64_t FirstRequests(const Workload& workload) {
  const std::set<std::string> slow = {"trail", "columns", "tastes", "choices", "changing"};
  if (!slow.contains(workload.model())) return 18;
  std::uint64_t count = 120;
  while (!workload.At(count + 1).has_observe()) ++count;
  return count;
}

// RocksDB's options name the machine's settings, and the reserve only takes room.
void RemoveUnreadFiles(const std::string& directory) {
  Tree files = ReadTree(directory);
  std::erase_if(files, [](const auto& file) { return file.first.starts_with("state/OPTIONS"); });
  files.erase("RESERVE");
  WriteTree(files, directory);
}

// Not tests: these write the files of the current format version.
TEST(GoldenFiles, DISABLED_Write) {
  const auto path = [](const std::string& name) { return Golden(store::kFormatVersion, name); };
  WriteTree({{"recording.pb", ""}}, path(""));
  std::ofstream recording(path("recording.pb"), std::ios::binary);
  replay::RecordingWriter writer(recording);
  auto engine = MustOpen(At(path("data")));
  for (const Workload& workload : AllWorkloads()) {
    for (const v1::Request& request : workload.Range(0, FirstRequests(workload))) {
      engine->Call(request);
      ASSERT_EQ(writer.Append(request), absl::OkStatus());
    }
  }
  writer.Finish();
  WriteReplies(StoredState(store::kFormatVersion, *engine), path("replies.bin"));
  WriteReplies(LearnedState(*engine), path("data.bin"));
  // The purge leaves one small table.
  Must(*engine, "forget_task { model: 'fixed' task: 'none' purge: true }");
  Must(*engine, "backup { directory: '" + path("backup") + "' }");
  engine.reset();
  RemoveUnreadFiles(path("data"));
}

// A checkpoint, and after it a journal with every kind of entry.
void LearnAndDie(const std::string& directory, const std::string& replies) {
  const auto engine = MustOpen(At(directory));
  Must(*engine, "create_model { model: 'deleted' }");
  Must(*engine, "observe { model: 'deleted' task: 'a' rows { labels: 1 } }");
  const Workload& late = WorkloadNamed("gaussian");
  for (const Workload& workload : AllWorkloads()) {
    if (&workload != &late) CallAll(*engine, workload.Range(0, 18));
  }
  Must(*engine, "forget_task { model: 'fixed' task: 'none' purge: true }");
  Must(*engine, "refit { model: 'items' }");
  Must(*engine, "set_prior { model: 'diagonal' mode: MODE_FREEZE }");
  Must(*engine, kDeletion);
  for (const Workload& workload : AllWorkloads()) {
    // The late model's refit would bring a checkpoint.
    CallAll(*engine,
            &workload == &late ? workload.Range(0, 14) : workload.Range(18, kCrashedAfter));
  }
  WriteReplies(LearnedState(*engine), replies);
  raise(SIGKILL);
}

TEST(GoldenFiles, DISABLED_Crash) {
  const std::string directory = Golden(store::kFormatVersion, "crashed");
  WriteTree({}, directory);
  // A mere fork would lack RocksDB's threads.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  ASSERT_EXIT(LearnAndDie(directory, directory + ".bin"), testing::KilledBySignal(SIGKILL), "");
  RemoveUnreadFiles(directory);
}

}  // namespace
}  // namespace priorstream::test
