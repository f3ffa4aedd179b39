#include "replay/table/text_columns.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "api/defaults.h"
#include "priorstream/limits.h"
#include "replay/nearest.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

using TextColumn = Columns::Text;

const Survey::Column& Surveyed(const Survey& survey, const Columns::Column& column) {
  static const Survey::Column kUnseen;
  return column.index < survey.columns.size() ? survey.columns[column.index] : kUnseen;
}

// The one with this very name, or else with it in another letter case.
template <class List>
auto FindNamed(List& list, const std::string& name) {
  const auto exact = std::ranges::find_if(list, [&](auto& column) { return column.name == name; });
  if (exact != list.end()) return exact;
  return std::ranges::find_if(list, [&](auto& column) { return Fold(column.name) == Fold(name); });
}

bool HasFolded(const google::protobuf::RepeatedPtrField<std::string>& names,
               const std::string& name) {
  const std::string folded = Fold(name);
  return std::any_of(names.begin(), names.end(),
                     [&](auto& other) { return Fold(other) == folded; });
}

// Moves the text among `numeric` to the categories.
void FindText(const Survey& survey, const Sharing& sharing, std::vector<Columns::Column>& numeric,
              Columns& columns) {
  const v1::ModelOptions& model =
      sharing.existing != nullptr ? *sharing.existing : v1::ModelOptions::default_instance();
  std::erase_if(numeric, [&](const Columns::Column& column) {
    const Survey::Column& seen = Surveyed(survey, column);
    const bool declared = HasFolded(model.shared().columns(), column.name);
    if (!declared &&
        (!(seen.is_text || seen.has_lists) || HasFolded(model.features(), column.name)))
      return false;
    TextColumn& text = columns.categorical.emplace_back(TextColumn{column});
    if (!declared && !seen.has_lists) text.only_value = seen.only_value;
    return true;
  });
  for (Columns::Column& column : numeric) {
    column.unseen = column.index < survey.columns.size() && Surveyed(survey, column).filled == 0;
  }
}

absl::Status AdoptShared(const v1::ModelOptions& model, Columns& columns) {
  std::vector<TextColumn> asked = std::exchange(columns.shared, {});
  for (const std::string& name : model.shared().columns()) {
    TextColumn& column = columns.shared.emplace_back();
    column.index = Columns::kNowhere;
    for (std::vector<TextColumn>* list : {&asked, &columns.categorical}) {
      const auto found = FindNamed(*list, name);
      if (found == list->end()) continue;
      column = *found;
      list->erase(found);
      break;
    }
    column.name = name;
  }
  for (const TextColumn& column : asked) {
    if (!column.splits) {
      return absl::AlreadyExistsError(
          absl::StrCat("the model exists, and was made without the shared column ",
                       Show(column.name), "; give that to --categorical, or use another --model"));
    }
    if (column.index != Columns::kNowhere) columns.categorical.push_back(column);
  }
  return absl::OkStatus();
}

// Those with the fewest values stay the task's own, as far as it has room for them. A policy
// needs every column of the occasion paired with the item, and so shared.
void ShareWideColumns(const Survey& survey, std::size_t own_values, Columns& columns) {
  std::vector<TextColumn> by_values = columns.categorical;
  std::ranges::sort(by_values, {}, [&](const TextColumn& column) {
    return std::tuple(Surveyed(survey, column).values, column.name);
  });
  const bool may_own = columns.task && !columns.propensity;
  std::size_t room = 2 * own_values;
  for (const TextColumn& column : by_values) {
    const Survey::Column& seen = Surveyed(survey, column);
    const bool fits = !seen.has_lists && column.name.size() + seen.longest < limits::kNameBytes;
    if (may_own && fits && seen.values <= std::min(own_values, room)) {
      room -= seen.values;
    } else if (std::ssize(columns.shared) < limits::kSharedColumns) {
      columns.shared.push_back(column);
      columns.categorical.erase(FindNamed(columns.categorical, column.name));
    }
  }
  std::ranges::stable_sort(columns.shared, {}, &TextColumn::index);
}

std::vector<std::string> IdLikeNames(const Survey& survey, const Columns& columns) {
  std::vector<std::string> names;
  for (const auto* list : {&columns.dense, &columns.sparse}) {
    for (const Columns::Column& column : *list) {
      if (Surveyed(survey, column).looks_like_id) names.push_back(column.name);
    }
  }
  return names;
}

