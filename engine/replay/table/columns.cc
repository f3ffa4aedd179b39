#include "replay/table/columns.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "replay/nearest.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

using Column = Columns::Column;

class Binder {
 public:
  explicit Binder(const std::vector<std::string>& names) : names_(names), uses_(names.size()) {
    for (std::size_t i = 0; i < names.size(); ++i) folded_.emplace(Fold(names[i]), i);
  }

  // Every column that `wanted` could mean.
  std::vector<std::size_t> Matches(const std::string& wanted) const {
    std::vector<std::size_t> exact;
    std::vector<std::size_t> alike;
    const auto [begin, end] = folded_.equal_range(Fold(wanted));
    for (auto entry = begin; entry != end; ++entry) {
      (names_[entry->second] == wanted ? exact : alike).push_back(entry->second);
    }
    if (!exact.empty()) return exact;
    const std::size_t number = ColumnNumber(wanted).value_or(0);
    if (alike.empty() && number >= 1 && number <= names_.size()) return {number - 1};
    return alike;
  }

  absl::StatusOr<Column> Find(const std::string& flag, const std::string& wanted) const {
    const std::vector<std::size_t> matches = Matches(wanted);
    if (matches.empty()) {
      const std::string nearest = DidYouMean(wanted, names_);
      return absl::InvalidArgumentError(absl::StrCat(
          "there is no column ", Show(wanted), " for ", flag, " among ", ShowAll(names_),
          !nearest.empty()     ? nearest
          : names_.size() == 1 ? "; if that is several columns, pass --delimiter"
                               : "; give one of them to " + flag));
    }
    if (matches.size() > 1) {
      return absl::InvalidArgumentError(
          absl::StrCat("columns ", matches[0] + 1, " and ", matches[1] + 1, " are both named ",
                       Show(wanted), "; rename one, or give ", flag, " the column's number"));
    }
    const std::size_t index = matches.front();
    return Column{index, names_[index].empty() ? std::to_string(index + 1) : names_[index]};
  }

  // A column has one use, except that an item, time or position can be a feature too, and the
  // task a shared column.
  absl::StatusOr<Column> Take(const std::string& flag, const std::string& wanted) {
    ASSIGN_OR_RETURN(Column column, Find(flag, wanted));
    std::string& use = uses_[column.index];
    const bool both =
        ((use == "--time" || use == "--item" || use == "--position") && IsFeatureFlag(flag)) ||
        (use == "--task" && flag == "--shared");
    if (!use.empty() && !both) {
      return absl::InvalidArgumentError(absl::StrCat("column ", Show(column.name), " is given to ",
                                                     use, " and again to ", flag, "; drop one"));
    }
    use = flag;
    return column;
  }

