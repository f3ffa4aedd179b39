#include "replay/ranking.h"

#include <sstream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "gtest/gtest.h"
#include "priorstream/engine.h"
#include "replay/log.h"
#include "replay/recording.h"
#include "replay/run.h"
#include "replay/table/table_source.h"

namespace priorstream::replay {
namespace {

// An engine that notes the items that it learns, and is lost after `room` more `Observe` requests.
class CutOffEngine : public Service {
 public:
  void CallMany(std::span<const v1::Request> requests, std::span<v1::Reply> replies) override {
    for (std::size_t i = 0; i < requests.size(); ++i) {
      if (requests[i].has_observe() && room-- <= 0) {
        SetError(absl::UnavailableError("gone"), replies[i]);
        continue;
      }
      replies[i] = engine_->Call(requests[i]);
      for (const std::string& item : requests[i].observe().rows().items()) learned += item;
    }
  }

  int room = 0;
  std::string learned;

 private:
  std::unique_ptr<Engine> engine_ = Engine::Open().value();
};

// Each letter is an item, and each word a run of one task.
const std::vector<std::string> kRunsOfItems = {"abcd", "e", "fgh"};

std::string TableOfRuns() {
  std::string table = "task,item,y\n";
  for (const std::string& run : kRunsOfItems) {
    for (const char item : run) absl::StrAppend(&table, run, ",", std::string(1, item), ",1\n");
  }
  return table;
}

std::string RecordingOfRuns(const std::vector<std::string>& runs) {
  std::ostringstream out;
  RecordingWriter writer(out);
  v1::Request request;
  request.mutable_create_model()->mutable_options()->mutable_items();
  EXPECT_TRUE(writer.Append(request).ok());
  for (const std::string& run : runs) {
    request.Clear();
    request.mutable_observe()->set_task(run);
    for (const char item : run) {
      request.mutable_observe()->mutable_rows()->add_items(std::string(1, item));
      request.mutable_observe()->mutable_rows()->add_labels(1);
    }
    EXPECT_TRUE(writer.Append(request).ok());
  }
  writer.Finish();
  return out.str();
}

absl::Status ReplayUnderProducer(const std::string& log, bool rank, Service& service) {
  std::istringstream in(log);
  TableOptions columns;
  columns.item = "item";
  const auto source = log.starts_with("task") ? OpenTable({in, false, {}}, columns, {}, {}).value()
                                              : OpenRecording(in, {}, {}).value();
  RunOptions options;
  options.producer = "p";
  options.rank = rank;
  return Run(*source, service, options).status();
}

TEST(Ranking, ARunThatIsCutAfterAnyRowGoesOnFromTheNext) {
  for (const std::string& log : {TableOfRuns(), RecordingOfRuns(kRunsOfItems)}) {
    for (int cut = 0; cut < 16; ++cut) {
      CutOffEngine engine;
      for (const int room : {cut / 2, 1}) {
        engine.room = room;
        ReplayUnderProducer(log, true, engine).IgnoreError();
      }
      EXPECT_EQ(engine.learned.size(), cut / 2 + 1);
      engine.room = 100;
      EXPECT_TRUE(ReplayUnderProducer(log, cut % 2 == 0, engine).ok());
      EXPECT_EQ(engine.learned, "abcdefgh") << cut;
    }
  }
}

TEST(Ranking, AnotherRecordingDoesNotGoOnFromWithinARequest) {
  CutOffEngine engine;
  engine.room = 2;
  EXPECT_TRUE(absl::IsUnavailable(ReplayUnderProducer(RecordingOfRuns({"abcd"}), true, engine)));
  engine.room = 100;
  EXPECT_TRUE(
      absl::IsFailedPrecondition(ReplayUnderProducer(RecordingOfRuns({"xbcd"}), true, engine)));
  EXPECT_EQ(engine.learned, "ab");
}

}  // namespace
}  // namespace priorstream::replay
