#ifndef PRIORSTREAM_LEARN_LINEAR_OBSERVER_H_
#define PRIORSTREAM_LEARN_LINEAR_OBSERVER_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "learn/learner.h"
#include "learn/linear/lanes.h"
#include "learn/linear/shared_reading.h"
#include "learn/linear/trainer.h"

namespace priorstream::learn::linear {

// The path of every learned row. It holds only scratch memory.
//
// `Plan` cuts observations into steps and resolves their names. `Flush` then solves the steps,
// on copies of their tasks, on any threads and with readers let in; commits them in order; and
// answers them. The arithmetic is the same as one request at a time. With shared columns each step
// changes what the next one sees, so they are solved and committed in turn.
class Observer {
 public:
  // With shared columns, readers are kept out of steps that have no more features than this.
  static constexpr Index kMostColumnsAlone = 96;

  explicit Observer(Trainer& trainer) : trainer_(trainer) {}

  void Observe(std::span<Observation> batch, Host& host);
  // Roughly.
  std::size_t MemoryBytes() const;

 private:
  // An observation's rows and the room for their predictions, whichever way it came.
  struct Input {
    Observation& observation;
    const RowColumns& columns;
    int begin;
    int end;
    // Null unless it brings some.
    const v1::NamedFeatures* attributes;
    std::span<const double> levels;
    // For all of `columns`.
    PredictionColumns predictions;
  };

  // The copy of a task that steps work on.
  struct TaskCopy {
    TaskRecord* record = nullptr;
    std::uint64_t hash = 0;
    // With the steps that are planned.
    std::uint64_t rows = 0;
    int last_step = -1;
    bool unpacked = false;
    bool changed = false;
    // Whether some rows of an observation are planned, and others are not yet.
    bool midway = false;
    // Whether the task is likely to come back while its filters hold, and whether they then
    // go into its record.
    bool returns = false;
    bool keeps_filters = false;
    Task task;
    // If `is_packed`, the task as it is, made ready to take the record's place.
    bool is_packed = false;
    TaskRecord packed;
  };

  // Rows of one task that are solved at once.
  struct Step {
    TaskCopy* copy;
    Observation* observation;
    // Those in `store_`.
    std::size_t first_row;
    int rows;
    // The model's row count after it.
    std::uint64_t stamp;
    // Of the prior, since the step before.
    double half_lives;
    // If it begins its observation, the rows until the next version.
    std::optional<std::uint64_t> horizon;
    // The task's new attributes in `store_.named`, unless `attributes_begin` is negative.
    int attributes_begin;
    int attributes_end;
    bool new_task;
    bool has_news;
    // The task's rows after it.
    std::uint64_t history;
    // Its item, if that is kept. The entry is found when the step is about to be solved.
    std::optional<SharedTable::Key> item_key;
    SharedTable::Entry* item;
    // What the item had been told, with its prior.
    SharedTable::Message seen;
    factors::Factors::Proof proof;
    std::span<const double> levels;
    PredictionColumns predictions;
    // The reply that it completes, or null.
    v1::ObserveReply* reply;
    Solved solved;
    // Of its task's trail, to be written.
    std::vector<Page> pages;
  };

  static std::string_view IdOf(const Observation& observation) {
    return observation.run != nullptr ? observation.run->task : observation.request->task();
  }
  // Shares a loop of small pieces of work among threads, with readers let in.
  template <class Each>
  static void InParts(std::size_t count, Host& host, Each each) {
    constexpr std::size_t kPart = 64;
    host.WithReaders([&] {
      host.ParallelFor((count + kPart - 1) / kPart, [&](std::size_t part) {
        for (std::size_t i = part * kPart; i < std::min(count, (part + 1) * kPart); ++i) each(i);
      });
    });
  }

  absl::Status CheckRoom(const Input& input, Host& host);
  void Plan(Observation& observation, Host& host);
  void Plan(const Input& input, Host& host);
  TaskCopy& CopyOf(const Observation& observation);
  // Plans rows from `begin`, and returns how many. Sets `due` if the trainer must advance then.
  int PlanStep(const Input& input, int begin, bool first, TaskCopy& copy, bool& due, Host& host);
  // The copy's task, with no step waiting, and with the observation's attributes.
  Task Present(const Input& input, TaskCopy& copy, Host& host);

  // The rest is in observer_flush.cc.
  // `open` is the copy that the observation being planned goes on using, or null.
  void Flush(TaskCopy* open, Host& host);
  void FindItems(std::span<Step> steps);
  // `host` is null if readers are in already.
  void Solve(int index, bool threaded, Host* host);
  void Commit(Step& step, Host& host);
  void Store(TaskCopy& copy);
  // With no step waiting.
  void SweepOn(TaskCopy& open, Host& host);

  Trainer& trainer_;
  std::size_t most_steps_ = 0;
  RowStore store_;
  // Of these two, the first `order_.size()` and `copy_of_.size()` are in use.
  std::vector<Step> steps_;
  std::vector<std::unique_ptr<TaskCopy>> copies_;
  std::vector<StepOrder> order_;
  EffectsAhead effects_;
  // By the step at hand.
  std::vector<double> told_;
  absl::flat_hash_map<const TaskRecord*, TaskCopy*> copy_of_;
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_OBSERVER_H_