  absl::Status TakeIfGiven(const std::string& flag, const std::string& wanted,
                           std::optional<Column>& column) {
    if (wanted.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(column, Take(flag, wanted));
    return absl::OkStatus();
  }

  absl::Status Ignore(const std::string& wanted) {
    const std::vector<std::size_t> matches = Matches(wanted);
    if (matches.empty()) return Find("--ignore", wanted).status();
    for (const std::size_t index : matches) {
      if (uses_[index].empty()) uses_[index] = "--ignore";
    }
    return absl::OkStatus();
  }

  const std::string& use(std::size_t index) const { return uses_[index]; }

 private:
  static bool IsFeatureFlag(const std::string& flag) {
    return flag == "--features" || flag == "--categorical" || flag == "--shared";
  }

  const std::vector<std::string>& names_;
  std::multimap<std::string, std::size_t> folded_;
  std::vector<std::string> uses_;
};

bool Lists(const std::vector<std::string>& list, const std::string& name) {
  const std::string folded = Fold(name);
  return std::any_of(list.begin(), list.end(), [&](auto& entry) { return Fold(entry) == folded; });
}

// Whether `name` is a nested key under one of `list`.
bool ListsParent(const std::vector<std::string>& list, const std::string& name) {
  const std::string folded = Fold(name);
  return std::any_of(list.begin(), list.end(),
                     [&](auto& entry) { return folded.starts_with(Fold(entry) + "."); });
}

// A column of that name is meant, if there is one. So the Python package writes "[]".
bool AsksForNoFeatures(const TableOptions& options) {
  return options.features.size() == 1 &&
         (options.features.front() == "none" || options.features.front() == "[]");
}

bool MayHaveTags(const TableOptions& options) {
  return !options.label.empty() || options.subject == Subject::kItems;
}

absl::Status BindRoles(const TableOptions& options, Binder& binder, Columns& columns) {
  if (!options.task_is_optional || !binder.Matches(options.task).empty()) {
    ASSIGN_OR_RETURN(columns.task, binder.Take(options.task_flag, options.task));
  }
  const absl::Status label = binder.TakeIfGiven("--label", options.label, columns.label);
  const bool has_items = !options.item.empty() || !binder.Matches("item").empty();
  if (!label.ok() && has_items && options.propensity.empty() &&
      binder.Matches(options.label).empty()) {
    return absl::InvalidArgumentError(absl::StrCat(label.message(), kChoiceHint));
  }
  RETURN_IF_ERROR(label);
  RETURN_IF_ERROR(binder.TakeIfGiven("--item", options.item, columns.item));
  RETURN_IF_ERROR(binder.TakeIfGiven("--time", options.time, columns.time));
  RETURN_IF_ERROR(binder.TakeIfGiven("--weight", options.weight, columns.weight));
  RETURN_IF_ERROR(binder.TakeIfGiven("--propensity", options.propensity, columns.propensity));
  RETURN_IF_ERROR(binder.TakeIfGiven("--position", options.position, columns.position));
  return binder.TakeIfGiven("--offset", options.offset, columns.offset);
}

absl::Status BindListed(const TableOptions& options, bool more_may_come, Binder& binder,
                        Columns& columns) {
  const auto late = [&](auto& name) { return more_may_come && binder.Matches(name).empty(); };
  for (const std::string& name : options.ignore) {
    if (!late(name)) RETURN_IF_ERROR(binder.Ignore(name));
  }
  // Of the flags for text, the one that says most about a column counts.
  const auto is_shared = [&](const std::string& name) {
    const std::vector<std::size_t> matches = binder.Matches(name);
    return std::ranges::any_of(columns.shared, [&](const Column& column) {
      return matches.empty() ? Fold(column.name) == Fold(name)
                             : matches == std::vector{column.index};
    });
  };
  for (const bool splits : {true, false}) {
    for (const std::string& name : splits ? options.tags : options.shared) {
      if (is_shared(name)) continue;
      Column column{Columns::kNowhere, name};
      if (!late(name)) {
        ASSIGN_OR_RETURN(column, binder.Take(splits ? "--tags" : "--shared", name));
      }
      columns.shared.push_back({column, splits});
    }
  }
  for (const std::string& name : options.categorical) {
    if (late(name) || is_shared(name)) continue;
    ASSIGN_OR_RETURN(const Column column, binder.Take("--categorical", name));
    columns.categorical.push_back({column, /*splits=*/false, /*listed=*/true});
  }
  for (const std::string& name : options.features) {
    if (late(name) || Lists(options.categorical, name) || is_shared(name)) continue;
    if (AsksForNoFeatures(options) && binder.Matches(name).empty()) continue;
    ASSIGN_OR_RETURN(columns.dense.emplace_back(), binder.Take("--features", name));
  }
  return absl::OkStatus();
}

absl::Status BindRest(const std::vector<std::string>& names, const Binder& binder, bool choices,
                      Columns& columns) {
  std::map<std::string, std::size_t> seen;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!binder.use(i).empty()) continue;
    if (names[i].empty()) {
      columns.blank.push_back(i);
    } else if (choices) {
      columns.unused.push_back(names[i]);
    } else if (const auto [other, added] = seen.emplace(names[i], i); added) {
      columns.dense.push_back({i, names[i]});
    } else {
      return absl::InvalidArgumentError(absl::StrCat("columns ", other->second + 1, " and ", i + 1,
                                                     " are both named ", Show(names[i]),
                                                     "; rename one, or pass --ignore ", i + 1));
    }
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<std::size_t> ColumnNumber(const std::string& column) {
  std::size_t number = 0;
  const bool digits = std::all_of(column.begin(), column.end(), absl::ascii_isdigit);
  if (!digits || !absl::SimpleAtoi(column, &number) || number == 0) return std::nullopt;
  return number;
}

absl::StatusOr<Columns> BindColumns(const std::vector<std::string>& names,
                                    const TableOptions& options, bool more_may_come) {
  if (options.choices &&
      !(options.features.empty() && options.categorical.empty() && options.offset.empty())) {
    return absl::InvalidArgumentError(
        "a row of --loss choice has no features or offset; drop --features, --categorical and "
        "--offset, and give features to the items in the catalogue");
  }
  if (!MayHaveTags(options) && !(options.shared.empty() && options.tags.empty())) {
    return absl::InvalidArgumentError(
        "--shared and --tags need a label, which --loss choice and --loss experts do not have");
  }
  Binder binder(names);
  Columns columns;
  RETURN_IF_ERROR(BindRoles(options, binder, columns));
  if (options.subject == Subject::kIds) return columns;
  RETURN_IF_ERROR(BindListed(options, more_may_come, binder, columns));
  for (const std::string& name : names) {
    if (more_may_come && ListsParent(options.ignore, name)) RETURN_IF_ERROR(binder.Ignore(name));
  }
  if (options.features.empty()) RETURN_IF_ERROR(BindRest(names, binder, options.choices, columns));
  return columns;
}

absl::Status NoTaskColumn(const std::vector<std::string>& names, const TableOptions& options) {
  return Binder(names).Find(options.task_flag, options.task).status();
}

void BindLateKey(std::size_t index, const std::string& name, bool is_list,
                 const TableOptions& options, Columns& columns) {
  if (options.subject == Subject::kIds) return;
  const auto awaited = std::ranges::find_if(columns.shared, [&](const Column& column) {
    return column.index == Columns::kNowhere && Fold(column.name) == Fold(name);
  });
  if (awaited != columns.shared.end() && !Lists(options.ignore, name)) {
    awaited->index = index;
  } else if (const bool tags = Lists(options.tags, name);
             tags || Lists(options.categorical, name)) {
    columns.categorical.push_back({{index, name}, tags, !tags});
  } else if (options.features.empty()
                 ? !Lists(options.ignore, name) && !ListsParent(options.ignore, name)
                 : Lists(options.features, name)) {
    if (options.choices) return columns.unused.push_back(name);
    if (is_list) return columns.categorical.push_back({{index, name}});
    columns.sparse.push_back({index, name});
  }
}

ArrayUse UseOfArray(const std::string& key, const TableOptions& options) {
  if (!MayHaveTags(options)) return ArrayUse::kColumns;
  std::vector<std::string> named = {options.task, options.label,  options.item,
                                    options.time, options.weight, options.offset};
  if (Lists(named, key)) return ArrayUse::kColumns;
  for (const auto* list : {&options.tags, &options.shared, &options.categorical}) {
    if (Lists(*list, key)) return ArrayUse::kList;
  }
  for (const auto* list :
       {&options.features, &options.categorical, &options.shared, &options.ignore}) {
    named.insert(named.end(), list->begin(), list->end());
  }
  const auto is_element = [&](const std::string& name) { return ListsParent({key}, name); };
  return std::ranges::any_of(named, is_element) ? ArrayUse::kColumns : ArrayUse::kListIfText;
}

absl::Status CheckKeysCame(const std::vector<std::string>& names, const TableOptions& options) {
  const Binder binder(names);
  for (const std::string& name : options.ignore) {
    const auto nested = [&](const std::string& key) { return ListsParent({name}, key); };
    if (binder.Matches(name).empty() && std::none_of(names.begin(), names.end(), nested)) {
      return binder.Find("--ignore", name).status();
    }
  }
  for (const auto& [flag, list] : {std::pair("--features", &options.features),
                                   {"--categorical", &options.categorical},
                                   {"--shared", &options.shared},
                                   {"--tags", &options.tags}}) {
    if (list == &options.features && AsksForNoFeatures(options)) continue;
    for (const std::string& name : *list) RETURN_IF_ERROR(binder.Find(flag, name).status());
  }
  return absl::OkStatus();
}

void AdoptFeatures(const std::vector<std::string>& features, Columns& columns) {
  if (features.size() != columns.dense.size()) return;
  std::vector<std::string> names;
  names.reserve(features.size());
  for (const Column& column : columns.dense) names.push_back(column.name);
  Binder binder(names);
  std::vector<Column> adopted;
  for (const std::string& feature : features) {
    const absl::StatusOr<Column> match = binder.Take("--features", feature);
    if (!match.ok() || Fold(match->name) != Fold(feature)) return;
    adopted.push_back({columns.dense[match->index].index, feature});
  }
  columns.dense = std::move(adopted);
}

}  // namespace priorstream::replay
