#ifndef PRIORSTREAM_REPLAY_POPULARITY_H_
#define PRIORSTREAM_REPLAY_POPULARITY_H_

#include <cstdint>
#include <set>
#include <string>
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

  bool HasHad(Id task, Id item) const { return had_[task].contains(item); }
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
  struct Item {
    Count count;
    bool given = false;
    bool retired = false;
    bool was_offered = false;
    bool offered() const { return (given || count.rows > 0) && !retired; }
  };

  // `sign` is -1 for rows that are taken back.
  void AddRows(const std::string& task, const v1::Rows& rows, int sign);
  void Forget(Id task);
  void Add(Id item, const Count& count);
  template <class Change>
  void Edit(Id item, const Change& change);

  absl::flat_hash_map<std::string, Id> task_ids_;
  absl::flat_hash_map<std::string, Id> item_ids_;
  // By task, and then item.
  std::vector<absl::flat_hash_map<Id, Count>> had_;
  std::vector<Item> items_;
  // The offered items, by minus their weight.
  std::set<std::pair<double, Id>> order_;
  std::uint64_t ever_offered_ = 0;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_POPULARITY_H_
