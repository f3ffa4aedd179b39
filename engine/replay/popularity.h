#ifndef PRIORSTREAM_REPLAY_POPULARITY_H_
#define PRIORSTREAM_REPLAY_POPULARITY_H_

#include <cstdint>
#include <deque>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "priorstream/v1/service.pb.h"

namespace priorstream::replay {

// Whether the row is something that a list should have had: a choice, or a label above 0.
bool IsEvent(const v1::Rows& rows, int row);

// Follows a model's requests, to know what each task has had and which items have the most
// events. Tasks and items are numbered from 0, as they are first named.
class Popularity {
 public:
  using Id = std::uint32_t;

  Id TaskId(const std::string& name);
  Id ItemId(const std::string& name);

  // Of a model that exists already. Each of its rows is taken for an event.
  void Adopt(const v1::ListItemsReply::Item& listed);
  // Passes over a request that changes no task or item.
  void Follow(const v1::Request& request);

  bool HasHad(Id task, Id item) const { return tasks_[task].had.contains(item); }
  std::int64_t RowsOfTask(Id task) const { return tasks_[task].rows; }
  // In no order.
  void ListHad(Id task, google::protobuf::RepeatedPtrField<std::string>& items) const;
  // In the catalogue, and not retired.
  bool IsOffered(Id item) const { return items_[item].offered(); }
  // Those that have ever been.
  std::uint64_t ever_offered() const { return ever_offered_; }
  // Overwrites `list` with the `k` offered items whose events weigh most, the older of two
  // equal ones first.
  void Top(Id task, bool include_had, std::size_t k, std::vector<Id>& list) const;

 private:
  struct Count {
    std::int64_t rows = 0;
    // Of those that are events.
    double weight = 0;
  };
  struct Task {
    std::int64_t rows = 0;
    absl::flat_hash_map<Id, Count> had;
  };
  struct Item {
    Count count;
    bool given = false;
    bool retired = false;
    bool was_offered = false;
    bool offered() const { return (given || count.rows > 0) && !retired; }
  };

  // `sign` is -1 for rows that are taken back.
  void AddRows(Task& task, const v1::Rows& rows, int sign);
  void Forget(Task& task);
  void Add(Id item, const Count& count);
  template <class Change>
  void Edit(Id item, const Change& change);

  absl::flat_hash_map<std::string, Id> task_ids_;
  std::vector<Task> tasks_;
  std::deque<std::string> item_names_;
  absl::flat_hash_map<std::string_view, Id> item_ids_;
  std::vector<Item> items_;
  // The offered items, by minus their weight.
  std::set<std::pair<double, Id>> order_;
  std::uint64_t ever_offered_ = 0;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_POPULARITY_H_
