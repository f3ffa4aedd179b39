#ifndef PRIORSTREAM_REPLAY_RANKING_H_
#define PRIORSTREAM_REPLAY_RANKING_H_

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "priorstream/service.h"
#include "replay/popularity.h"
#include "replay/scores.h"

// Where each event's item stood in the list that its task would have got just before it.
// Means are weighted by the rows' weights.
namespace priorstream::replay {

inline constexpr int kListLength = 10;

struct ListScore {
  double hit_rate = 0;
  double ndcg = 0;
};

struct RankScore {
  std::uint64_t events = 0;
  ListScore model;
  ListScore popularity;
};

struct Ranking {
  // Of items that the task had not had, among all such.
  RankScore all;
  std::array<RankScore, kHistories> by_history;
  // Of the hit rate in `all` minus popularity's, as in `Comparison`.
  std::optional<Interval> interval;
  // Those of `all` whose item was unknown or retired.
  std::uint64_t unknown = 0;
  // Of items that the task had had, among all items.
  RankScore repeats;

  // The items that were ever on offer, and those that were in a list for `all`.
  std::uint64_t items = 0;
  std::uint64_t listed_by_model = 0;
  std::uint64_t listed_by_popularity = 0;

  // As in `Scores`.
  const RankScore& at(int row) const { return row < kHistories ? by_history[row] : all; }
};

// Keeps a few numbers for each task, each item, and each pair of them that has met.
class RankBoard {
 public:
  // `options` have their defaults.
  RankBoard(std::string model, v1::ModelOptions options)
      : model_(std::move(model)), options_(std::move(options)) {}

  const std::string& model() const { return model_; }
  // Fails if the model cannot recommend. Takes over the catalogue that it has.
  absl::Status Start(Service& service);

  // `row` is an `Observe` or a `Predict` of one row. If that is an event, overwrites `question`
  // with the `Recommend` to send before it.
  bool Ask(const v1::Request& row, v1::Request& question);
  // Each request to the model, in order, after any `Ask` about it.
  void Follow(const v1::Request& request);
  // To the oldest question that has none.
  void Answer(const v1::RecommendReply& reply);

  Ranking Finish() const;

 private:
  using Id = Popularity::Id;
  struct Question {
    Id task;
    Id item;
    double weight;
    bool repeat;
    ListScore popularity;
  };
  // Weighted sums.
  struct Sums {
    RankScore score;
    double weight = 0;
    void Add(const Question& question, const ListScore& model);
    RankScore Mean() const;
  };

  // Of `list_`, whose items it marks in `listed` unless the event is a repeat.
  ListScore ScoreList(const Question& question, std::vector<bool>& listed) const;

  const std::string model_;
  v1::ModelOptions options_;
  Popularity popularity_;
  std::deque<Question> questions_;
  std::vector<Id> list_;

  Sums all_;
  std::array<Sums, kHistories> by_history_;
  Sums repeats_;
  // By task: the model's hits less popularity's.
  std::vector<TaskDifference> gains_;
  std::uint64_t unknown_ = 0;
  // By item.
  std::vector<bool> listed_by_model_;
  std::vector<bool> listed_by_popularity_;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_RANKING_H_
