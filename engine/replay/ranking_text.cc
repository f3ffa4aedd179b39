#include "replay/ranking_text.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

std::string ShareOf(std::uint64_t part, std::uint64_t whole) {
  return Percentage(static_cast<double>(part) / static_cast<double>(whole));
}

std::string RateText(double rate) { return absl::StrFormat("%.4f", rate); }

}  // namespace

std::vector<std::vector<std::string>> RankingTable(const Ranking& ranking) {
  std::vector<std::vector<std::string>> table = {
      {"history", "events", "hit rate", "NDCG", "popularity's hit rate", "its NDCG"}};
  const auto add = [&](const char* name, const RankScore& score) {
    if (score.events == 0) return;
    table.push_back({name, Grouped(score.events), RateText(score.model.hit_rate),
                     RateText(score.model.ndcg), RateText(score.popularity.hit_rate),
                     RateText(score.popularity.ndcg)});
  };
  for (int h = 0; h <= kHistories; ++h) add(HistoryName(h), ranking.at(h));
  add("repeats", ranking.repeats);
  return table;
}

std::vector<std::string> RankingNotes(const Ranking& ranking) {
  std::vector<std::string> notes;
  if (const std::uint64_t repeats = ranking.repeats.events; repeats > 0) {
    notes.push_back(absl::StrCat(
        "In ", ShareOf(repeats, repeats + ranking.all.events),
        " of the events the task had had the item. Only the row of repeats has those, ranked "
        "among all known items."));
  }
  if (ranking.unknown > 0) {
    notes.push_back(absl::StrCat("In ", Counted(ranking.unknown, "event"), " (",
                                 ShareOf(ranking.unknown, ranking.all.events),
                                 ") the item was not yet known, or retired, which is a miss."));
  }
  if (ranking.items > 0) {
    notes.push_back(absl::StrCat("Of ", Counted(ranking.items, "item"),
                                 ", the model ever recommended ", Grouped(ranking.listed_by_model),
                                 " (", ShareOf(ranking.listed_by_model, ranking.items),
                                 "), and popularity ", Grouped(ranking.listed_by_popularity), " (",
                                 ShareOf(ranking.listed_by_popularity, ranking.items), ")."));
  }
  return notes;
}

Verdict Judge(const Ranking& ranking) {
  Verdict verdict;
  if (!ranking.interval) {
    verdict.sentence = "Too little to tell: a comparison needs events of two tasks or more.";
    return verdict;
  }
  const char* opening = "No clear gain";
  if (ranking.interval->low > 0) {
    verdict.answer = Verdict::Answer::kYes;
    opening = "Yes";
  } else if (ranking.interval->high < 0) {
    verdict.answer = Verdict::Answer::kNo;
    opening = "No";
  }
  const auto rates = [](const RankScore& score) {
    return absl::StrCat(Percentage(score.model.hit_rate), " of the time, and popularity's ",
                        Percentage(score.popularity.hit_rate), ".");
  };
  verdict.sentence =
      absl::StrCat(opening, ": the model's top ten had the next item ", rates(ranking.all));
  if (const RankScore& early = ranking.by_history[1]; early.events > 0) {
    verdict.cold_start = "With 1 to 4 rows of history it did so " + rates(early);
  }
  return verdict;
}

}  // namespace priorstream::replay