std::string OneTaskHint(const Survey& survey, const Columns& columns) {
  std::vector<std::string> ids = IdLikeNames(survey, columns);
  const bool numbers = !ids.empty();
  for (const TextColumn& column : columns.categorical) ids.push_back(column.name);
  if (ids.empty()) return "";
  return absl::StrCat("; or, to learn all rows as one task, pass ", FlagWith("--shared", ids),
                      numbers ? ", which look like ids" : "");
}

void WarnOfIds(const Survey& survey, const TableOptions& options, const Columns& columns,
               std::vector<std::string>& warnings) {
  const std::vector<std::string> ids = IdLikeNames(survey, columns);
  if (ids.empty()) return;
  std::vector<std::string> shared = options.shared;
  shared.insert(shared.end(), ids.begin(), ids.end());
  warnings.push_back(
      absl::StrCat(ids.size() == 1 ? "column " : "each of the columns ", ShowAll(ids),
                   " looks like an id or a time, and is used as a quantity; if it is not one, ",
                   columns.label ? "pass " + FlagWith("--shared", shared) + ", or " : "",
                   "give it to --item, --categorical, --time or --ignore"));
}

void WarnOfOneTask(const std::vector<std::string>& names, const TableOptions& options,
                   std::vector<std::string>& warnings) {
  static constexpr std::array<std::string_view, 10> kOwners = {
      "task", "user", "u", "customer", "client", "account", "member", "visitor", "store", "tenant"};
  const auto owner = std::ranges::find_if(names, [&](const std::string& name) {
    std::string stem = Fold(name);
    if (std::ranges::count(options.shared, stem, Fold) > 0) return false;
    if (stem.ends_with("id")) stem.erase(stem.size() - 2);
    stem.erase(stem.find_last_not_of("_-. ") + 1);
    return (name.size() > 1 && std::ranges::count(kOwners, stem) > 0) ||
           !DidYouMean("task", std::span(&name, 1)).empty();
  });
  if (owner == names.end()) return;
  warnings.push_back(absl::StrCat(
      "there is no column \"task\", so all rows are one task; for a task of each value of ",
      Show(*owner), ", pass ", FlagWith("--task", {*owner})));
}

}  // namespace

std::string FlagWith(const char* flag, const std::vector<std::string>& names) {
  const std::string list = Printable(absl::StrJoin(names, ","));
  const bool plain = list.find_first_of(" \"'$&()*;<>?[\\`|") == std::string::npos;
  return absl::StrCat(flag, plain ? " " : " \"", list, plain ? "" : "\"");
}

Sharing Sharing::Of(const v1::ModelOptions& options, const v1::ModelOptions* existing,
                    bool allowed) {
  if (existing != nullptr) return {existing, existing->shared().own_values(), false};
  if (!allowed) return {};
  v1::ModelOptions filled = options;
  FillNewDefaults(filled);
  const std::size_t own_values = filled.shared().own_values();
  // The paper's exact model shares only what it would otherwise have to refuse.
  const bool last_resort = !options.shared().has_own_values() && own_values == limits::kFeatures;
  return {nullptr, own_values, own_values > 0 && !last_resort};
}

absl::Status ChooseTextColumns(const Survey& survey, const Sharing& sharing,
                               const TableOptions& options, Columns& columns) {
  if (options.features.empty()) {
    FindText(survey, sharing, columns.dense, columns);
    FindText(survey, sharing, columns.sparse, columns);
  }
  if (sharing.existing != nullptr) return AdoptShared(*sharing.existing, columns);
  if (sharing.chooses) ShareWideColumns(survey, sharing.own_values, columns);
  return absl::OkStatus();
}

absl::Status ChooseItemColumns(const Survey& survey, const v1::ModelOptions& model,
                               Columns& columns) {
  for (auto* numeric : {&columns.dense, &columns.sparse}) {
    FindText(survey, Sharing{&model}, *numeric, columns);
  }
  return AdoptShared(model, columns);
}

