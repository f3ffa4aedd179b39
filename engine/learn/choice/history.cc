#include "learn/choice/history.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "api/messages.h"
#include "api/status_macros.h"

namespace priorstream::learn::choice {
namespace {

constexpr std::size_t kRowNumbers = sizeof(Choice) / sizeof(double);
static_assert(sizeof(Choice) == 5 * sizeof(double), "a row is stored as its bytes");
// Page p has the task's rows from p times this on.
constexpr std::uint64_t kPageRows = 32;
constexpr std::uint64_t kFirstRows = 16 * kPageRows;

std::size_t RowsBegin(const TaskRecord& record) {
  return History::kFields + History(record).Count(History::kSlots);
}

void WriteRows(std::span<const Choice> rows, TaskRecord& record) {
  if (rows.empty()) return;
  const std::size_t end = record.size();
  const std::size_t size = end + rows.size() * kRowNumbers;
  if (size > record.capacity()) record.reserve(size + size / 4);
  record.resize(size);
  std::memcpy(&record[end], rows.data(), rows.size_bytes());
}

void ReadRows(std::span<const double> numbers, Choice* rows) {
  if (!numbers.empty()) std::memcpy(static_cast<void*>(rows), numbers.data(), numbers.size_bytes());
}

// A new table with room to grow, and without the items that were had no times.
void Rehash(TaskRecord& record) {
  const History old(record);
  const std::uint64_t slots = 2 * old.Count(History::kDistinct) + 8;
  const auto rows = record.begin() + static_cast<std::ptrdiff_t>(RowsBegin(record));
  TaskRecord next;
  next.reserve(History::kFields + slots + (record.end() - rows) + kRowNumbers);
  next.assign(record.begin(), record.begin() + History::kFields);
  next[History::kSlots] = static_cast<double>(slots);
  next.resize(History::kFields + slots);
  for (std::size_t slot = 0; slot < old.Count(History::kSlots); ++slot) {
    const std::int64_t item = old.ItemIn(slot);
    if (item < 0 || old.Times(item) == 0) continue;
    next[History::kFields + History(next).SlotOf(item)] = record[History::kFields + slot];
  }
  next.insert(next.end(), rows, record.end());
  record = std::move(next);
}

// `change` is 1 or -1.
void CountRow(const Choice& row, int change, TaskRecord& record) {
  const History history(record);
  const std::int64_t before = history.Times(row.item);
  const std::int64_t times = std::max<std::int64_t>(before + change, 0);
  record[History::kFields + history.SlotOf(row.item)] = History::Filled(row.item, times);
  record[History::kDistinct] += (times > 0 ? 1 : 0) - (before > 0 ? 1 : 0);
  record[History::kRows] += change;
  record[History::kWeight] = std::max(record[History::kWeight] + change * row.weight, 0.0);
}

absl::Status ReadPages(std::string_view task, std::uint64_t begin, std::uint64_t end,
                       const Pages& pages, Choice* rows) {
  TaskRecord page;
  for (std::uint64_t row = begin; row < end; row += kPageRows) {
    RETURN_IF_ERROR(pages.ReadPage(task, row / kPageRows, page));
    if (page.size() != kPageRows * kRowNumbers) {
      return absl::DataLossError("task " + Quote(task) + " lacks a page of rows");
    }
    ReadRows(page, rows + (row - begin));
  }
  return absl::OkStatus();
}

}  // namespace

double History::Filled(std::uint32_t item, std::int64_t times) {
  return static_cast<double>(std::min(times, kItemMask) << kItemBits | (item + 1));
}

std::size_t History::Latest(std::span<Choice> out) const {
  const std::size_t count = std::min<std::size_t>(out.size(), rows() - Count(kPaged));
  ReadRows(std::span(record_).last(count * kRowNumbers), out.data());
  return count;
}

void Append(const Choice& row, TaskRecord& record) {
  if (record.empty()) record.resize(History::kFields);
  double& newest = record[History::kNewest];
  const bool first = record[History::kRows] == 0 || newest == kUntimed;
  if (first || (row.time != kUntimed && row.time > newest)) newest = row.time;
  if (4 * record[History::kDistinct] >= 3 * record[History::kSlots]) Rehash(record);
  CountRow(row, 1, record);
  WriteRows({&row, 1}, record);
}

void TurnPages(std::string_view task, std::uint32_t trail_rows, TaskRecord& record, Host& host) {
  const History history(record);
  std::uint64_t paged = history.Count(History::kPaged);
  if (history.rows() < paged + kPageRows + kWindow) return;
  const auto begin = record.begin() + static_cast<std::ptrdiff_t>(RowsBegin(record));
  auto end = begin;
  for (; history.rows() >= paged + kPageRows + kWindow; paged += kPageRows) {
    const auto page = std::exchange(end, end + kPageRows * kRowNumbers);
    if (trail_rows > 0) host.WritePage(task, paged / kPageRows, TaskRecord(page, end));
  }
  record.erase(begin, end);
  std::uint64_t dropped = trail_rows > 0 ? history.Count(History::kDropped) : paged;
  for (; history.rows() >= dropped + kPageRows + kWindow + trail_rows; dropped += kPageRows) {
    if (dropped >= kFirstRows) host.WritePage(task, dropped / kPageRows, {});
  }
  record[History::kPaged] = static_cast<double>(paged);
  record[History::kDropped] = static_cast<double>(dropped);
}

void DropTrail(std::string_view task, const TaskRecord& record, Host& host) {
  const History history(record);
  for (std::uint64_t row = history.Count(History::kDropped); row < history.Count(History::kPaged);
       row += kPageRows) {
    host.WritePage(task, row / kPageRows, {});
  }
}

absl::StatusOr<Trail> ReadTrail(std::string_view task, const TaskRecord& record,
                                const Pages& pages) {
  const History history(record);
  const std::uint64_t dropped = history.Count(History::kDropped);
  Trail trail{std::vector<Choice>(history.rows() - dropped), dropped > 0 ? kWindow : 0};
  const std::uint64_t paged = history.Count(History::kPaged);
  RETURN_IF_ERROR(ReadPages(task, dropped, paged, pages, trail.rows.data()));
  history.Latest(std::span(trail.rows).subspan(paged - dropped));
  return trail;
}

absl::StatusOr<std::vector<Choice>> ReadFirstRows(std::string_view task, const TaskRecord& record,
                                                  const Pages& pages) {
  std::vector<Choice> rows(std::min(History(record).Count(History::kDropped), kFirstRows));
  RETURN_IF_ERROR(ReadPages(task, 0, rows.size(), pages, rows.data()));
  return rows;
}

void DropFirstRows(std::string_view task, const TaskRecord& record, Host& host) {
  const std::uint64_t end = std::min(History(record).Count(History::kDropped), kFirstRows);
  for (std::uint64_t row = 0; row < end; row += kPageRows)
    host.WritePage(task, row / kPageRows, {});
}

void Rewrite(std::span<const Choice> kept, std::span<const Choice> gone, TaskRecord& record) {
  for (const Choice& row : gone) CountRow(row, -1, record);
  record.resize(RowsBegin(record));
  Rehash(record);
  record[History::kPaged] = record[History::kDropped];
  WriteRows(kept, record);
  if (record[History::kDropped] > 0) return;
  // A wild weight has left the sum no digits for the others.
  record[History::kWeight] = 0;
  for (const Choice& row : kept) record[History::kWeight] += row.weight;
}

}  // namespace priorstream::learn::choice
