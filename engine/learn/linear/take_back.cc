#include "learn/linear/take_back.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "gibbs/random.h"
#include "learn/linear/whole_trail.h"

namespace priorstream::learn::linear {
namespace {

// All that must be equal in two rows, whether a feature came by position or by name.
std::vector<double> KeyOf(const Snapshot& snapshot, const Row& row, const double* named,
                          bool timed) {
  thread_local gibbs::Potential encoded;
  snapshot.features.Encode({{&row, 1}, named}, {}, encoded);
  std::vector<double> key = {static_cast<double>(row.item_number), row.label, row.weight,
                             row.offset, timed ? row.time : 0};
  // A row that was learned without a time has none to differ in.
  if (std::isnan(key.back())) key.back() = HUGE_VAL;
  std::uint64_t fingerprint = row.fingerprint;
  for (Index j = gibbs::kFirstFeature; j < encoded.columns(); ++j) {
    const double value = encoded.row(0)[j];
    if (value == 0) continue;
    // A category may have been only shared when the row was learned.
    const std::string_view name = snapshot.features.Name(j);
    if (const std::size_t mark = name.find('='); value == 1 && mark < name.size() - 1) {
      fingerprint = SharedColumns::Sum(
          fingerprint, SharedColumns::HashOf(name.substr(0, mark), name.substr(mark + 1)));
    } else {
      key.insert(key.end(), {static_cast<double>(j), value});
    }
  }
  key.push_back(static_cast<double>(fingerprint));
  return key;
}

// Whether no part of the row is lost when it is resolved.
bool IsKnown(const Features& features, const RowColumns& rows, int i) {
  const Newcomers unknown = features.Unknown(rows, i, i + 1, nullptr);
  return unknown.shared.empty() && std::ranges::all_of(unknown.features, [&](const auto& name) {
           const std::size_t mark = name.find('=');
           return mark != std::string::npos &&
                  features.shared().Find(name.substr(0, mark)) != SharedColumns::kNone;
         });
}

// Takes from the footprints what the rows that go have told shared columns. The first of two
// totals has told for both, so that goes with either.
std::vector<std::span<const double>> Untell(const Snapshot& snapshot,
                                            const std::vector<bool>& taken, WholeTrail& trail) {
  std::vector<std::span<const double>> untold;
  for (std::size_t at = 0; snapshot.features.shares() && at < taken.size(); ++at) {
    if (!taken[at]) continue;
    std::size_t teller = at;
    if (at > 0 && trail.footprints[at].told.empty()) {
      const std::array two = {trail.footprints[at - 1].row, trail.footprints[at].row};
      if (TaskSolver::AreTotals(snapshot, {two, trail.numbers.data()}, 0)) --teller;
    }
    untold.push_back(std::exchange(trail.footprints[teller].told, {}));
  }
  return untold;
}

// Marks the footprint that each row of positive weight takes back.
absl::StatusOr<std::vector<bool>> Match(Trainer& trainer, const v1::RetractRequest& request,
                                        const WholeTrail& trail, std::uint64_t unreachable) {
  const Snapshot& snapshot = trainer.snapshot();
  const RowColumns rows = request.rows();
  const bool timed = !rows.times.empty();
  absl::flat_hash_map<std::vector<double>, std::vector<std::size_t>> learned;
  for (std::size_t at = 0; at < trail.footprints.size(); ++at) {
    Row row = trail.footprints[at].row;
    row.named_end = trail.footprints[at].attributes_begin;
    learned[KeyOf(snapshot, row, trail.numbers.data(), timed)].push_back(at);
  }
  std::vector<bool> taken(trail.footprints.size());
  const Task nobody;
  const auto take = [&](int i) {
    const Rows one = ResolveRows(trainer.learned(), nobody, rows, i, i + 1);
    const SharedTable::Entry* item =
        rows.items.empty() ? nullptr : trainer.items()->Find(SharedTable::Key(*rows.items[i]));
    Row row = one[0];
    row.item_number = item == nullptr ? -1 : static_cast<std::int32_t>(item->number);
    // A row may have been learned without its time.
    for (const double time : {one[0].time, double{NAN}}) {
      row.time = time;
      const auto found = learned.find(KeyOf(snapshot, row, one.named, timed));
      if (found == learned.end() || found->second.empty()) continue;
      taken[found->second.back()] = true;
      found->second.pop_back();
      return true;
    }
    return false;
  };
  for (int i = 0; i < std::ssize(rows.labels); ++i) {
    if (rows.weight(i) == 0) continue;
    if (IsKnown(snapshot.features, rows, i) && take(i)) continue;
    return absl::NotFoundError(absl::StrCat(
        "rows[", i, "], with label ", Number(rows.labels[i]), ", is not among the ",
        unreachable > 0 ? "last " : "", taken.size(), " rows of task ", Quote(request.task()),
        ": it was never learned, or is taken back already",
        unreachable > 0 ? ", or is older than the trail (trail_rows); ForgetTask drops all" : ""));
  }
  return taken;
}

}  // namespace

absl::Status RetractRows(Trainer& trainer, const v1::RetractRequest& request, TaskRecord& record,
                         Host& host) {
  const Snapshot& snapshot = trainer.snapshot();
  const std::string& id = request.task();
  if (!snapshot.keeps_trail()) {
    return absl::FailedPreconditionError(
        "the model was made with trail_rows = 0, or by release 0.1.0, and so keeps no rows to "
        "take back; use ForgetTask, or learn the good rows into a new model");
  }
  Task before;
  before.Unpack(record);
  WholeTrail trail;
  RETURN_IF_ERROR(trail.Read(snapshot.trail_layout(), id, before.trail, host));
  ASSIGN_OR_RETURN(const std::vector<bool> taken,
                   Match(trainer, request, trail, before.trail.earlier.rows));
  auto unchanged = std::ranges::find(taken, true) - taken.begin();
  if (unchanged == std::ssize(taken)) return absl::OkStatus();
  // The first of two totals has the message of both.
  while (unchanged > 0 && trail.footprints[unchanged].sent.precision == 0 &&
         snapshot.likelihood != nullptr && trail.footprints[unchanged].row.item_number >= 0 &&
         trail.footprints[unchanged].row.item_number ==
             trail.footprints[unchanged - 1].row.item_number) {
    --unchanged;
  }

  // The rows after the first that goes were seen in its light, and tell their items anew.
  std::vector<Footprint> kept;
  const std::vector<std::span<const double>> untold = Untell(snapshot, taken, trail);
  for (std::ptrdiff_t at = 0; at < std::ssize(taken); ++at) {
    if (!taken[at]) kept.push_back(trail.footprints[at]);
  }
  Task after;
  after.Unpack(trail.start);
  after.attributes.clear();
  after.stamp = before.stamp;
  const Trail::Era era = before.trail.earlier;
  after.trail = {era, era, era.page + (era.rows > 0 ? 1 : 0), {}};
  std::vector<Page> pages;
  std::vector<Residual> residuals;
  const auto note = [&](std::span<Footprint> some, const Solved& solved) {
    residuals.insert(residuals.end(), solved.residuals.begin(), solved.residuals.end());
    for (Footprint& footprint : some) {
      if (some.data() - kept.data() >= unchanged) {
        const ItemNews news = &footprint == some.data() ? solved.news : ItemNews();
        footprint.sent = news.message;
        footprint.clue = news.clue;
      }
      Row row = footprint.row;
      row.named_end = footprint.attributes_begin;
      after.trail.Add(
          snapshot.trail_layout(), row, trail.numbers.data(),
          std::span(trail.numbers).subspan(row.named_end, footprint.row.named_end - row.named_end),
          footprint.sent, footprint.clue, footprint.told);
    }
    TurnPages(snapshot, after, pages);
  };
  host.WithReaders(
      [&] { TaskSolver::Local().Relearn(snapshot, kept, trail.numbers.data(), after, note); });
  after.attributes = before.attributes;
  after.tastes = {{}, before.tastes.place, after.rows};

  Sweep* const sweep = trainer.sweep();
  if (sweep != nullptr) RETURN_IF_ERROR(sweep->Withdraw(before, trail, host));
  for (std::size_t at = 0; sweep != nullptr && at < taken.size(); ++at) {
    if (taken[at]) sweep->Discount(trail.footprints[at].row.item_number);
  }
  for (const Footprint& gone : std::span(trail.footprints).subspan(unchanged)) {
    trainer.Tell(gone.row.item_number, {-gone.sent.precision, -gone.sent.pull});
  }
  for (const Footprint& anew : std::span(kept).subspan(unchanged)) {
    trainer.Tell(anew.row.item_number, anew.sent);
  }
  for (const std::span<const double> told : untold) {
    wide::ReadRow(told, [&](const wide::Told& one) { trainer.effects()->TakeBack(one); });
  }
  for (std::uint64_t page = after.trail.next_page; page < before.trail.next_page; ++page) {
    pages.push_back({page, {}});
  }
  WritePages(snapshot.trail_layout(), id, pages, trainer.effects(), host);
  const std::uint64_t hash = gibbs::StableHash(id);
  if (after.rows == 0) {
    if (sweep != nullptr) sweep->Leave(before, host);
    trainer.Forget(hash, std::exchange(record, {}), host);
  } else {
    if (sweep != nullptr) sweep->Relearn(snapshot, id, after, host);
    after.Pack(record, /*with_filters=*/false);
    trainer.Revise(hash, before, after, residuals, host);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::uint64_t> WithdrawRows(Trainer& trainer, std::string_view id,
                                           const TaskRecord& record, Host& host) {
  const Snapshot& snapshot = trainer.snapshot();
  if (!snapshot.has_effects()) return 0;
  Task task;
  task.Unpack(record);
  WholeTrail trail;
  RETURN_IF_ERROR(trail.Read(snapshot.trail_layout(), id, task.trail, host));
  ASSIGN_OR_RETURN(const std::vector<OldItem> old, ReadOldItems(id, task.trail, host));
  wide::OldRows old_rows({});
  if (snapshot.features.shares() && task.trail.earlier.rows > 0) {
    ASSIGN_OR_RETURN(old_rows, ReadOldRows(id, host));
  }
  if (snapshot.items) RETURN_IF_ERROR(trainer.sweep()->Withdraw(task, trail, host));
  const auto take_back = [&](const wide::Told& told) { trainer.effects()->TakeBack(told); };
  old_rows.Visit(take_back);
  const std::uint64_t older = task.rows - trail.footprints.size();
  std::uint64_t left = older;
  for (const OldItem& gone : old) {
    const auto item = static_cast<std::int32_t>(gone.item);
    trainer.Tell(item, {-gone.sent.precision, -gone.sent.pull});
    trainer.sweep()->Discount(item, static_cast<std::uint64_t>(gone.rows));
    left -= static_cast<std::uint64_t>(gone.rows);
  }
  for (const Footprint& gone : trail.footprints) {
    wide::ReadRow(gone.told, take_back);
    if (!snapshot.items) continue;
    trainer.Tell(gone.row.item_number, {-gone.sent.precision, -gone.sent.pull});
    trainer.sweep()->Discount(gone.row.item_number);
  }
  if (snapshot.features.shares()) return older - old_rows.rows();
  return snapshot.items->has_effects() ? left : 0;
}

}  // namespace priorstream::learn::linear
