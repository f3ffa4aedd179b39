#include "learn/checks.h"

#include <algorithm>
#include <cmath>

#include "api/defaults.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "gibbs/kernels.h"
#include "learn/options.h"
#include "priorstream/limits.h"

namespace priorstream::learn {
namespace {

using Numbers = std::span<const double>;

template <class T>
int Size(std::span<T> column) {
  return static_cast<int>(column.size());
}

// Counts up to here are exact in a double, with their logs' digits to spare.
constexpr double kLargestCount = 1e12;

// Through a link a row's precision goes with its weight and with
// the exponential of its offset. Past these it would leave the other rows no digits.
constexpr double kLargestLinkWeight = 1e9;
constexpr double kLargestLinkOffset = 700;

bool HasCounts(const v1::Loss& loss) { return loss.has_poisson() || loss.has_negative_binomial(); }
bool HasLink(const v1::Loss& loss) { return loss.has_logistic() || HasCounts(loss); }

bool IsBlank(const v1::NamedFeatures& named) {
  return named.numbers().empty() && named.categories().empty() && named.lists().empty();
}

absl::Status NotForChoices(const std::string& field) {
  return Invalid(field, " is not available with choice loss, whose only features are the items' ",
                 "own; give those with UpdateItems");
}

int ExpertCount(const v1::ModelOptions& options) { return options.loss().experts().names_size(); }

// The first value outside [low, high], or -1.
int FirstOutside(Numbers values, double low, double high) {
  if (low == -high && gibbs::ActiveKernels().within(values.data(), Size(values), high)) return -1;
  const auto bad = std::find_if(values.begin(), values.end(),
                                [&](double value) { return !(value >= low && value <= high); });
  return bad == values.end() ? -1 : static_cast<int>(bad - values.begin());
}

absl::Status CheckColumn(const char* field, const char* column, Numbers values, double low,
                         double high) {
  const int i = values.empty() ? -1 : FirstOutside(values, low, high);
  if (i < 0) return absl::OkStatus();
  return CheckRange(absl::StrCat(field, ".", column, "[", i, "]"), values[i], low, high);
}

// A row-major column with one entry for each of `names` in each row.
absl::Status CheckTable(const char* field, const char* column, Numbers values,
                        const google::protobuf::RepeatedPtrField<std::string>& names, int rows,
                        double low, double high) {
  const std::int64_t expected = std::int64_t{rows} * names.size();
  if (Size(values) != expected) {
    return Invalid(field, ".", column, " has ", values.size(), " values, but ", rows, " rows of ",
                   names.size(), " need ", expected);
  }
  const int i = FirstOutside(values, low, high);
  if (i < 0) return absl::OkStatus();
  return CheckRange(absl::StrCat(field, ".", column, "[", i, "] (row ", i / names.size(), ", ",
                                 Quote(names[i % names.size()]), ")"),
                    values[i], low, high);
}

absl::Status CheckLabels(const v1::Loss& loss, const char* field, Numbers labels) {
  RETURN_IF_ERROR(CheckColumn(field, "labels", labels, -limits::kMagnitude, limits::kMagnitude));
  const bool binary = loss.has_logistic() || loss.has_zero_one();
  for (int i = 0; (binary || HasCounts(loss)) && i < Size(labels); ++i) {
    const double y = labels[i];
    if (binary ? y == 0 || y == 1 : y >= 0 && y <= kLargestCount && y == std::floor(y)) continue;
    return Invalid(field, ".labels[", i, "] = ", Number(y), " does not fit ", LossName(loss),
                   " loss, which needs ", binary ? "0 or 1" : "a whole number from 0 to 1e12");
  }
  return absl::OkStatus();
}

absl::Status CheckExpertRows(const v1::ModelOptions& options, const RowColumns& rows,
                             const char* field, int count) {
  for (const auto& [column, size] : {std::pair("features", Size(rows.features)),
                                     {"labels", Size(rows.labels)},
                                     {"offsets", Size(rows.offsets)},
                                     {"named", Size(rows.named)}}) {
    if (size > 0)
      return Invalid(field, ".", column, " has no meaning for experts loss; send losses");
  }
  return CheckTable(field, "losses", rows.losses, options.loss().experts().names(), count, 0,
                    options.loss_bound());
}

absl::Status CheckChoiceRows(const RowColumns& rows, const char* field) {
  if (!rows.labels.empty()) {
    return Invalid(field, ".labels must be empty: under choice loss a row only names the item ",
                   "that was chosen; send weights if some rows count for more");
  }
  const bool named = std::ranges::any_of(rows.named, [](auto* row) { return !IsBlank(*row); });
  for (const auto& [column, given] : {std::pair("features", !rows.features.empty()),
                                      {"named", named},
                                      {"offsets", !rows.offsets.empty()},
                                      {"losses", !rows.losses.empty()}}) {
    if (given) return NotForChoices(absl::StrCat(field, ".", column));
  }
  return absl::OkStatus();
}

// Of a row, a task or an occasion.
absl::Status CheckFeatures(const v1::ModelOptions& options, const std::string& field,
                           const v1::NamedFeatures& named) {
  RETURN_IF_ERROR(CheckSharedAsText(options, field, named));
  if (named.lists().empty() || CanShare(options)) return CheckNamed(field, named);
  return Invalid(field, ".lists needs shared columns, and the model was made without any; name ",
                 "the column in a new model's shared.columns (--shared)");
}

absl::Status LongValue(const std::string& field, std::size_t bytes) {
  return Invalid(field, " has a value of ", bytes, " bytes, and the limit is ",
                 limits::kSharedValueBytes);
}

absl::Status CheckSharedRows(const v1::ModelOptions& options, const RowColumns& rows,
                             const char* field, int count) {
  const auto& names = options.shared().columns();
  if (rows.shared.empty()) return absl::OkStatus();
  if (names.empty()) {
    return Invalid(field, ".shared is set, but the model was created without shared.columns");
  }
  if (Size(rows.shared) != std::int64_t{count} * names.size()) {
    return Invalid(field, ".shared has ", rows.shared.size(), " values, but ", count, " rows of ",
                   names.size(), " need ", std::int64_t{count} * names.size());
  }
  for (int i = 0; i < Size(rows.shared); ++i) {
    if (rows.shared[i]->size() <= limits::kSharedValueBytes) continue;
    return LongValue(absl::StrCat(field, ".shared[", i, "] (row ", i / names.size(), ", ",
                                  Quote(names[i % names.size()]), ")"),
                     rows.shared[i]->size());
  }
  return absl::OkStatus();
}

absl::Status CheckLinearRows(const v1::ModelOptions& options, const RowColumns& rows,
                             const char* field, Labels labels, int count) {
  if (!rows.losses.empty()) return Invalid(field, ".losses is for experts loss only");
  if (labels == Labels::kRequired && Size(rows.labels) != count) {
    return Invalid(field, ".labels is empty, but each of the ", count,
                   " rows needs a label (in Python, y=). A log without labels needs choice loss");
  }
  if (labels == Labels::kForbidden && !rows.labels.empty()) {
    return Invalid(field, ".labels must be empty: these rows are only predicted");
  }
  if (!rows.features.empty() || rows.named.empty()) {
    RETURN_IF_ERROR(CheckTable(field, "features", rows.features, options.features(), count,
                               -limits::kMagnitude, limits::kMagnitude));
  }
  RETURN_IF_ERROR(CheckLabels(options.loss(), field, rows.labels));
  const double offset = HasLink(options.loss()) ? kLargestLinkOffset : limits::kMagnitude;
  RETURN_IF_ERROR(CheckColumn(field, "offsets", rows.offsets, -offset, offset));
  for (int i = 0; i < Size(rows.named); ++i) {
    RETURN_IF_ERROR(CheckFeatures(options, absl::StrCat(field, ".named[", i, "]"), *rows.named[i]));
  }
  return absl::OkStatus();
}

absl::Status CheckItems(const v1::ModelOptions& options, const RowColumns& rows, const char* field,
                        int count) {
  if (!options.has_items()) {
    if (rows.items.empty()) return absl::OkStatus();
    return Invalid(
        field,
        ".items is set, but the model was created without options.items (items=True, --item)");
  }
  if (Size(rows.items) != count) return Invalid(field, ".items is empty, but every row needs one");
  for (int i = 0; i < count; ++i) {
    if (!rows.items[i]->empty() && rows.items[i]->size() <= limits::kNameBytes) continue;
    return CheckName(absl::StrCat(field, ".items[", i, "]"), *rows.items[i]);
  }
  return absl::OkStatus();
}

absl::Status CheckQuantiles(Numbers levels, std::size_t rows) {
  if (levels.size() > limits::kQuantiles) {
    return Invalid("quantiles has ", levels.size(), " levels, and the limit is ",
                   limits::kQuantiles);
  }
  for (int i = 0; i < Size(levels); ++i) {
    if (levels[i] > 0 && levels[i] < 1) continue;
    return Invalid("quantiles[", i, "] = ", Number(levels[i]), " is outside (0, 1)");
  }
  if (rows * (4 + levels.size()) <= limits::kReplyValues) return absl::OkStatus();
  return Invalid("the reply to ", rows, " rows with ", levels.size(), " quantiles would pass ",
                 limits::kReplyValues, " numbers; send fewer rows in one request");
}

absl::Status CheckAttributes(const v1::ModelOptions& options, bool given,
                             const v1::NamedFeatures& attributes) {
  if (!given) return absl::OkStatus();
  if (options.loss().has_experts()) return Invalid("attributes has no meaning for experts loss");
  if (options.loss().has_choice() && !IsBlank(attributes)) return NotForChoices("attributes");
  return CheckFeatures(options, "attributes", attributes);
}

template <class Request>
absl::Status CheckPolicy(const Request& request) {
  if (!v1::RankRequest::Policy_IsValid(request.policy())) {
    return Invalid("policy = ", static_cast<int>(request.policy()), " is not a known policy");
  }
  if (request.has_level() && !(request.level() > 0 && request.level() < 1)) {
    return Invalid("level = ", Number(request.level()), " is outside (0, 1)");
  }
  if (request.fresh() && request.seed() != 0) {
    return Invalid("fresh does not go with seed = ", request.seed(),
                   "; set fresh for a new draw, or seed to repeat one");
  }
  return CheckRange("exploration", request.exploration(), 0, 1);
}

}  // namespace

absl::Status CheckRange(const std::string& field, double value, double low, double high) {
  if (value >= low && value <= high) return absl::OkStatus();
  return Invalid(field, " = ", Number(value), std::isfinite(value) ? " is outside" : " is not in",
                 " [", Number(low), ", ", Number(high), "]");
}

absl::Status CheckName(const std::string& field, const std::string& name) {
  if (name.empty()) return Invalid(field, " is empty");
  if (name.size() <= limits::kNameBytes) return absl::OkStatus();
  return Invalid(field, " = ", Quote(name), " has ", name.size(), " bytes, and the limit is ",
                 limits::kNameBytes);
}

absl::Status CheckNamed(const std::string& field, const v1::NamedFeatures& named) {
  const int size = named.numbers_size() + named.categories_size() + named.lists_size();
  if (size > limits::kFeatures) {
    return Invalid(field, " has ", size, " features, and the limit is ", limits::kFeatures);
  }
  // A map's order changes from run to run, and the error must not.
  absl::Status first;
  const auto note = [&](const absl::Status& status) {
    if (!status.ok() && (first.ok() || status.message() < first.message())) first = status;
  };
  for (const auto& [name, value] : named.numbers()) {
    if (name.empty() || name.size() > limits::kNameBytes) {
      note(CheckName(field + ".numbers key", name));
    } else if (name == "intercept") {
      note(Invalid(field, ".numbers key \"intercept\" is reserved; rename the feature"));
    } else if (!(std::abs(value) <= limits::kMagnitude)) {
      note(CheckRange(absl::StrCat(field, ".numbers[", Quote(name), "]"), value,
                      -limits::kMagnitude, limits::kMagnitude));
    }
  }
  const auto check = [&](const char* map, const std::string& name, const std::string& value) {
    if (name.empty() || name.find('=') != std::string::npos) {
      note(Invalid(field, map, " key ", Quote(name), " must be a name without \"=\""));
    } else if (name.size() + value.size() >= limits::kNameBytes) {
      note(CheckName(field + map + " entry", absl::StrCat(name, "=", value)));
    }
  };
  for (const auto& [name, value] : named.categories()) check(".categories", name, value);
  std::int64_t listed = 0;
  for (const auto& [name, list] : named.lists()) listed += list.values_size();
  if (listed > limits::kListValues) {
    return Invalid(field, ".lists has ", listed, " values, and the limit is ", limits::kListValues);
  }
  for (const auto& [name, list] : named.lists()) {
    check(".lists", name, "");
    for (const std::string& value : list.values()) {
      if (value.size() <= limits::kSharedValueBytes) continue;
      note(LongValue(absl::StrCat(field, ".lists[", Quote(name), "]"), value.size()));
    }
  }
  return first;
}

absl::Status CheckSharedAsText(const v1::ModelOptions& options, const std::string& field,
                               const v1::NamedFeatures& named) {
  if (named.numbers().empty()) return absl::OkStatus();
  for (const std::string& name : options.shared().columns()) {
    if (!named.numbers().contains(name) || std::ranges::count(options.features(), name) > 0)
      continue;
    return Invalid(field, ".numbers has ", Quote(name),
                   ", which is a shared column; send its value as text");
  }
  return absl::OkStatus();
}

absl::Status CheckLength(const char* field, std::uint64_t length, int limit) {
  if (length <= static_cast<std::uint64_t>(limit)) return absl::OkStatus();
  return Invalid(field, " is ", length, ", and the limit is ", limit, " items in one request");
}

absl::Status CheckPartsSize(std::size_t scores, std::size_t features, std::size_t name_bytes) {
  constexpr std::size_t kScoreBytes = 256;
  constexpr std::size_t kFeatureBytes = 64;
  const std::size_t most =
      limits::kPartsBytes / (kScoreBytes + features * kFeatureBytes + name_bytes);
  if (scores <= most) return absl::OkStatus();
  return Invalid("the parts of ", scores, " scores would pass ", limits::kPartsBytes,
                 " bytes; ask this model for at most ", most, " in one request");
}

int RowCount(const v1::ModelOptions& options, const RowColumns& rows) {
  if (rows.count > 0) return static_cast<int>(std::min<std::uint32_t>(rows.count, 1U << 30));
  for (const int size : {Size(rows.labels), Size(rows.named), Size(rows.items), Size(rows.weights),
                         Size(rows.offsets), Size(rows.times)}) {
    if (size > 0) return size;
  }
  if (const int shared = std::max(options.shared().columns_size(), 1); !rows.shared.empty()) {
    return (Size(rows.shared) + shared - 1) / shared;
  }
  const bool experts = options.loss().has_experts();
  const int width = std::max(experts ? ExpertCount(options) : options.features_size(), 1);
  return ((experts ? Size(rows.losses) : Size(rows.features)) + width - 1) / width;
}

absl::Status CheckRows(const v1::ModelOptions& options, const RowColumns& rows, const char* field,
                       Labels labels) {
  const int count = RowCount(options, rows);
  if (count > limits::kRows) {
    return Invalid(field, " has ", std::max<std::uint32_t>(rows.count, count),
                   " rows, and the limit is ", limits::kRows, " in one request");
  }
  for (const auto& [column, size] : {std::pair("labels", Size(rows.labels)),
                                     {"weights", Size(rows.weights)},
                                     {"offsets", Size(rows.offsets)},
                                     {"named", Size(rows.named)},
                                     {"items", Size(rows.items)},
                                     {"times", Size(rows.times)}}) {
    if (size == 0 || size == count) continue;
    return Invalid(field, ".", column, " has ", size, " entries, but there are ", count, " rows");
  }
  if (labels == Labels::kRequired && Size(rows.times) != count && UsesTime(options)) {
    return Invalid(field, ".times is empty, but the model's half-life or expiry is in event time");
  }
  RETURN_IF_ERROR(CheckColumn(field, "weights", rows.weights, 0,
                              HasLink(options.loss()) ? kLargestLinkWeight : limits::kMagnitude));
  RETURN_IF_ERROR(CheckItems(options, rows, field, count));
  RETURN_IF_ERROR(CheckSharedRows(options, rows, field, count));
  if (options.loss().has_choice()) return CheckChoiceRows(rows, field);
  return options.loss().has_experts() ? CheckExpertRows(options, rows, field, count)
                                      : CheckLinearRows(options, rows, field, labels, count);
}

absl::Status CheckRequest(const v1::ModelOptions& options, const v1::ObserveRequest& request) {
  RETURN_IF_ERROR(CheckRows(options, request.rows(), "rows", Labels::kRequired));
  std::size_t rows = RowCount(options, request.rows());
  if (request.has_queries()) {
    RETURN_IF_ERROR(CheckRows(options, request.queries(), "queries", Labels::kForbidden));
    rows += RowCount(options, request.queries());
  }
  RETURN_IF_ERROR(CheckAttributes(options, request.has_attributes(), request.attributes()));
  return CheckQuantiles(SpanOf(request.quantiles()), rows);
}

absl::Status CheckRequest(const v1::ModelOptions& options, const v1::RetractRequest& request) {
  const v1::Rows& rows = request.rows();
  RETURN_IF_ERROR(CheckRows(options, rows, "rows", Labels::kOptional));
  if (options.loss().has_choice()) return absl::OkStatus();
  if (rows.labels_size() == RowCount(options, rows)) return absl::OkStatus();
  return Invalid("rows.labels is empty; send the rows as they were observed");
}

absl::Status CheckBlock(const v1::ModelOptions& options, const RowBlock& block) {
  RETURN_IF_ERROR(CheckRows(options, block.rows, "rows", Labels::kRequired));
  return CheckQuantiles(block.levels, 0);
}

absl::Status CheckRequest(const v1::ModelOptions& options, const v1::PredictRequest& request) {
  RETURN_IF_ERROR(CheckRows(options, request.rows(), "rows", Labels::kOptional));
  RETURN_IF_ERROR(CheckRows(options, request.context(), "context", Labels::kRequired));
  RETURN_IF_ERROR(CheckAttributes(options, request.has_attributes(), request.attributes()));
  const int rows = RowCount(options, request.rows());
  if (request.want_parts() && options.loss().has_choice()) {
    // Its signals come in a few groups, with short names.
    RETURN_IF_ERROR(CheckPartsSize(rows, 4, 0));
  }
  return CheckQuantiles(SpanOf(request.quantiles()), rows);
}

absl::Status CheckRequest(const v1::ModelOptions& options, const v1::RankRequest& request) {
  RETURN_IF_ERROR(CheckRows(options, request.candidates(), "candidates", Labels::kForbidden));
  RETURN_IF_ERROR(CheckRows(options, request.context(), "context", Labels::kRequired));
  RETURN_IF_ERROR(CheckAttributes(options, request.has_attributes(), request.attributes()));
  return CheckPolicy(request);
}

absl::Status CheckRequest(const v1::ModelOptions& options, const v1::RecommendRequest& request) {
  RETURN_IF_ERROR(CheckLength("k", request.k(), limits::kListedItems));
  RETURN_IF_ERROR(CheckLength("the size of allow", request.allow().items_size(), limits::kItems));
  RETURN_IF_ERROR(CheckLength("the size of exclude", request.exclude_size(), limits::kItems));
  RETURN_IF_ERROR(CheckRows(options, request.context(), "context", Labels::kRequired));
  RETURN_IF_ERROR(CheckAttributes(options, request.has_attributes(), request.attributes()));
  if (options.loss().has_choice() && !IsBlank(request.features())) return NotForChoices("features");
  RETURN_IF_ERROR(CheckFeatures(options, "features", request.features()));
  if (request.want_parts() && request.policy() != v1::RankRequest::POLICY_MEAN) {
    return Invalid("want_parts is for POLICY_MEAN: a bound or a draw has no parts");
  }
  return CheckPolicy(request);
}

absl::Status CheckPriorMode(const v1::ModelOptions& options, const v1::SetPriorRequest& request,
                            bool frozen, std::size_t candidates, bool can_start) {
  if (!v1::SetPriorRequest::Mode_IsValid(request.mode())) {
    return Invalid("mode = ", static_cast<int>(request.mode()), " is not a known mode");
  }
  const v1::Family& family = options.family();
  const bool adds = request.mode() == v1::SetPriorRequest::MODE_ADD;
  const bool starts = request.mode() == v1::SetPriorRequest::MODE_START;
  if (!request.has_prior() && (adds || (starts && !frozen))) return Invalid("prior is missing");
  if (adds && !family.has_finite()) {
    return absl::FailedPreconditionError(
        absl::StrCat("MODE_ADD needs a finite family, and the model's is ", FamilyName(family)));
  }
  if (adds && candidates >= limits::kPriors) {
    return absl::ResourceExhaustedError(
        absl::StrCat("a finite family holds at most ", limits::kPriors, " priors"));
  }
  if (starts && request.has_prior() && !can_start) {
    return absl::FailedPreconditionError(
        absl::StrCat("the ", FamilyName(family), " family cannot start from a prior; use ",
                     family.has_finite() ? "MODE_ADD" : "MODE_FREEZE"));
  }
  return absl::OkStatus();
}

absl::Status RefuseFrozenRefit(bool frozen) {
  if (!frozen) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "the prior is frozen; SetPrior with MODE_START ends the freeze");
}

}  // namespace priorstream::learn
