#ifndef PRIORSTREAM_TESTS_UNIT_GROUP_SIMULATION_H_
#define PRIORSTREAM_TESTS_UNIT_GROUP_SIMULATION_H_

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "api/defaults.h"
#include "gibbs/random.h"
#include "learn/group.h"
#include "learn/shared_table.h"
#include "learn/wide/effect_table.h"

// A group of workers in one process, with delays, crashes and moves; and one engine's learner.
namespace priorstream::test {

inline void Must(const absl::Status& status) {
  if (status.ok()) return;
  std::fprintf(stderr, "%s\n", status.ToString().c_str());
  std::abort();
}

inline const std::string& TaskOf(const v1::Request& request) {
  return request.has_observe()   ? request.observe().task()
         : request.has_retract() ? request.retract().task()
                                 : request.forget_task().task();
}

// Tasks and their pages, which can go back to how they were at the last commit.
class Store final : public learn::Host {
 public:
  absl::Status ReadPage(std::string_view task, std::uint64_t number,
                        learn::TaskRecord& page) const override {
    const auto found = records_.find({std::string(task), number});
    page = found == records_.end() ? learn::TaskRecord() : found->second;
    return absl::OkStatus();
  }
  void WritePage(std::string_view task, std::uint64_t number,
                 const learn::TaskRecord& page) override {
    Change({std::string(task), number}) = page;
  }
  absl::StatusOr<learn::TaskRecord*> Revisit(std::string_view task) override {
    return &Change({std::string(task), kRecord});
  }
  learn::TaskRecord Task(const std::string& id) const {
    learn::TaskRecord task;
    Must(ReadPage(id, kRecord, task));
    return task;
  }
  void ForEachTask(learn::TaskVisitor visit) const {
    for (const auto& [key, record] : records_) {
      if (key.second == kRecord && !record.empty()) visit(key.first, record);
    }
  }
  // Returns the bytes of what had changed.
  std::size_t Commit() {
    std::size_t bytes = 0;
    for (const auto& [key, record] : std::exchange(before_, {})) bytes += 8 * records_[key].size();
    return bytes;
  }
  void Abort() {
    for (auto& [key, record] : std::exchange(before_, {})) records_[key] = std::move(record);
  }

 private:
  using Key = std::pair<std::string, std::uint64_t>;
  static constexpr std::uint64_t kRecord = std::uint64_t{1} << 62;

  learn::TaskRecord& Change(const Key& key) {
    learn::TaskRecord& record = records_[key];
    before_.try_emplace(key, record);
    return record;
  }

  std::map<Key, learn::TaskRecord> records_;
  std::map<Key, learn::TaskRecord> before_;
};

// Is shown each event just before it is learned, with its place in the stream. One whose worker
// crashes is shown again.
using Onlooker = std::function<void(std::size_t event, const learn::Learner&, const Store&)>;

inline v1::ModelOptions WithDefaults(v1::ModelOptions options) {
  FillNewDefaults(options);
  return learn::ResolveGroupOptions(std::move(options)).value();
}

// One learner, with no group around it.
struct Single {
  explicit Single(const v1::ModelOptions& options)
      : learner(learn::MakeLearner(options, {&items, &effects}).value()) {}

  void Run(const std::vector<v1::Request>& events, const Onlooker& onlooker = nullptr) {
    for (std::size_t i = 0; i < events.size(); ++i) {
      const v1::Request& event = events[i];
      if (onlooker) onlooker(i, *learner, store);
      learn::TaskRecord& task = *store.Revisit(TaskOf(event)).value();
      v1::Reply& reply = replies.emplace_back();
      if (event.has_observe()) {
        learn::Observation observation{&event.observe(), &task, reply.mutable_observe(), {}};
        learner->Observe({&observation, 1}, store);
        Must(observation.status);
      } else if (event.has_retract()) {
        Must(learner->Retract(event.retract(), task, store));
      } else if (event.has_update_items()) {
        Must(learner->UpdateItems(event.update_items(), store, *reply.mutable_update_items()));
      } else if (!task.empty()) {
        Must(learner->Withdraw(TaskOf(event), task, store).status());
        learner->Forget(TaskOf(event), task, store);
        learner->DropPages(TaskOf(event), task, store);
        task.clear();
      }
    }
  }

