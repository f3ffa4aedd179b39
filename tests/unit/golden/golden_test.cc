// Files that format version 1 wrote, which every later release must read. They
// hold a model of every kind.

#include <fstream>

#include "google/protobuf/util/delimited_message_util.h"
#include "google/protobuf/util/message_differencer.h"
#include "replay/recording.h"
#include "store/directory.h"
#include "support/engines.h"
#include "support/files.h"
#include "support/matchers.h"

namespace priorstream::test {
namespace {

std::string Golden(int version, const std::string& name) {
  return GOLDEN_DIR "/v" + std::to_string(version) + "/" + name;
}

// What the engine says it has stored. Posteriors are left out: they are computed
// from that, and a release may compute them better.
std::vector<v1::Reply> StoredState(Engine& engine) {
  std::vector<v1::Reply> replies = {Must(engine, "list_models {}"), Must(engine, "stats {}")};
  replies[1].mutable_stats()->clear_memory_bytes();
  for (auto& model : *replies[1].mutable_stats()->mutable_models()) model.clear_tasks_in_memory();
  const v1::ListModelsReply list = replies[0].list_models();
  for (const auto& model : list.models()) {
    const std::string named = "model: '" + model.name() + "'";
    replies.push_back(Must(engine, "get_prior {" + named + "}"));
    replies.back().mutable_get_prior()->clear_theorem_obstacles();
    const v1::Reply task = Must(engine, "get_task {" + named + " task: 'task-10' }");
    v1::GetTaskReply& kept = *replies.emplace_back().mutable_get_task();
    kept.set_rows(task.get_task().rows());
    *kept.mutable_cache() = task.get_task().cache();
  }
  return replies;
}

std::vector<v1::Reply> ExpectedState(int version) {
  std::ifstream file(Golden(version, "replies.bin"), std::ios::binary);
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
  const std::vector<v1::Reply> expected = ExpectedState(version);
  const std::vector<v1::Reply> found = StoredState(engine);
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

INSTANTIATE_TEST_SUITE_P(Versions, GoldenTest, testing::Range(1, store::kFormatVersion + 1));

// Not a test: writes the files of the current format version.
TEST(GoldenFiles, DISABLED_Write) {
  const auto path = [](const std::string& name) { return Golden(store::kFormatVersion, name); };
  WriteTree({{"recording.pb", ""}}, path(""));
  std::ofstream recording(path("recording.pb"), std::ios::binary);
  replay::RecordingWriter writer(recording);
  auto engine = MustOpen(At(path("data")));
  for (const Workload& workload : AllWorkloads()) {
    for (const v1::Request& request : workload.Range(0, 18)) {
      engine->Call(request);
      ASSERT_EQ(writer.Append(request), absl::OkStatus());
    }
  }
  writer.Finish();
  std::ofstream replies(path("replies.bin"), std::ios::binary);
  for (const v1::Reply& reply : StoredState(*engine)) {
    google::protobuf::util::SerializeDelimitedToOstream(reply, &replies);
  }
  // The purge leaves one small table.
  Must(*engine, "forget_task { model: 'fixed' task: 'none' purge: true }");
  Must(*engine, "backup { directory: '" + path("backup") + "' }");
  engine.reset();

  Tree files = ReadTree(path("data"));
  std::erase_if(files, [](const auto& file) { return file.first.starts_with("state/OPTIONS"); });
  WriteTree(files, path("data"));
}

}  // namespace
}  // namespace priorstream::test
