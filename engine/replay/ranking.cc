#include "replay/ranking.h"

#include <algorithm>
#include <cmath>

#include "api/status_macros.h"
#include "priorstream/limits.h"
#include "replay/rows.h"

namespace priorstream::replay {

absl::Status RankBoard::Start(Service& service) {
  v1::RecommendRequest trial;
  trial.set_model(model_);
  RETURN_IF_ERROR(service.Recommend(trial).status());
  v1::ListItemsRequest request;
  request.set_model(model_);
  request.set_limit(limits::kListedItems);
  do {
    ASSIGN_OR_RETURN(const v1::ListItemsReply page, service.ListItems(request));
    for (const v1::ListItemsReply::Item& item : page.items()) popularity_.Adopt(item);
    request.set_start(page.next());
  } while (request.start() != 0);
  return absl::OkStatus();
}

bool RankBoard::Ask(const v1::Request& row, v1::Request& question) {
  const v1::Rows& rows = RowsOf(row);
  if (!IsEvent(rows, 0)) return false;
  const Id task = popularity_.TaskId(TaskOf(row));
  const Id item = popularity_.ItemId(rows.items(0));
  Question& asked = questions_.emplace_back(
      Question{task, item, WeightOfRow(rows, 0), popularity_.HasHad(task, item), {}});
  popularity_.Top(task, asked.repeat, kListLength, list_);
  asked.popularity = ScoreList(asked, listed_by_popularity_);
  unknown_ += !asked.repeat && !popularity_.IsOffered(item);

  question.Clear();
  v1::RecommendRequest& recommend = *question.mutable_recommend();
  recommend.set_model(model_);
  recommend.set_task(TaskOf(row));
  recommend.set_k(kListLength);
  recommend.set_include_had(asked.repeat);
  // A model of labels knows only the items in a task's trail.
  if (!asked.repeat && !options_.loss().has_choice() &&
      (options_.trail_rows() == 0 || popularity_.RowsOfTask(task) > options_.trail_rows())) {
    popularity_.ListHad(task, *recommend.mutable_exclude());
    recommend.set_include_had(options_.trail_rows() == 0);
  }
  if (!rows.times().empty()) recommend.set_time(rows.times(0));
  if (row.observe().has_attributes()) *recommend.mutable_attributes() = row.observe().attributes();
  if (row.predict().has_attributes()) *recommend.mutable_attributes() = row.predict().attributes();
  return true;
}

void RankBoard::Follow(const v1::Request& request) {
  if (request.has_create_model()) options_ = request.create_model().options();
  popularity_.Follow(request);
}

void RankBoard::Answer(const v1::RecommendReply& reply) {
  const Question question = questions_.front();
  questions_.pop_front();
  list_.clear();
  for (const std::string& item : reply.items()) list_.push_back(popularity_.ItemId(item));
  const ListScore score = ScoreList(question, listed_by_model_);
  if (question.repeat) return repeats_.Add(question, score);
  all_.Add(question, score);
  by_history_[HistoryOf(reply.history())].Add(question, score);
  if (question.task >= gains_.size()) gains_.resize(std::size_t{question.task} + 1);
  gains_[question.task].weight += question.weight;
  gains_[question.task].sum += question.weight * (score.hit_rate - question.popularity.hit_rate);
}

ListScore RankBoard::ScoreList(const Question& question, std::vector<bool>& listed) const {
  ListScore score;
  for (std::size_t i = 0; i < list_.size(); ++i) {
    if (list_[i] == question.item) score = {1, 1 / std::log2(static_cast<double>(i) + 2)};
    if (question.repeat) continue;
    if (list_[i] >= listed.size()) listed.resize(std::size_t{list_[i]} + 1);
    listed[list_[i]] = true;
  }
  return score;
}

void RankBoard::Sums::Add(const Question& question, const ListScore& model) {
  const auto add = [&](const ListScore& one, ListScore& sum) {
    sum.hit_rate += question.weight * one.hit_rate;
    sum.ndcg += question.weight * one.ndcg;
  };
  ++score.events;
  weight += question.weight;
  add(model, score.model);
  add(question.popularity, score.popularity);
}

RankScore RankBoard::Sums::Mean() const {
  if (score.events == 0) return {};
  const auto mean = [&](const ListScore& sum) {
    return ListScore{sum.hit_rate / weight, sum.ndcg / weight};
  };
  return {score.events, mean(score.model), mean(score.popularity)};
}

Ranking RankBoard::Finish() const {
  Ranking ranking;
  ranking.all = all_.Mean();
  for (int h = 0; h < kHistories; ++h) ranking.by_history[h] = by_history_[h].Mean();
  ranking.interval =
      IntervalOverTasks(gains_, ranking.all.model.hit_rate - ranking.all.popularity.hit_rate);
  ranking.unknown = unknown_;
  ranking.repeats = repeats_.Mean();
  ranking.listed_by_model = std::ranges::count(listed_by_model_, true);
  ranking.listed_by_popularity = std::ranges::count(listed_by_popularity_, true);
  // Another writer to the same model may bring items of its own.
  ranking.items = std::max(popularity_.ever_offered(), ranking.listed_by_model);
  return ranking;
}

}  // namespace priorstream::replay
