#ifndef PRIORSTREAM_LEARN_LINEAR_SWEEP_H_
#define PRIORSTREAM_LEARN_LINEAR_SWEEP_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "learn/factors/factors.h"
#include "learn/factors/item_priors.h"
#include "learn/factors/roster.h"
#include "learn/linear/snapshot.h"
#include "learn/linear/task.h"
#include "learn/linear/whole_trail.h"

namespace priorstream::learn::factors::state {
class Sweep;
}

namespace priorstream::learn::linear {

// All that a model with items learns by going over old ground: the factors, from tasks' trails,
// and the items' priors, from their features. It advances by a short slice every few rows, so it
// never holds the stream up, and depends on nothing but the rows.
class Sweep {
 public:
  static constexpr std::uint64_t kSliceRows = 128;

  Sweep(const v1::ModelOptions& options, SharedTable& items);

  // Null without them.
  const factors::Factors* factors() const { return factors_ ? &*factors_ : nullptr; }
  const factors::ItemPriors& priors() const { return priors_; }

  // Whether a slice falls among the last `count` of the model's `rows`.
  bool IsDue(std::uint64_t rows, std::uint64_t count) const {
    return (rows + shift_) % kSliceRows < count && (factors_ || !priors_.empty());
  }
  // For each step, in order. `rows` are the task's after it. Returns whether `tastes` changed.
  bool Commit(std::string_view id, std::uint64_t rows, const factors::Factors::Proof& proof,
              factors::Tastes& tastes, Host& host);

  // These rows have left the task's trail. Embeddings lose them when it is next revisited.
  static void Outlive(const factors::Tastes& tastes, std::span<const factors::Lesson> rows,
                      Host& host);

  // A task that the caller is working on, and whose record may be out of date.
  struct Held {
    const TaskRecord* record;
    Task& task;
  };
  // Returns whether it changed the held task.
  bool Slice(const Snapshot& snapshot, std::uint64_t rows, std::uint64_t tasks, const Held& held,
             Host& host);

  // Takes back what the trail's rows have told embeddings. On an error nothing has changed.
  absl::Status Withdraw(const Task& task, const WholeTrail& trail, Host& host);
  // After that: solves the task's tastes from its new trail, and tells its items.
  void Relearn(const Snapshot& snapshot, std::string_view id, Task& task, Host& host);
  // For a task that is gone.
  void Leave(const Task& task, Host& host);
  // The item of that number has lost rows. With none left it is as new.
  void Discount(std::int32_t item, std::uint64_t rows = 1);

  absl::Status UpdateItems(const Snapshot& snapshot, const v1::UpdateItemsRequest& request,
                           Host& host, v1::UpdateItemsReply& reply);

  // In sweep_group.cc. A member of a group goes round the tasks of each partition apart, and keeps
  // where it is among that partition's pages. `rows` are the model's.
  absl::Status LoadRound(const Pages& pages, std::uint64_t rows);
  void SaveRound(Host& host, std::uint64_t rows) const;
  bool Fits(const exchange::Note& note) const;
  void Hear(const Snapshot& snapshot, const exchange::Note& note, Host& host);
  // Takes the leader's factors.
  bool Adopt(const factors::state::Sweep& stored);
  // In a group, this is the leader's part of a slice.
  void StepFactors(const Snapshot& snapshot, std::uint64_t rows, std::uint64_t tasks);

  std::size_t MemoryBytes() const { return priors_.MemoryBytes(); }
  // All but the priors, which `Load` takes too.
  void Save(factors::state::Sweep& stored) const;
  bool Load(const factors::state::Sweep& stored);

 private:
  static constexpr std::size_t kItemsInASlice = 16;

  // These return their cost, in rows.
  std::size_t RevisitPlace(const Snapshot& snapshot, std::uint64_t place, const Held& held,
                           bool& changed_held, Host& host);
  std::size_t Revisit(const Snapshot& snapshot, factors::Roster::Entry& entry, Task& task,
                      Host& host);
  void BlankItems();
  // `UpdateItems`, after its checks.
  void Describe(const Snapshot& snapshot, const v1::UpdateItemsRequest& request, Host& host,
                v1::UpdateItemsReply& reply);
  void VisitItems(const Snapshot& snapshot, std::size_t count, Host& host);
  factors::ItemPriors::Terms TermsOf(const Snapshot& snapshot) const;

  SharedTable& items_;
  std::optional<factors::Factors> factors_;
  factors::ItemPriors priors_;
  factors::Roster roster_;
  // Where the round is, and the places that are due out of turn.
  std::uint64_t last_place_ = 0;
  std::vector<std::uint64_t> due_;
  // The rows that are still to be revisited for those learned.
  double debt_ = 0;
  // In a group, what makes slices fall by the rows of the partition at hand.
  std::uint64_t shift_ = 0;
  // Counts other members' rows, for which the items are visited too.
  std::uint64_t overheard_ = 0;
};

// Tells the other copies in a group of rows that an item has gained or lost, and of their message.
void NoteItem(std::uint32_t item, std::int64_t rows, const SharedTable::Message& message,
              const factors::Factors::Proof& proof, const SharedTable& items);

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_SWEEP_H_
