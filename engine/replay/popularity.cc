#include "replay/popularity.h"

#include "replay/rows.h"

namespace priorstream::replay {

bool IsEvent(const v1::Rows& rows, int row) {
  return WeightOfRow(rows, row) > 0 && (row >= rows.labels_size() || rows.labels(row) > 0);
}

Popularity::Id Popularity::TaskId(const std::string& name) {
  const auto [entry, added] = task_ids_.try_emplace(name, tasks_.size());
  if (added) tasks_.emplace_back();
  return entry->second;
}

Popularity::Id Popularity::ItemId(const std::string& name) {
  if (const auto entry = item_ids_.find(name); entry != item_ids_.end()) return entry->second;
  items_.emplace_back();
  return item_ids_[item_names_.emplace_back(name)] = static_cast<Id>(items_.size() - 1);
}

void Popularity::ListHad(Id task, google::protobuf::RepeatedPtrField<std::string>& items) const {
  for (const auto& entry : tasks_[task].had) *items.Add() = item_names_[entry.first];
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
  const auto task = [&](const auto& verb) -> Task& { return tasks_[TaskId(verb.task())]; };
  if (request.has_observe()) AddRows(task(request.observe()), request.observe().rows(), 1);
  if (request.has_retract()) AddRows(task(request.retract()), request.retract().rows(), -1);
  if (request.has_forget_task()) Forget(task(request.forget_task()));
  for (const v1::UpdateItemsRequest::Update& update : request.update_items().items()) {
    Edit(ItemId(update.item()), [&](Item& entry) {
      entry.given = true;
      if (update.has_retired()) entry.retired = update.retired();
    });
  }
  if (!request.has_delete_model()) return;
  for (Task& entry : tasks_) entry = {};
  for (Item& entry : items_) entry = {.count = {}, .was_offered = entry.was_offered};
  order_.clear();
}

void Popularity::AddRows(Task& task, const v1::Rows& rows, int sign) {
  auto& had = task.had;
  for (int i = 0; i < rows.items_size(); ++i) {
    if (!(WeightOfRow(rows, i) > 0)) continue;
    const Id item = ItemId(rows.items(i));
    if (sign < 0 && !had.contains(item)) continue;  // This run has not learned it.
    const Count change{sign, IsEvent(rows, i) ? sign * WeightOfRow(rows, i) : 0};
    Add(item, change);
    task.rows += sign;
    Count& count = had[item];
    count = {count.rows + change.rows, count.weight + change.weight};
    if (count.rows == 0) had.erase(item);
  }
}

void Popularity::Forget(Task& task) {
  for (const auto& [item, count] : task.had) Add(item, {-count.rows, -count.weight});
  task = {};
}

void Popularity::Top(Id task, bool include_had, std::size_t k, std::vector<Id>& list) const {
  list.clear();
  for (auto entry = order_.begin(); entry != order_.end() && list.size() < k; ++entry) {
    if (include_had || !HasHad(task, entry->second)) list.push_back(entry->second);
  }
}

}  // namespace priorstream::replay