  learn::SharedTable items;
  learn::wide::EffectTable effects;
  std::unique_ptr<learn::Learner> learner;
  Store store;
  std::vector<v1::Reply> replies;
};

class Simulation {
 public:
  struct Weather {
    int workers = 3;
    int partitions = 6;
    // Worker w hears a message `1 + w * delay` rounds after it was written.
    int delay = 0;
    // A worker's events in one round, and how many of one partition it takes in a row.
    int batch = 500;
    int run = 1;
    // Every so many rounds a worker dies before it commits, and its partitions go to the next; and
    // the leader starts again from what it has saved. 0 for never.
    int crashes = 0;
    int failovers = 0;
  };

  Simulation(v1::ModelOptions options, const Weather& weather)
      : options_(std::move(options)),
        weather_(weather),
        workers_(weather.workers),
        partitions_(weather.partitions) {
    StartLeader();
    Lead();
    first_checkpoint_ = checkpoint_;
    for (int p = 0; p < weather.partitions; ++p) partitions_[p].worker = p % weather.workers;
    for (Worker& worker : workers_) Start(worker);
  }

  // Returns once the events are learned, and every copy has heard all.
  void Run(const std::vector<v1::Request>& events, const Onlooker& onlooker = nullptr) {
    replies_.assign(events.size(), {});
    for (std::size_t i = 0; i < events.size(); ++i)
      PartitionOf(TaskOf(events[i])).events.push_back(i);
    const auto is_done = [&](const Partition& partition) { return partition.events.empty(); };
    for (int idle = 0; !std::ranges::all_of(partitions_, is_done);) {
      idle = Round(events, onlooker, /*faults=*/true) ? 0 : idle + 1;
      if (idle > 200) Must(absl::InternalError("the group is stuck"));
    }
    const auto has_heard = [&](const Worker& worker) { return worker.heard == log_.size(); };
    do {
      Round(events, nullptr, /*faults=*/false);
    } while (!std::ranges::all_of(workers_, has_heard));
  }

  const std::vector<v1::Reply>& replies() const { return replies_; }
  const learn::Learner& learner(int worker) const { return workers_[worker].member->learner(); }
  const Store& StoreOf(const std::string& task) { return PartitionOf(task).store; }
  void ForEachTask(learn::TaskVisitor visit) const {
    for (const Partition& partition : partitions_) partition.store.ForEachTask(visit);
  }
  learn::Leader& leader() { return *leader_; }
  const std::map<std::string, std::string>& saved() const { return saved_; }
  int rounds() const { return round_; }
  int crashes() const { return crashes_; }
  std::size_t log_bytes() const { return log_bytes_; }
  std::size_t task_bytes() const { return task_bytes_; }

  // A new copy that has heard the whole log.
  std::unique_ptr<learn::Member> Listener() {
    auto member = learn::Member::Make(options_, first_checkpoint_, ++ids_).value();
    for (const Entry& entry : log_) Must(member->Hear(entry.message));
    return member;
  }

  void Lead() {
    for (; led_ < log_.size(); ++led_) Must(leader_->Hear(log_[led_].message));
    if (std::string message = leader_->TakeVersion().message; !message.empty()) {
      if (checkpoint_.empty() || log_bytes_ > checkpointed_bytes_ + 4 * checkpoint_.size()) {
        checkpoint_ = leader_->Checkpoint();
        checkpointed_ = led_;
        checkpointed_bytes_ = log_bytes_;
      }
      Write(std::move(message));
    }
    leader_->SaveChanges([&](std::string_view key, std::string_view value) {
      saved_[std::string(key)] = value;
      if (value.empty()) saved_.erase(std::string(key));
    });
  }

 private:
  struct Entry {
    int round;
    std::string message;
  };
  struct Worker {
    std::unique_ptr<learn::Member> member;
    std::size_t heard = 0;
  };
  struct Partition {
    int worker = 0;
    Store store;
    std::deque<std::size_t> events;
    // Those of them that are learned and not yet committed.
    std::size_t learned = 0;
  };

  Partition& PartitionOf(const std::string& task) {
    return partitions_[gibbs::StableHash({gibbs::StableHash(task)}) % partitions_.size()];
  }

  void Write(std::string message) {
    log_bytes_ += message.size();
    log_.push_back({round_, std::move(message)});
  }

  void Start(Worker& worker) {
    worker = {learn::Member::Make(options_, checkpoint_, ++ids_).value(), checkpointed_};
    worker.member->Sync();
  }

  void StartLeader() {
    auto copy = learn::Member::Make(options_, checkpoint_, ++ids_).value();
    for (std::size_t at = checkpointed_; at < led_; ++at) Must(copy->Hear(log_[at].message));
    leader_ = learn::Leader::Make(std::move(copy), [&](learn::Leader::PartVisitor visit) {
                for (const auto& [key, value] : saved_) visit(key, value);
                return absl::OkStatus();
              }).value();
  }

