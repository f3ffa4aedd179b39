#include "learn/linear/whole_trail.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "api/messages.h"
#include "api/status_macros.h"

namespace priorstream::learn::linear {
namespace {

constexpr std::uint64_t kOldItemsPage = UINT64_MAX;
constexpr std::uint64_t kOldRowsPage = UINT64_MAX - 1;
// It exists once that one is full, which then need not be read.
constexpr std::uint64_t kOldRowsFullPage = UINT64_MAX - 2;

// They hold until this thread's next call.
std::span<const Footprint> FootprintsOf(const TrailLayout& layout, std::span<const double> rows) {
  thread_local std::vector<Footprint> footprints;
  footprints.clear();
  ReadFootprints(layout, rows, footprints);
  return footprints;
}

absl::StatusOr<std::vector<OldItem>> ReadOldPage(std::string_view id, const Pages& pages) {
  TaskRecord page;
  RETURN_IF_ERROR(pages.ReadPage(id, kOldItemsPage, page));
  std::vector<OldItem> items;
  for (std::size_t at = 0; at + 4 <= page.size(); at += 4) {
    items.push_back({page[at], page[at + 1], {page[at + 2], page[at + 3]}});
  }
  return items;
}

}  // namespace

absl::Status WholeTrail::Read(const TrailLayout& layout, std::string_view id, const Trail& trail,
                              const Pages& pages) {
  start.clear();
  numbers.clear();
  footprints.clear();
  thread_local TaskRecord page;
  for (std::uint64_t number = trail.earlier.page; number < trail.next_page; ++number) {
    RETURN_IF_ERROR(pages.ReadPage(id, number, page));
    if (page.empty()) return absl::DataLossError("task " + Quote(id) + " lacks a page of rows");
    if (!trail.IsStart(number)) {
      numbers.insert(numbers.end(), page.begin(), page.end());
    } else if (number == trail.earlier.page) {
      start = page;
    }
  }
  numbers.insert(numbers.end(), trail.open.begin(), trail.open.end());
  ReadFootprints(layout, numbers, footprints);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<OldItem>> ReadOldItems(std::string_view id, const Trail& trail,
                                                  const Pages& pages) {
  if (trail.later.rows == 0) return std::vector<OldItem>();
  return ReadOldPage(id, pages);
}

absl::StatusOr<wide::OldRows> ReadOldRows(std::string_view id, const Pages& pages) {
  TaskRecord page;
  RETURN_IF_ERROR(pages.ReadPage(id, kOldRowsPage, page));
  return wide::OldRows(std::move(page));
}

// A page that cannot be read has lost its items already.
std::vector<factors::Lesson> WritePages(const TrailLayout& layout, std::string_view id,
                                        std::span<const Page> pages, const wide::Effects* effects,
                                        Host& host) {
  TaskRecord numbers;
  std::vector<factors::Lesson> left;
  std::vector<OldItem> items;
  std::optional<wide::OldRows> told;
  if (effects != nullptr && std::ranges::any_of(pages, &Page::leaves) &&
      host.ReadPage(id, kOldRowsFullPage, numbers).ok() && numbers.empty()) {
    told = ReadOldRows(id, host).value_or(wide::OldRows({}));
  }
  for (const Page& page : pages) {
    if ((layout.items || told) && page.leaves && host.ReadPage(id, page.number, numbers).ok()) {
      for (const Footprint& row : FootprintsOf(layout, numbers)) {
        if (told) told->Add(row.told);
        if (!layout.items) continue;
        left.push_back({static_cast<std::uint32_t>(row.row.item_number), row.clue});
        items.push_back({static_cast<double>(row.row.item_number), 1, row.sent});
      }
    }
    host.WritePage(id, page.number, page.numbers);
  }
  if (told) {
    const auto is_held = [&](const wide::Told& one) { return effects->Holds(one); };
    numbers = std::move(*told).Merged(is_held);
    host.WritePage(id, kOldRowsPage, numbers);
    if (wide::OldRows::IsFull(numbers)) host.WritePage(id, kOldRowsFullPage, {1});
  }
  if (left.empty()) return left;
  const std::vector<OldItem> old = ReadOldPage(id, host).value_or(std::vector<OldItem>());
  std::ranges::stable_sort(items, {}, &OldItem::item);
  const auto middle = items.insert(items.end(), old.begin(), old.end());
  std::ranges::inplace_merge(items, middle, {}, &OldItem::item);
  numbers.clear();
  for (auto next = items.begin(); next != items.end();) {
    OldItem sum = *next;
    for (++next; next != items.end() && next->item == sum.item; ++next) {
      sum.rows += next->rows;
      sum.sent += next->sent;
    }
    numbers.insert(numbers.end(), {sum.item, sum.rows, sum.sent.precision, sum.sent.pull});
  }
  host.WritePage(id, kOldItemsPage, numbers);
  return left;
}

void DropTrail(std::string_view id, const Trail& trail, Host& host) {
  for (std::uint64_t page = trail.earlier.page; page < trail.next_page; ++page) {
    host.WritePage(id, page, {});
  }
  if (trail.earlier.rows == 0) return;
  for (const std::uint64_t page : {kOldItemsPage, kOldRowsPage, kOldRowsFullPage}) {
    host.WritePage(id, page, {});
  }
}

// While a long request is being learned, the record is older than the pages. One that it names
// may then have left the trail.
absl::StatusOr<std::vector<std::uint32_t>> ItemsHad(const TrailLayout& layout, std::string_view id,
                                                    const Trail& trail, const Pages& pages) {
  std::vector<std::uint32_t> items;
  ASSIGN_OR_RETURN(const std::vector<OldItem> old, ReadOldItems(id, trail, pages));
  items.reserve(old.size());
  for (const OldItem& one : old) items.push_back(static_cast<std::uint32_t>(one.item));
  const auto append = [&](std::span<const double> rows) {
    for (const Footprint& row : FootprintsOf(layout, rows)) items.push_back(row.row.item_number);
  };
  TaskRecord page;
  for (std::uint64_t number = trail.earlier.page; number < trail.next_page; ++number) {
    if (trail.IsStart(number)) continue;
    RETURN_IF_ERROR(pages.ReadPage(id, number, page));
    append(page);
  }
  append(trail.open);
  return items;
}

}  // namespace priorstream::learn::linear
