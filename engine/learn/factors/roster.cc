#include "learn/factors/roster.h"

#include <algorithm>
#include <span>
#include <utility>

#include "api/status_macros.h"
#include "priorstream/limits.h"

// A page has the length of its task's id. After a 0 comes the next vacant place, and after any
// other the id and what the task has told.
namespace priorstream::learn::factors {

std::uint64_t Roster::Join(std::string_view task, Host& host) {
  TaskRecord page;
  // A chain that cannot be read is given up.
  if (vacant != 0 && !(host.ReadPage({}, vacant, page).ok() && page.size() == 2)) vacant = 0;
  const std::uint64_t place =
      vacant == 0 ? ++places : std::exchange(vacant, static_cast<std::uint64_t>(page[1]));
  Write(place, {std::string(task), {}}, host);
  return place;
}

void Roster::Leave(std::uint64_t place, Host& host) {
  host.WritePage({}, place, {0, static_cast<double>(std::exchange(vacant, place))});
}

absl::Status Roster::Read(std::uint64_t place, const Pages& pages, Entry& entry) {
  thread_local TaskRecord page;
  RETURN_IF_ERROR(pages.ReadPage({}, place, page));
  gibbs::Unpacker in(page);
  entry.task.resize(std::min<std::size_t>(in.Count(), limits::kNameBytes));
  if (entry.task.empty()) return absl::OkStatus();
  in.Bytes(std::as_writable_bytes(std::span(entry.task)));
  entry.told.rows = in.Count();
  entry.told.generation = in.Count();
  entry.told.moments.Unpack(in);
  entry.told.left.resize(std::min<std::size_t>(in.Count(), page.size()));
  in.Bytes(std::as_writable_bytes(std::span(entry.told.left)));
  if (in.complete()) return absl::OkStatus();
  return absl::DataLossError("a page of the factors' tasks has the wrong size");
}

void Roster::Write(std::uint64_t place, const Entry& entry, Host& host) {
  thread_local TaskRecord page;
  const auto left = std::as_bytes(std::span(entry.told.left));
  page.resize(4 + gibbs::NumbersFor(entry.task.size()) + gibbs::NumbersFor(left.size()) +
              entry.told.moments.PackedSize());
  gibbs::Packer out(page.data());
  out.Numbers(entry.task.size());
  out.Bytes(std::as_bytes(std::span(entry.task)));
  out.Numbers(entry.told.rows, entry.told.generation);
  entry.told.moments.Pack(out);
  out.Numbers(entry.told.left.size());
  out.Bytes(left);
  host.WritePage({}, place, page);
}

}  // namespace priorstream::learn::factors
