#include "replay/evaluation/item_columns.h"

#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "api/messages.h"

namespace priorstream::replay::evaluation {
namespace {

constexpr std::size_t kComparedRows = 20'000;
// With fewer rows that repeat an item, a column may follow the item by chance.
constexpr int kLeastRepeats = 30;
constexpr const char* kOffsetName = "--offset";

// By column. Those that are absent are left out.
using Values = std::map<std::string, std::string>;

Values ValuesOf(const v1::ModelOptions& options, const Impression& impression) {
  v1::Rows row;
  row.ParseFromString(impression.encoded);
  Values values;
  for (int j = 0; j < row.features_size(); ++j)
    values[options.features(j)] = Number(row.features(j));
  for (int j = 0; j < row.shared_size(); ++j) {
    if (!row.shared(j).empty()) values[options.shared().columns(j)] = row.shared(j);
  }
  for (const double offset : row.offsets()) values[kOffsetName] = Number(offset);
  for (const v1::NamedFeatures& named : row.named()) {
    for (const auto& [name, value] : named.numbers()) values[name] = Number(value);
    for (const auto& [name, value] : named.categories()) values[name] = value;
    for (const auto& [name, list] : named.lists()) values[name] = absl::StrJoin(list.values(), "|");
  }
  return values;
}

void AddDiffering(const Values& a, const Values& b, std::set<std::string>& columns) {
  for (const auto& [name, value] : a) {
    const auto other = b.find(name);
    if (other == b.end() || other->second != value) columns.insert(name);
  }
  for (const auto& entry : b) {
    if (!a.contains(entry.first)) columns.insert(entry.first);
  }
}

// The columns that differ between items, and never between two rows of one.
std::set<std::string> FindItemColumns(const PolicyLog& log) {
  std::map<std::uint32_t, Values> first_rows;
  const Values* reference = nullptr;
  std::set<std::string> within;
  std::set<std::string> between;
  int repeats = 0;
  for (std::size_t i = 0; i < log.rows.size(); i += 1 + log.rows.size() / kComparedRows) {
    const Values values = ValuesOf(log.options, log.rows[i]);
    const auto [first, added] = first_rows.try_emplace(log.rows[i].item, values);
    if (added) continue;
    if (repeats++ == 0) reference = &first->second;
    AddDiffering(values, first->second, within);
    AddDiffering(values, *reference, between);
  }
  std::erase_if(between,
                [&](auto& name) { return repeats < kLeastRepeats || within.contains(name); });
  return between;
}

void Blank(const v1::ModelOptions& options, const std::set<std::string>& columns, v1::Rows& row) {
  for (int j = 0; j < row.features_size(); ++j) {
    if (columns.contains(options.features(j))) row.set_features(j, 0);
  }
  for (int j = 0; j < row.shared_size(); ++j) {
    if (columns.contains(options.shared().columns(j))) row.mutable_shared(j)->clear();
  }
  if (columns.contains(kOffsetName)) row.clear_offsets();
  for (v1::NamedFeatures& named : *row.mutable_named()) {
    for (const std::string& name : columns) {
      named.mutable_numbers()->erase(name);
      named.mutable_categories()->erase(name);
      named.mutable_lists()->erase(name);
    }
  }
}

}  // namespace

std::vector<std::string> BlankItemColumns(PolicyLog& log) {
  const std::set<std::string> columns = FindItemColumns(log);
  if (columns.empty()) return {};
  v1::Rows row;
  for (Impression& impression : log.rows) {
    row.ParseFromString(impression.encoded);
    Blank(log.options, columns, row);
    row.SerializeToString(&impression.encoded);
  }
  return {columns.begin(), columns.end()};
}

}  // namespace priorstream::replay::evaluation
