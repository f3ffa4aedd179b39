#include "learn/linear/sweep.h"

#include <algorithm>
#include <cmath>

#include "api/status_macros.h"
#include "learn/factors/state.pb.h"

namespace priorstream::learn::linear {
namespace {

// A shorter task would cost more to revisit than it could tell an item.
constexpr std::uint64_t kFewestSweptRows = 4;
// Rows revisited for each one learned. That makes a round for each 6% of growth, or for each 25%
// while a long stream has shown no tastes.
constexpr double kPace = 17;
constexpr double kIdlePace = 4;
// The full pace costs about a second for so many.
constexpr std::uint64_t kEagerRows = 1 << 17;

std::span<const factors::Lesson> LessonsOf(const WholeTrail& trail, const v1::HalfLife& half_life,
                                           double time) {
  thread_local std::vector<factors::Lesson> lessons;
  lessons.clear();
  for (auto later = static_cast<double>(trail.footprints.size());
       const Footprint& row : trail.footprints) {
    const double elapsed = std::isnan(row.row.time) ? 0 : std::max(time - row.row.time, 0.0);
    lessons.push_back({static_cast<std::uint32_t>(row.row.item_number), row.clue,
                       static_cast<float>(Fading(half_life, --later, elapsed))});
  }
  return lessons;
}

}  // namespace

Sweep::Sweep(const v1::ModelOptions& options, SharedTable& items) : items_(items) {
  if (HasFactors(options)) factors_.emplace(options.factors());
}

bool Sweep::Commit(std::string_view id, std::uint64_t rows, const factors::Factors::Proof& proof,
                   factors::Tastes& tastes, Host& host) {
  if (!factors_) return false;
  factors_->Note(proof);
  if (rows < std::max(tastes.due, kFewestSweptRows)) return false;
  if (tastes.place == 0) tastes.place = roster_.Join(id, host);
  // What a task has lately done reaches the items without waiting for its turn.
  constexpr std::uint64_t kLongestWait = 256;
  tastes.due = rows + std::min(kFewestSweptRows + rows / 4, kLongestWait);
  due_.push_back(tastes.place);
  return true;
}

void Sweep::Outlive(const factors::Tastes& tastes, std::span<const factors::Lesson> rows,
                    Host& host) {
  factors::Roster::Entry entry;
  if (rows.empty() || tastes.place == 0 || !factors::Roster::Read(tastes.place, host, entry).ok())
    return;
  rows = rows.first(std::min<std::size_t>(rows.size(), entry.told.rows));
  entry.told.rows -= rows.size();
  entry.told.left.insert(entry.told.left.end(), rows.begin(), rows.end());
  factors::Roster::Write(tastes.place, entry, host);
}

void Sweep::BlankItems() {
  for (std::size_t number = 0; number < items_.size(); ++number) {
    if (items_.At(number).state.empty()) continue;
    items_.Edit(items_.At(number), [&](SharedTable::Entry& item) { factors_->Blank(item.state); });
  }
}

void Sweep::StepFactors(const Snapshot& snapshot, std::uint64_t rows, std::uint64_t tasks) {
  if (!factors_ || !snapshot.KnowsItsNoise()) return;
  // No click says more of its score than a label with a noise variance of 4 would.
  const double noise = snapshot.likelihood == nullptr ? snapshot.reference().user_noise() : 4;
  if (factors_->IsOutgrown(noise)) {
    factors_->Restart();
    BlankItems();
  }
  factors_->Step({noise, static_cast<double>(rows), static_cast<double>(tasks),
                  static_cast<double>(items_.size())});
}

bool Sweep::Slice(const Snapshot& snapshot, std::uint64_t rows, std::uint64_t tasks,
                  const Held& held, Host& host) {
  VisitItems(snapshot, kItemsInASlice, host);
  std::vector<std::uint64_t> due = std::exchange(due_, {});
  if (!factors_ || roster_.places == 0 || !snapshot.KnowsItsNoise()) return false;

  if (items_.outbox() == nullptr) StepFactors(snapshot, rows, tasks);
  const bool eager = factors_->found() > 0 || rows < kEagerRows;
  debt_ += kSliceRows * (eager ? kPace : kIdlePace);
  bool changed_held = false;
  const auto revisit = [&](std::uint64_t place) {
    debt_ -= static_cast<double>(RevisitPlace(snapshot, place, held, changed_held, host));
    host.WithReaders([] {});
  };
  std::ranges::sort(due);
  due.erase(std::unique(due.begin(), due.end()), due.end());
  if (eager) std::ranges::for_each(due, revisit);
  // A few tasks need not be gone through twice in a slice.
  for (std::uint64_t left = roster_.places; debt_ > 0 && left > 0; --left) {
    revisit(last_place_ = last_place_ % roster_.places + 1);
  }
  debt_ = std::min(debt_, 0.0);
  return changed_held;
}

// A task that cannot be read is passed over, so that it does not stop the others' rows.
std::size_t Sweep::RevisitPlace(const Snapshot& snapshot, std::uint64_t place, const Held& held,
                                bool& changed_held, Host& host) {
  thread_local factors::Roster::Entry entry;
  if (!factors::Roster::Read(place, host, entry).ok() || entry.task.empty()) return 1;
  const absl::StatusOr<TaskRecord*> record = host.Revisit(entry.task);
  if (!record.ok()) return 1;
  if (*record == held.record) {
    changed_held = true;
    return Revisit(snapshot, entry, held.task, host);
  }
  if ((*record)->empty()) return 1;
  thread_local Task task;
  task.Unpack(**record);
  const std::size_t cost = Revisit(snapshot, entry, task, host);
  task.Pack(**record, /*with_filters=*/true);
  return cost;
}

std::size_t Sweep::Revisit(const Snapshot& snapshot, factors::Roster::Entry& entry, Task& task,
                           Host& host) {
  constexpr std::size_t kRowsForATask = 16;
  thread_local WholeTrail trail;
  if (!trail.Read(snapshot.trail_layout(), entry.task, task.trail, host).ok()) return 1;
  factors_->Revisit(LessonsOf(trail, snapshot.options().task_half_life(), task.time), items_,
                    task.tastes, entry.told);
  factors::Roster::Write(task.tastes.place, entry, host);
  return kRowsForATask + trail.footprints.size();
}

void Sweep::Relearn(const Snapshot& snapshot, std::string_view id, Task& task, Host& host) {
  if (!factors_) return;
  if (task.tastes.place == 0) task.tastes.place = roster_.Join(id, host);
  factors::Roster::Entry entry{std::string(id), {}};
  Revisit(snapshot, entry, task, host);
}

absl::Status Sweep::Withdraw(const Task& task, const WholeTrail& trail, Host& host) {
  if (task.tastes.place == 0) return absl::OkStatus();
  factors::Roster::Entry entry;
  RETURN_IF_ERROR(factors::Roster::Read(task.tastes.place, host, entry));
  factors_->Withdraw(LessonsOf(trail, {}, 0), items_, entry.told);
  factors::Roster::Write(task.tastes.place, entry, host);
  return absl::OkStatus();
}

void Sweep::Leave(const Task& task, Host& host) {
  if (task.tastes.place != 0) roster_.Leave(task.tastes.place, host);
}

void Sweep::Discount(std::int32_t item, std::uint64_t rows) {
  if (items_.outbox() != nullptr) NoteItem(item, -static_cast<std::int64_t>(rows), {}, {}, items_);
  items_.Edit(items_.At(item), [&](SharedTable::Entry& entry) {
    entry.rows -= rows;
    if (entry.rows == 0 && factors_ && !entry.state.empty()) factors_->Blank(entry.state);
  });
}

factors::ItemPriors::Terms Sweep::TermsOf(const Snapshot& snapshot) const {
  return {snapshot.items->Effect(nullptr).variance, factors()};
}

void Sweep::VisitItems(const Snapshot& snapshot, std::size_t count, Host& host) {
  constexpr std::size_t kBetweenReaders = 64;
  for (std::size_t i = 1; i <= count && !priors_.empty(); ++i) {
    priors_.VisitNext(TermsOf(snapshot), items_);
    if (i % kBetweenReaders == 0) host.WithReaders([] {});
  }
}

absl::Status Sweep::UpdateItems(const Snapshot& snapshot, const v1::UpdateItemsRequest& request,
                                Host& host, v1::UpdateItemsReply& reply) {
  absl::Status status;
  host.WithReaders([&] {
    status = CheckUpdates(items_, request);
    if (status.ok()) status = priors_.CheckRoom(request);
  });
  if (status.ok()) Describe(snapshot, request, host, reply);
  return status;
}

void Sweep::Describe(const Snapshot& snapshot, const v1::UpdateItemsRequest& request, Host& host,
                     v1::UpdateItemsReply& reply) {
  std::vector<SharedTable::Entry*> described;
  bool exact = true;
  const auto refeatured = [&](SharedTable::Entry& item, const FeatureList& before) {
    exact = priors_.Recount(before, ListFeatures(FeaturesOf(item))) && exact;
    described.push_back(&item);
  };
  ApplyUpdates(items_, request, refeatured, host, reply);
  if (!exact) priors_.CountAnew(items_);
  // A catalogue may be described after all rows have come, so this too advances the fit.
  constexpr std::size_t kVisitsForAnItem = 8;
  VisitItems(snapshot, kVisitsForAnItem * described.size(), host);
  for (SharedTable::Entry* item : described) {
    priors_.Visit(TermsOf(snapshot), items_, *item);
    host.WithReaders([] {});
  }
}

void Sweep::Save(factors::state::Sweep& stored) const {
  if (factors_) factors_->Save(*stored.mutable_factors());
  stored.set_places(roster_.places);
  stored.set_vacant(roster_.vacant);
  stored.set_last_place(last_place_);
  stored.mutable_due()->Assign(due_.begin(), due_.end());
  stored.set_debt(debt_);
}

bool Sweep::Load(const factors::state::Sweep& stored) {
  roster_ = {stored.places(), stored.vacant()};
  last_place_ = stored.last_place();
  due_.assign(stored.due().begin(), stored.due().end());
  debt_ = stored.debt();
  return priors_.Load(stored.priors()) && (!factors_ || factors_->Load(stored.factors()));
}

}  // namespace priorstream::learn::linear
