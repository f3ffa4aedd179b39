#include "replay/popularity.h"

#include "replay/rows.h"

namespace priorstream::replay {

bool IsEvent(const v1::Rows& rows, int row) {
  return WeightOfRow(rows, row) > 0 && (row >= rows.labels_size() || rows.labels(row) > 0);
}

Popularity::Id Popularity::TaskId(const std::string& name) {
  const auto [entry, added] = task_ids_.try_emplace(name, had_.size());
  if (added) had_.emplace_back();
  return entry->second;
}

Popularity::Id Popularity::ItemId(const std::string& name) {
  const auto [entry, added] = item_ids_.try_emplace(name, items_.size());
  if (added) items_.emplace_back();
  return entry->second;
}

template <class Change>
void Popularity::Edit(Id item, const Change& change) {
  Item& entry = items_[item];
  order_.erase({-entry.count.weight, item});
  change(entry);
  if (!entry.offered()) return;
  order_.emplace(-entry.count.weight, item);
  ever_offered_ += !std::exchange(entry.was_offered, true);
}

void Popularity::Add(Id item, const Count& count) {
  Edit(item, [&](Item& entry) {
    entry.count.rows += count.rows;
    entry.count.weight = entry.count.rows > 0 ? entry.count.weight + count.weight : 0;
  });
}

void Popularity::Adopt(const v1::ListItemsReply::Item& listed) {
  Edit(ItemId(listed.item()), [&](Item& entry) {
    entry.count = {static_cast<std::int64_t>(listed.rows()), static_cast<double>(listed.rows())};
    entry.given = true;
    entry.retired = listed.retired();
  });
}

void Popularity::Follow(const v1::Request& request) {
  if (request.has_observe()) AddRows(request.observe().task(), request.observe().rows(), 1);
  if (request.has_retract()) AddRows(request.retract().task(), request.retract().rows(), -1);
  if (request.has_forget_task()) Forget(TaskId(request.forget_task().task()));
  for (const v1::UpdateItemsRequest::Update& update : request.update_items().items()) {
    Edit(ItemId(update.item()), [&](Item& entry) {
      entry.given = true;
      if (update.has_retired()) entry.retired = update.retired();
    });
  }
  if (!request.has_delete_model()) return;
  for (auto& had : had_) had.clear();
  for (Item& entry : items_) entry = {.count = {}, .was_offered = entry.was_offered};
  order_.clear();
}

void Popularity::AddRows(const std::string& task, const v1::Rows& rows, int sign) {
  auto& had = had_[TaskId(task)];
  for (int i = 0; i < rows.items_size(); ++i) {
    if (!(WeightOfRow(rows, i) > 0)) continue;
    const Id item = ItemId(rows.items(i));
    if (sign < 0 && !had.contains(item)) continue;  // This run has not learned it.
    const Count change{sign, IsEvent(rows, i) ? sign * WeightOfRow(rows, i) : 0};
    Add(item, change);
    Count& count = had[item];
    count = {count.rows + change.rows, count.weight + change.weight};
    if (count.rows == 0) had.erase(item);
  }
}

void Popularity::Forget(Id task) {
  for (const auto& [item, count] : had_[task]) Add(item, {-count.rows, -count.weight});
  had_[task].clear();
}

void Popularity::Top(Id task, bool include_had, std::size_t k, std::vector<Id>& list) const {
  list.clear();
  for (auto entry = order_.begin(); entry != order_.end() && list.size() < k; ++entry) {
    if (include_had || !HasHad(task, entry->second)) list.push_back(entry->second);
  }
}

}  // namespace priorstream::replay
