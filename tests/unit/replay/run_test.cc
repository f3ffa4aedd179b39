#include "replay/run.h"

#include <sstream>

#include "absl/strings/str_cat.h"
#include "api/row_block.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "priorstream/engine.h"
#include "replay/json.h"
#include "replay/table/table_source.h"
#include "support/files.h"

namespace priorstream::replay {
namespace {

using ::testing::HasSubstr;

// An engine that takes only messages.
class ByMessages : public Service {
 public:
  void CallMany(std::span<const v1::Request> requests, std::span<v1::Reply> replies) override {
    engine_->CallMany(requests, replies);
  }

 protected:
  std::unique_ptr<Engine> engine_ = Engine::Open().value();
};

// One that is offered blocks, and hands one in `period` on: none if that is 0.
class ByBlocks : public ByMessages, public BlockService {
 public:
  explicit ByBlocks(int period) : period_(period) {}

  bool ObserveBlock(const std::string& model, RowBlock& block) override {
    ++offered;
    auto* engine = dynamic_cast<BlockService*>(engine_.get());
    if (engine == nullptr || period_ == 0 || offered % period_ != 0) return false;
    const bool took = engine->ObserveBlock(model, block);
    taken += took;
    return took;
  }

  int offered = 0;
  int taken = 0;

 private:
  const int period_;
};

// The warnings, and then the error or else the scores and the predictions.
std::string Replayed(const std::string& table, const TableOptions& columns, Service& service,
                     bool overlap) {
  const test::Scratch scratch;
  const auto file = OutputFile::Open(scratch / "out").value();
  PredictionsFile predictions(*file);
  std::string text;
  RunOptions options;
  options.predictions = &predictions;
  options.overlap = overlap;
  options.listeners.on_warning = [&](const std::string& warning) { text += warning + "\n"; };
  options.listeners.on_skipped_row = [&](auto rows, auto task) { predictions.Skip(rows, task); };
  std::istringstream in(table);
  const auto source = OpenTable({in, false, {}}, columns, {}, options.listeners).value();
  const absl::StatusOr<Outcome> outcome = Run(*source, service, options);
  if (!outcome.ok()) return text + outcome.status().ToString();
  EXPECT_TRUE(predictions.Finish().ok());
  return text + ToJson(*outcome) + test::ReadTree(scratch / "")["out"];
}

// Returns what all the ways agree on.
std::string ReplayedEachWay(const std::string& table, const TableOptions& columns = {}) {
  ByMessages messages;
  std::string expected = Replayed(table, columns, messages, false);
  for (const auto& [period, overlap] : {std::pair(0, false), {1, false}, {1, true}, {2, true}}) {
    ByBlocks blocks(period);
    EXPECT_TRUE(Replayed(table, columns, blocks, overlap) == expected) << period << " " << overlap;
    EXPECT_GT(blocks.offered, 0);
  }
  return expected;
}

// Interleaved tasks, and now and then a run that is too long for one request.
std::string TaskOfRow(int row) {
  return row % 9000 > 7500 ? "long"
                           : absl::StrCat(row % 7 == 0 ? "e\u0301" : "u", row / 2 * 31 % 401);
}

std::string Events(int count) {
  std::string table = "task,item,y,x,w,o,t,c\n";
  for (int i = 0; i < count; ++i) {
    absl::StrAppend(&table, TaskOfRow(i), ",i", i * 7 % 53, ",", i % 11 * 0.25 + i % 3, ",",
                    i % 997 == 5 ? "NA" : absl::StrCat(i % 3), ",", i % 4, ",", i % 5, ",", i, ",k",
                    i % 2, "\n");
  }
  return table;
}

TableOptions EveryColumn() {
  TableOptions columns;
  columns.item = "item";
  columns.weight = "w";
  columns.offset = "o";
  columns.time = "t";
  columns.categorical = {"c"};
  columns.missing = Missing::kSkip;
  return columns;
}

TEST(Run, SlowBlocksAndMessagesGiveTheSameBytes) {
  EXPECT_THAT(ReplayedEachWay(Events(12000), EveryColumn()), HasSubstr("\nlong,"));
  TableOptions ids;
  ids.item = "item";
  ids.ignore = {"x", "w", "o", "t", "c"};
  EXPECT_THAT(ReplayedEachWay(Events(30000), ids), HasSubstr("\nlong,"));
}

TEST(Run, AKeyMayFirstComeInsideABlock) {
  std::string table;
  for (int i = 0; i < 3000; ++i) {
    absl::StrAppend(&table, R"({"task": ")", TaskOfRow(i), R"(", "y": )", i % 5,
                    i > 2500 && i % 2 == 1 ? R"(, "late": 2})" : "}", "\n");
  }
  EXPECT_THAT(ReplayedEachWay(table), HasSubstr("late"));
}

TEST(Run, SlowAFaultAfterManyBlocksNamesItsRow) {
  EXPECT_THAT(ReplayedEachWay(Events(6000) + "u1,i1,high,1,1,1,6000,k0\n", EveryColumn()),
              HasSubstr(R"(row 6002, column "y": "high" is not a number)"));
}

TEST(Run, SlowAnIdThatOutgrowsItsLimitWhenComposedIsRefusedByName) {
  std::string id;
  for (int i = 0; i < 300; ++i) id += "\u0958";  // Three bytes, and six when composed.
  EXPECT_THAT(ReplayedEachWay(Events(6000) + id + ",i1,1,1,1,1,6000,k0\n", EveryColumn()),
              HasSubstr("from row 6002, task"));
}

}  // namespace
}  // namespace priorstream::replay
