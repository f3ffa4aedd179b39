#include "replay/evaluation/policy_log.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "replay/rows.h"
#include "replay/text.h"

namespace priorstream::replay::evaluation {
namespace {

constexpr std::size_t kMostRows = 20'000'000;
constexpr int kLastPosition = 1000;
// The cube of a weight times a reward must not overflow.
constexpr double kLeastPropensity = 1e-30;

using Numbering = absl::flat_hash_map<std::string, std::uint32_t>;

std::uint32_t NumberOf(const std::string& name, Numbering& numbers,
                       std::vector<std::string>& names) {
  const auto [entry, added] = numbers.try_emplace(name, names.size());
  if (added) names.push_back(name);
  return entry->second;
}

// Turns positions into slots, and finds the lists: a task's adjacent rows, until a slot repeats.
absl::Status Arrange(const FileSource& source, PolicyLog& log) {
  const auto [least, most] = std::ranges::minmax_element(log.rows, {}, &Impression::slot);
  const std::uint32_t first = std::min(least->slot, 1U);
  log.slots = most->slot - first + 1;
  if (log.slots > log.items.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        source.Describe(most->line), " has position ", most->slot, ", and the log has only ",
        Counted(log.items.size(), "item"), " to fill a list; number the slots from 1, or from 0"));
  }
  std::vector<std::uint32_t> last_list(log.slots, UINT32_MAX);
  std::uint32_t list = 0;
  std::uint32_t task = 0;
  for (Impression& row : log.rows) {
    row.slot -= first;
    if (row.task != task || last_list[row.slot] == list) ++list;
    task = row.task;
    row.list = last_list[row.slot] = list;
    row.cluster = log.tasks.size() > 1 ? task : list;
    log.clusters = std::max(log.clusters, row.cluster + 1);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<PolicyLog> ReadPolicyLog(
    FileSource& source, const std::function<absl::Status(const PolicyLog&)>& check) {
  source.SplitRuns();
  PolicyLog log;
  Numbering tasks;
  Numbering items;
  v1::Request request;
  Origin origin;
  while (true) {
    ASSIGN_OR_RETURN(const bool more, source.Next(request, origin));
    if (!more) break;
    const v1::Rows& rows = request.observe().rows();
    if (WeightOfRow(rows, 0) == 0) continue;
    if (log.rows.size() == kMostRows) {
      return absl::InvalidArgumentError(
          absl::StrCat("the log is past the limit of ", Counted(kMostRows, "row"),
                       "; take a sample of its tasks, or a period with --since and --until"));
    }
    if (origin.propensity < kLeastPropensity) {
      return absl::InvalidArgumentError(absl::StrCat(
          source.Describe(origin.place), " has the propensity ", Number(origin.propensity),
          ", under the limit of ", Number(kLeastPropensity), "; mend it"));
    }
    if (origin.position > kLastPosition) {
      return absl::InvalidArgumentError(
          absl::StrCat(source.Describe(origin.place), " has position ", Number(origin.position),
                       ", past the limit of ", kLastPosition, "; number the slots from 1"));
    }
    Impression& row = log.rows.emplace_back();
    row.line = origin.place;
    row.task = NumberOf(request.observe().task(), tasks, log.tasks);
    row.item = NumberOf(rows.items(0), items, log.items);
    row.slot = static_cast<std::uint32_t>(origin.position);
    row.reward = rows.labels(0);
    row.propensity = origin.propensity;
    row.weight = WeightOfRow(rows, 0);
    row.encoded = rows.SerializeAsString();
    RETURN_IF_ERROR(check(log));
  }
  if (log.rows.empty()) return absl::InvalidArgumentError("there are no rows to judge a policy by");
  log.options = source.options();
  RETURN_IF_ERROR(Arrange(source, log));
  return log;
}

}  // namespace priorstream::replay::evaluation
