#include "replay/shared_text.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

bool IsPairGroup(const v1::SharedGroup& group) {
  return group.columns_size() > 1 || group.with_item();
}

std::string SharedGroupName(const v1::SharedGroup& group) {
  const std::string name =
      group.columns().empty() ? "(further columns)" : absl::StrJoin(group.columns(), " × ");
  return Printable(name) + (group.with_item() ? " × (item)" : "");
}

std::string SomeNames(std::vector<std::string> names) {
  constexpr std::size_t kMostNames = 40;
  const std::size_t more = names.size() - std::min(names.size(), kMostNames);
  names.resize(names.size() - more);
  return Printable(absl::StrJoin(names, ", ")) +
         (more > 0 ? " and " + Grouped(more) + " more" : "");
}

}  // namespace

const char* KindName(ColumnUse::Kind kind) {
  static constexpr std::array kNames = {"number", "own", "shared", "shared_later", "tags"};
  return kNames[static_cast<int>(kind)];
}

std::vector<std::string> ColumnLines(const TableUse& table) {
  static constexpr std::array kLeads = {
      "Numbers", "Each task's own categories", "Shared by all tasks",
      "Shared once they had too many values", "Shared, with several values in a cell"};
  std::array<std::vector<std::string>, kLeads.size()> names;
  std::vector<std::string> ids;
  for (const ColumnUse& column : table.columns) {
    names[static_cast<int>(column.kind)].push_back(column.name);
    if (column.looks_like_id) ids.push_back(column.name);
  }
  std::vector<std::string> lines;
  if (names.front().size() == table.columns.size() && ids.empty()) return lines;
  if (table.one_task) {
    lines.push_back(absl::StrCat("There is no column of tasks, so all rows are the task ",
                                 Show(kOnlyTask), "."));
  }
  for (std::size_t kind = 0; kind < names.size(); ++kind) {
    if (!names[kind].empty())
      lines.push_back(absl::StrCat(kLeads[kind], ": ", SomeNames(names[kind])));
  }
  if (!ids.empty()) lines.push_back("Numbers that look like ids, for --shared: " + SomeNames(ids));
  return lines;
}

std::vector<std::vector<std::string>> SharedGroupTable(const v1::GetPriorReply& prior,
                                                       std::size_t most_pairs) {
  std::vector<std::vector<std::string>> table = {{"column or pair", "gain", "spread", "values"}};
  std::size_t pairs = 0;
  for (const v1::SharedGroup& group : prior.shared()) {
    if (IsPairGroup(group) && (group.dormant() || ++pairs > most_pairs)) continue;
    table.push_back({SharedGroupName(group), absl::StrFormat("%.5f", group.gain()),
                     absl::StrFormat("%#.3g", std::sqrt(group.variance())),
                     Grouped(group.values())});
  }
  return table;
}

std::vector<std::string> SharedNotes(const ModelView& model, std::size_t most_pairs) {
  std::size_t in_use = 0;
  std::size_t dormant = 0;
  for (const v1::SharedGroup& group : model.prior.shared()) {
    if (IsPairGroup(group)) ++(group.dormant() ? dormant : in_use);
  }
  std::vector<std::string> notes;
  if (in_use + dormant > 0) {
    notes.push_back(absl::StrCat(
        "Pairs: ", Grouped(in_use), " in use",
        in_use > most_pairs ? absl::StrCat(", of which these are the best ", most_pairs) : "",
        dormant > 0 ? ", and " + Grouped(dormant) + " dormant for not paying" : "", "."));
  }
  if (!model.stats.has_shared()) return notes;
  const v1::StatsReply::Shared& memory = model.stats.shared();
  notes.push_back(absl::StrCat("Memory: ", Counted(memory.values(), "value"), " in ",
                               SizeText(memory.bytes()), ", of ", SizeText(memory.budget_bytes()),
                               " allowed."));
  if (memory.evicted_values() > 0) {
    absl::StrAppend(&notes.back(), " To keep within that, ", Grouped(memory.evicted_values()),
                    " of the rarest were dropped; a larger --shared-memory keeps more.");
  }
  return notes;
}

std::string SizeText(std::uint64_t bytes) {
  static constexpr std::array kUnits = {"KiB", "MiB", "GiB"};
  double size = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return absl::StrFormat("%.*f %s", size < 10 && size != std::floor(size) ? 1 : 0, size,
                         kUnits[unit]);
}

}  // namespace priorstream::replay
