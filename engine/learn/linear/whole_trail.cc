#include "learn/linear/whole_trail.h"

#include <algorithm>

#include "api/messages.h"
#include "api/status_macros.h"

namespace priorstream::learn::linear {
namespace {

// It has the distinct items of the rows before the trail, in order of number.
constexpr std::uint64_t kOldItemsPage = UINT64_MAX;

template <class Number>
void AppendItems(const TrailLayout& layout, std::span<const double> rows,
                 std::vector<Number>& items) {
  thread_local std::vector<Footprint> footprints;
  footprints.clear();
  ReadFootprints(layout, rows, footprints);
  for (const Footprint& footprint : footprints) items.push_back(footprint.row.item_number);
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

// A page that cannot be read has lost its items already.
void WritePages(const TrailLayout& layout, std::string_view id, std::span<const Page> pages,
                Host& host) {
  TaskRecord old;
  TaskRecord items;
  for (const Page& page : pages) {
    if (layout.items && page.leaves && host.ReadPage(id, page.number, old).ok()) {
      AppendItems(layout, old, items);
    }
    host.WritePage(id, page.number, page.numbers);
  }
  if (items.empty() || !host.ReadPage(id, kOldItemsPage, old).ok()) return;
  std::ranges::sort(items);
  const auto added = old.insert(old.end(), items.begin(), items.end());
  std::inplace_merge(old.begin(), added, old.end());
  old.erase(std::unique(old.begin(), old.end()), old.end());
  host.WritePage(id, kOldItemsPage, old);
}

void DropTrail(std::string_view id, const Trail& trail, Host& host) {
  for (std::uint64_t page = trail.earlier.page; page < trail.next_page; ++page) {
    host.WritePage(id, page, {});
  }
  if (trail.earlier.rows > 0) host.WritePage(id, kOldItemsPage, {});
}

// While a long request is being learned, the record is older than the pages. One that it names
// may then have left the trail.
absl::StatusOr<std::vector<std::uint32_t>> ItemsHad(const TrailLayout& layout, std::string_view id,
                                                    const Trail& trail, const Pages& pages) {
  std::vector<std::uint32_t> items;
  TaskRecord page;
  if (trail.later.rows > 0) RETURN_IF_ERROR(pages.ReadPage(id, kOldItemsPage, page));
  for (const double item : page) items.push_back(static_cast<std::uint32_t>(item));
  for (std::uint64_t number = trail.earlier.page; number < trail.next_page; ++number) {
    if (trail.IsStart(number)) continue;
    RETURN_IF_ERROR(pages.ReadPage(id, number, page));
    AppendItems(layout, page, items);
  }
  AppendItems(layout, trail.open, items);
  return items;
}

}  // namespace priorstream::learn::linear
