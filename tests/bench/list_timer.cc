// Learns a log of task, item and perhaps y in this process. Then answers each line of standard
// input with a number:
//
//   time TASK...        the mean CPU milliseconds of these tasks' `Recommend`
//   scan TASK HAD...    the share of that task's list that is in the top ten of a `Rank` of all
//                       other items than those that it has had
//
// Usage: list_timer LOG.csv factors|choice

#include <algorithm>
#include <ctime>
#include <iostream>
#include <iterator>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "priorstream/engine.h"
#include "priorstream/limits.h"
#include "replay/log.h"
#include "replay/run.h"

namespace {

namespace ps = priorstream;

constexpr int kListed = ps::replay::kListLength;

void Learn(const std::string& path, bool choices, ps::Engine& engine) {
  ps::replay::TableOptions table;
  table.item = "item";
  ps::replay::ModelChoice model;
  model.adjust = [&](ps::v1::ModelOptions& options) {
    if (choices) {
      options.mutable_loss()->mutable_choice();
    } else {
      options.mutable_factors()->set_count(16);
    }
    return absl::OkStatus();
  };
  const auto file = ps::replay::InputFile::Open(path).value();
  ps::replay::RunOptions options;
  options.rank = false;
  ps::replay::Run(*file->Read(table, model, {}).value(), engine, options).value();
}

ps::v1::RecommendReply TopTen(ps::Engine& engine, const std::string& task) {
  ps::v1::RecommendRequest request;
  request.set_task(task);
  request.set_k(kListed);
  return engine.Recommend(request).value();
}

double MeanMilliseconds(ps::Engine& engine, const std::vector<std::string>& tasks) {
  const std::clock_t start = std::clock();
  for (const std::string& task : tasks) TopTen(engine, task);
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  return 1e3 * seconds / static_cast<double>(tasks.size());
}

double ShareOfScan(ps::Engine& engine, const std::string& task, const std::set<std::string>& had) {
  const ps::v1::RecommendReply list = TopTen(engine, task);
  ps::v1::ListItemsRequest page;
  page.set_limit(ps::limits::kListedItems);
  ps::v1::RankRequest rank;
  rank.set_task(task);
  rank.set_k(kListed);
  do {
    const ps::v1::ListItemsReply items = engine.ListItems(page).value();
    for (const auto& item : items.items()) {
      if (!had.contains(item.item())) rank.mutable_candidates()->add_items(item.item());
    }
    page.set_start(items.next());
  } while (page.start() != 0);

  const ps::v1::RankReply scan = engine.Rank(rank).value();
  const auto is_listed = [&](std::uint32_t index) {
    return std::ranges::count(list.items(), rank.candidates().items(static_cast<int>(index))) > 0;
  };
  const auto found = static_cast<double>(std::ranges::count_if(scan.indices(), is_listed));
  return scan.indices().empty() ? 1 : found / scan.indices_size();
}

}  // namespace

int main(int argc, char** argv) {
  const std::string kind = argc == 3 ? argv[2] : "";
  if (kind != "factors" && kind != "choice") {
    std::cerr << "usage: list_timer LOG.csv factors|choice\n";
    return 2;
  }
  const auto engine = ps::Engine::Open().value();
  Learn(argv[1], kind == "choice", *engine);
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream in(line);
    std::string question;
    in >> question;
    const std::vector<std::string> words{std::istream_iterator<std::string>(in), {}};
    if (words.empty()) return 2;
    std::cout << (question == "time"
                      ? MeanMilliseconds(*engine, words)
                      : ShareOfScan(*engine, words[0], {words.begin() + 1, words.end()}))
              << std::endl;
  }
  return 0;
}
