#include "replay/evaluation/item_columns.h"

#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "api/messages.h"

namespace priorstream::replay::evaluation {
namespace {

constexpr std::size_t kComparedRows = 20'000;
// With fewer rows that repeat an item, a column may follow the item by chance.
constexpr int kLeastRepeats = 30;
constexpr int kLeastDifferences = 10;
// A column of the occasion differs as often within an item as between items. One of the item
// differs at most this share as often.
constexpr double kSeldom = 0.2;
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

struct Differences {
  int count = 0;
  double weight = 0;
};

void AddDiffering(const Values& a, const Values& b, double weight,
                  std::map<std::string, Differences>& columns) {
  const auto add = [&](const std::string& name) {
    Differences& differences = columns[name];
    ++differences.count;
    differences.weight += weight;
  };
  for (const auto& [name, value] : a) {
    const auto other = b.find(name);
    if (other == b.end() || other->second != value) add(name);
  }
  for (const auto& entry : b) {
    if (!a.contains(entry.first)) add(entry.first);
  }
}

// Compares a row with its item's previous row, and with another item's row from just before that,
// so that a column that only follows time differs from both alike. A row weighs 1 / propensity,
// without which a column that the logging policy went by would seem to follow the item.
std::set<std::string> FindItemColumns(const PolicyLog& log) {
  struct Earlier {
    const Impression* own = nullptr;
    const Impression* other = nullptr;
  };
  std::vector<Earlier> earlier(log.items.size());
  const Impression* other = nullptr;
  std::map<std::string, Differences> within;
  std::map<std::string, Differences> between;
  int repeats = 0;
  const std::size_t stride = 1 + log.rows.size() / kComparedRows;
  for (std::size_t i = 0; i < log.rows.size(); ++i) {
    const Impression& row = log.rows[i];
    if (i > 0 && log.rows[i - 1].item != row.item) other = &log.rows[i - 1];
    const Earlier before = std::exchange(earlier[row.item], {&row, other});
    if (i % stride != 0 || before.other == nullptr) continue;
    ++repeats;
    const Values values = ValuesOf(log.options, row);
    AddDiffering(values, ValuesOf(log.options, *before.own), 1 / row.propensity, within);
    AddDiffering(values, ValuesOf(log.options, *before.other), 1 / row.propensity, between);
  }
  std::set<std::string> columns;
  for (const auto& [name, differences] : between) {
    if (repeats >= kLeastRepeats && differences.count >= kLeastDifferences &&
        within[name].weight <= kSeldom * differences.weight) {
      columns.insert(name);
    }
  }
  return columns;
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