  // True if any event was learned.
  bool Round(const std::vector<v1::Request>& events, const Onlooker& onlooker, bool faults) {
    ++round_;
    const auto is_due = [&](int every) { return faults && every > 0 && round_ % every == 0; };
    bool learned = false;
    for (int w = 0; w < weather_.workers; ++w) {
      const bool dies =
          is_due(weather_.crashes) && round_ / weather_.crashes % weather_.workers == w;
      learned = Work(w, events, onlooker, dies) || learned;
    }
    if (is_due(weather_.failovers)) StartLeader();
    Lead();
    return learned;
  }

  bool Work(int w, const std::vector<v1::Request>& events, const Onlooker& onlooker, bool dies) {
    Worker& worker = workers_[w];
    learn::Member& member = *worker.member;
    while (worker.heard < log_.size() && log_[worker.heard].round + w * weather_.delay < round_) {
      Must(member.Hear(log_[worker.heard++].message));
    }
    std::vector<Partition*> own;
    for (Partition& partition : partitions_) {
      if (partition.worker == w) own.push_back(&partition);
    }
    member.SetShare(static_cast<double>(own.size()) / weather_.partitions);
    const int count = Learn(member, own, events, onlooker);
    for (const Partition* partition : own) {
      constexpr std::size_t kAhead = 2000;
      const std::size_t end = std::min(partition->events.size(), partition->learned + kAhead);
      for (std::size_t at = partition->learned; at < end; ++at) {
        member.AskFor(events[partition->events[at]]);
      }
    }
    std::vector<std::string> reports = member.TakeReports();
    if (dies) {
      Crash(w, own);
      return false;
    }
    for (std::string& report : reports) Write(std::move(report));
    for (Partition* partition : own) {
      task_bytes_ += partition->store.Commit();
      for (; partition->learned > 0; --partition->learned) partition->events.pop_front();
    }
    return count > 0;
  }

  int Learn(learn::Member& member, const std::vector<Partition*>& own,
            const std::vector<v1::Request>& events, const Onlooker& onlooker) {
    const auto turn = [&](const Partition* one) {
      if (one->learned == one->events.size()) return SIZE_MAX;
      return one->events[one->learned] /
             (static_cast<std::size_t>(weather_.run) * weather_.partitions);
    };
    int count = 0;
    for (; count < weather_.batch && !own.empty() && !member.IsAhead(); ++count) {
      Partition& partition = *std::ranges::min(own, {}, turn);
      if (turn(&partition) == SIZE_MAX) break;
      const std::size_t i = partition.events[partition.learned];
      if (member.AskFor(events[i])) break;
      if (onlooker) onlooker(i, member.learner(), partition.store);
      learn::Observation observed;
      replies_[i].Clear();
      Must(member.Apply(events[i], *partition.store.Revisit(TaskOf(events[i])).value(),
                        partition.store, replies_[i], observed));
      ++partition.learned;
    }
    return count;
  }

  // It starts again at once, and swaps a partition with the next worker.
  void Crash(int w, const std::vector<Partition*>& own) {
    ++crashes_;
    for (Partition* partition : own) {
      partition->store.Abort();
      partition->learned = 0;
    }
    Start(workers_[w]);
    const int next = (w + 1) % weather_.workers;
    const auto theirs = std::ranges::find(partitions_, next, &Partition::worker);
    std::swap(theirs->worker, own.back()->worker);
    workers_[next].member->Sync();
  }

  const v1::ModelOptions options_;
  const Weather weather_;
  std::vector<Worker> workers_;
  std::vector<Partition> partitions_;
  std::vector<v1::Reply> replies_;
  std::vector<Entry> log_;
  std::unique_ptr<learn::Leader> leader_;
  // The messages that the leader has heard, and those that the checkpoint has.
  std::size_t led_ = 0;
  std::size_t checkpointed_ = 0;
  std::map<std::string, std::string> saved_;
  std::string checkpoint_;
  std::string first_checkpoint_;
  std::size_t checkpointed_bytes_ = 0;
  std::size_t log_bytes_ = 0;
  std::size_t task_bytes_ = 0;
  std::uint64_t ids_ = 0;
  int round_ = 0;
  int crashes_ = 0;
};

}  // namespace priorstream::test

#endif  // PRIORSTREAM_TESTS_UNIT_GROUP_SIMULATION_H_