absl::Status CheckOneTask(const Survey& survey, const Sharing& sharing,
                          const std::vector<std::string>& names, const TableOptions& options,
                          const Columns& columns) {
  const auto refusal = [&](const std::string& advice) {
    return absl::InvalidArgumentError(absl::StrCat(NoTaskColumn(names, options).message(), advice));
  };
  if (sharing.existing == nullptr) {
    if (!columns.shared.empty() || columns.propensity) return absl::OkStatus();
    return refusal(sharing.own_values > 0 ? OneTaskHint(survey, columns) : "");
  }
  const auto is_there = [](const TextColumn& column) { return column.index != Columns::kNowhere; };
  if (std::ranges::none_of(columns.shared, is_there)) return refusal("");
  // Its tasks' rows must not go into one task for want of a flag.
  if (sharing.has_only_other_tasks) {
    return refusal(absl::StrCat(" (the model has tasks, and none is \"", kOnlyTask,
                                "\", which these rows would become)"));
  }
  for (const TextColumn& column : columns.categorical) {
    if (column.listed || column.splits || std::ssize(columns.shared) == limits::kSharedColumns)
      continue;
    return refusal(absl::StrCat("; or, if all rows are one task and ", Show(column.name),
                                " is a new feature, pass ",
                                FlagWith("--categorical", {column.name})));
  }
  return absl::OkStatus();
}

std::vector<std::string> ColumnWarnings(const Survey& survey, const std::vector<std::string>& names,
                                        const TableOptions& options, const Columns& columns) {
  constexpr std::size_t kTellingRows = 1000;
  std::vector<std::string> warnings;
  if (!columns.task) WarnOfOneTask(names, options, warnings);
  WarnOfIds(survey, options, columns, warnings);
  if (!columns.label) return warnings;
  std::vector<std::string> with_na;
  for (const auto* list : {&columns.shared, &columns.categorical}) {
    for (const TextColumn& column : *list) {
      const Survey::Column& seen = Surveyed(survey, column);
      if (seen.has_na && !column.listed) with_na.push_back(column.name);
      if (list == &columns.shared && !seen.formatted_id.empty() && !column.splits) {
        warnings.push_back(absl::StrCat(
            "column ", Show(column.name), " has ids such as ", Show(seen.formatted_id),
            ", which are read as text, and differ from the same numbers in plain digits"));
      }
      if (!seen.several.empty() && !column.splits) {
        warnings.push_back(absl::StrCat("column ", Show(column.name), " has cells such as ",
                                        Show(seen.several),
                                        ", each read as one value; if they are several, pass ",
                                        FlagWith("--tags", {column.name})));
      } else if (seen.filled >= kTellingRows && seen.values == seen.filled && !column.splits) {
        warnings.push_back(absl::StrCat("no value of column ", Show(column.name),
                                        " comes twice in its first ", Counted(seen.filled, "row"),
                                        "; if none ever does, it teaches nothing, so pass ",
                                        FlagWith("--ignore", {column.name})));
      }
    }
  }
  if (!with_na.empty()) {
    warnings.push_back(absl::StrCat("NA is read as no value in ", ShowAll(with_na),
                                    "; if it is a name, pass --na-is-text"));
  }
  return warnings;
}

TableUse UseOf(const Survey& survey, const Columns& columns) {
  using Kind = ColumnUse::Kind;
  std::vector<std::pair<std::size_t, ColumnUse>> uses;
  for (const auto* list : {&columns.dense, &columns.sparse}) {
    for (const Columns::Column& column : *list) {
      uses.push_back(
          {column.index, {column.name, Kind::kNumber, Surveyed(survey, column).looks_like_id}});
    }
  }
  for (const auto& [list, kind] :
       {std::pair(&columns.categorical, Kind::kOwn), {&columns.shared, Kind::kShared}}) {
    for (const TextColumn& column : *list) {
      if (column.index == Columns::kNowhere) continue;
      const bool tags = column.splits || Surveyed(survey, column).has_lists;
      uses.push_back({column.index, {column.name, tags ? Kind::kTags : kind, false}});
    }
  }
  std::ranges::sort(uses, {}, [](const auto& use) { return use.first; });
  TableUse table{!columns.task, {}};
  for (auto& use : uses) table.columns.push_back(std::move(use.second));
  return table;
}

}  // namespace priorstream::replay
