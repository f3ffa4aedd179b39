#include "learn/choice/take_back.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "learn/group/outbox.h"

namespace priorstream::learn::choice {
namespace {

// What becomes of a trail, and what its items are to be told.
struct Revision {
  struct Change {
    std::int64_t rows = 0;
    // Amounts, each with its clock.
    std::vector<std::pair<float, double>> tallies;
    std::vector<Partner> partners;
  };

  std::vector<Choice> kept;
  std::vector<Choice> gone;
  std::map<std::uint32_t, Change> changes;
};

// One entry for each partner, and none where the changes cancel.
void Net(std::vector<Partner>& partners) {
  std::ranges::stable_sort(partners, {}, &Partner::item);
  std::vector<Partner> net;
  for (const Partner& partner : partners) {
    if (net.empty() || net.back().item != partner.item) net.push_back({partner.item, 0, 0});
    net.back().after += partner.after;
    net.back().near += partner.near;
  }
  std::erase_if(net, [](const Partner& one) { return one.after == 0 && one.near == 0; });
  // Those that go make room for those that come.
  std::ranges::stable_partition(net, [](const Partner& one) { return one.near < 0; });
  partners = std::move(net);
}

// The rows after one that goes are paired anew, and a repeat of its item moves up.
Revision Revise(const History& history, std::span<const Choice> rows,
                const std::vector<bool>& taken) {
  const std::size_t first = std::ranges::find(taken, true) - taken.begin();
  // How often the task had had each item, before the row at hand.
  std::map<std::uint32_t, std::uint32_t> times;
  for (const Choice& row : rows.subspan(first)) {
    std::uint32_t& before = times.emplace(row.item, history.Times(row.item)).first->second;
    before -= before > 0 ? 1 : 0;
  }
  Revision revision;
  revision.kept.assign(rows.begin(), rows.begin() + static_cast<std::ptrdiff_t>(first));
  for (std::size_t at = first; at < rows.size(); ++at) {
    ForEachPair(rows.first(at), rows[at], [&](std::uint32_t item, const Partner& partner) {
      revision.changes[item].partners.push_back({partner.item, -partner.after, -partner.near});
    });
    Choice row = rows[at];
    row.sent = taken[at] ? 0 : Sent(row, ++times[row.item]);
    Revision::Change& change = revision.changes[row.item];
    if (row.sent != rows[at].sent) change.tallies.emplace_back(row.sent - rows[at].sent, row.clock);
    if (taken[at]) {
      --change.rows;
      revision.gone.push_back(rows[at]);
      continue;
    }
    ForEachPair(revision.kept, row, [&](std::uint32_t item, const Partner& partner) {
      revision.changes[item].partners.push_back(partner);
    });
    revision.kept.push_back(row);
  }
  for (auto& [item, change] : revision.changes) Net(change.partners);
  return revision;
}

void ApplyChange(const Revision::Change& change, SharedTable::Entry& entry) {
  entry.rows += change.rows;
  if (entry.rows == 0) return ClearItem(entry.state);
  const float before = ItemView(entry.state).count();
  for (const auto& [amount, clock] : change.tallies) Tally(amount, clock, entry.state);
  const float after = ItemView(entry.state).count();
  if (after < before) ShrinkEmbedding(after / before, entry.state);
  for (const Partner& partner : change.partners) AddPartner(partner, entry.state);
}

void Announce(std::uint32_t item, const Revision::Change& change, Outbox& outbox) {
  exchange::Note note;
  exchange::Note::Revision& told = *note.mutable_revision();
  told.set_item(item);
  told.set_rows(change.rows);
  for (const auto& [amount, clock] : change.tallies) {
    told.add_amounts(amount);
    told.add_clocks(clock);
  }
  for (const Partner& partner : change.partners) {
    told.add_partners(partner.item);
    told.add_counts(partner.after);
    told.add_counts(partner.near);
  }
  outbox.Send(note);
}

void TellItems(Learned& learned, const Revision& revision, Host& host) {
  constexpr int kItemsBetweenReaders = 128;
  std::vector<std::uint32_t> gone;
  for (const Choice& row : revision.gone) gone.push_back(row.item);
  learned.urn.Remove(gone);
  Outbox* const outbox = learned.table.outbox();
  if (outbox != nullptr) {
    exchange::Note note;
    note.mutable_unchosen()->mutable_items()->Assign(gone.begin(), gone.end());
    outbox->Send(note);
  }
  int told = 0;
  for (const auto& one : revision.changes) {
    const Revision::Change& change = one.second;
    if (change.rows == 0 && change.tallies.empty() && change.partners.empty()) continue;
    learned.table.Edit(learned.table.At(one.first),
                       [&](SharedTable::Entry& entry) { ApplyChange(change, entry); });
    if (outbox != nullptr) Announce(one.first, change, *outbox);
    if (++told % kItemsBetweenReaders == 0) host.WithReaders([] {});
  }
}

// Marks the row of the trail that each row of positive weight takes back.
absl::StatusOr<std::vector<bool>> MatchChoices(const Learned& learned,
                                               const v1::RetractRequest& request,
                                               const Trail& trail) {
  const RowColumns rows = request.rows();
  const bool timed = !rows.times.empty();
  std::map<std::tuple<std::uint32_t, double, double>, std::vector<std::size_t>> places;
  for (std::size_t at = trail.first; at < trail.rows.size(); ++at) {
    const Choice& row = trail.rows[at];
    places[{row.item, row.weight, timed ? row.time : kUntimed}].push_back(at);
  }
  std::vector<bool> taken(trail.rows.size());
  const auto take = [&](int i, double time) {
    const auto found = places.find({learned.NumberOf(*rows.items[i]), rows.weight(i), time});
    if (found == places.end() || found->second.empty()) return false;
    taken[found->second.back()] = true;
    found->second.pop_back();
    return true;
  };
  for (int i = 0; i < std::ssize(rows.items); ++i) {
    // A row that was learned without a time has none to differ in.
    if (rows.weight(i) == 0 || (timed && take(i, static_cast<double>(rows.times[i]))) ||
        take(i, kUntimed)) {
      continue;
    }
    const bool cut = trail.first > 0;
    return absl::NotFoundError(
        absl::StrCat("rows[", i, "], with item ", Quote(*rows.items[i]), ", is not among the ",
                     cut ? "last " : "", taken.size() - trail.first, " rows of task ",
                     Quote(request.task()), ": it was never learned, or is taken back already",
                     cut ? ", or is older than the trail (trail_rows); ForgetTask drops all" : ""));
  }
  return taken;
}

}  // namespace

bool FitsRevision(const Learned& learned, const exchange::Note& note) {
  const exchange::Note::Revision& told = note.revision();
  const auto known = [&](std::uint32_t item) { return item < learned.table.size(); };
  return known(told.item()) && std::ranges::all_of(told.partners(), known) &&
         told.clocks_size() == told.amounts_size() &&
         told.counts_size() == 2 * told.partners_size() && told.rows() <= 0;
}

void HearRevision(Learned& learned, const exchange::Note& note) {
  const exchange::Note::Revision& told = note.revision();
  SharedTable::Entry& item = learned.table.At(told.item());
  Revision::Change change{std::max(told.rows(), -static_cast<std::int64_t>(item.rows)), {}, {}};
  for (int k = 0; k < told.amounts_size(); ++k) {
    change.tallies.emplace_back(told.amounts(k), told.clocks(k));
  }
  for (int k = 0; k < told.partners_size(); ++k) {
    change.partners.push_back({told.partners(k), told.counts(2 * k), told.counts(2 * k + 1)});
  }
  learned.table.Edit(item, [&](SharedTable::Entry& entry) { ApplyChange(change, entry); });
}

absl::Status RetractChoices(Learned& learned, const v1::RetractRequest& request, TaskRecord& record,
                            Host& host) {
  const std::uint32_t trail_rows = learned.options.trail_rows();
  if (trail_rows == 0) {
    return absl::FailedPreconditionError(
        "the model was made with trail_rows = 0, and so keeps no rows to take back; use "
        "ForgetTask, or learn the good rows into a new model");
  }
  ASSIGN_OR_RETURN(const Trail trail, ReadTrail(request.task(), record, host));
  absl::StatusOr<std::vector<bool>> taken;
  Revision revision;
  host.WithReaders([&] {
    taken = MatchChoices(learned, request, trail);
    if (taken.ok()) revision = Revise(History(record), trail.rows, *taken);
  });
  if (revision.gone.empty()) return taken.status();

  learned.influence.Remove(revision.gone, record);
  DropTrail(request.task(), record, host);
  Rewrite(revision.kept, revision.gone, record);
  TurnPages(request.task(), trail_rows, record, host);
  record.shrink_to_fit();
  if (History(record).rows() == 0) record = TaskRecord();
  TellItems(learned, revision, host);
  return absl::OkStatus();
}

absl::StatusOr<std::uint64_t> WithdrawChoices(Learned& learned, std::string_view task,
                                              const TaskRecord& record, Host& host) {
  const History history(record);
  ASSIGN_OR_RETURN(Trail trail, ReadTrail(task, record, host));
  std::vector<Choice> first;
  if (learned.options.trail_rows() > 0) {
    ASSIGN_OR_RETURN(first, ReadFirstRows(task, record, host));
  }
  if (first.size() == history.Count(History::kDropped)) {
    // No row is missing between the two.
    trail.rows.insert(trail.rows.begin(), first.begin(), first.end());
    trail.first = 0;
    first.clear();
  }
  std::vector<bool> taken(trail.first, false);
  taken.resize(trail.rows.size(), true);
  Revision early;
  Revision revision;
  host.WithReaders([&] {
    early = Revise(history, first, std::vector<bool>(first.size(), true));
    for (auto& [item, change] : early.changes) change.rows = 0;
    revision = Revise(history, trail.rows, taken);
    // The record knows how often it had each item, however long ago.
    for (std::size_t slot = 0; slot < history.Count(History::kSlots); ++slot) {
      const std::int64_t item = history.ItemIn(slot);
      if (item >= 0) revision.changes[item].rows = -std::int64_t{history.Times(item)};
    }
  });
  TellItems(learned, early, host);
  TellItems(learned, revision, host);
  return history.rows() - early.gone.size() - revision.gone.size();
}

}  // namespace priorstream::learn::choice
