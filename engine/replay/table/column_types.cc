#include "replay/table/column_types.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "replay/table/text_columns.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

bool ModelHasColumn(const v1::ModelOptions* model, const std::string& name) {
  const auto same = [&](const std::string& other) { return Fold(other) == Fold(name); };
  return model != nullptr && (std::ranges::any_of(model->shared().columns(), same) ||
                              std::ranges::any_of(model->features(), same));
}

std::vector<std::string> WithFields(const std::vector<std::string>& listed,
                                    const std::vector<std::string>& names) {
  std::vector<std::string> all;
  for (const std::string& entry : listed) {
    const std::size_t before = all.size();
    const std::string prefix = Fold(entry) + ".";
    if (std::ranges::count(names, entry) == 0) {
      std::ranges::copy_if(names, std::back_inserter(all),
                           [&](const std::string& name) { return Fold(name).starts_with(prefix); });
    }
    if (all.size() == before) all.push_back(entry);
  }
  return all;
}

absl::Status Unsuited(const wire::Header::Column& column, const std::string& advice) {
  return absl::InvalidArgumentError(absl::StrCat("column ", Show(column.name), " has the type ",
                                                 Printable(column.type), ", ", advice));
}

absl::Status CheckTypes(const wire::Header& header, const Columns& columns, bool features_listed) {
  std::vector<std::size_t> single;
  for (const auto* role :
       {&columns.task, &columns.label, &columns.item, &columns.time, &columns.weight,
        &columns.offset, &columns.propensity, &columns.position}) {
    if (*role) single.push_back((*role)->index);
  }
  for (const Columns::Column& column : columns.dense) {
    if (features_listed) single.push_back(column.index);
  }
  for (const std::size_t index : single) {
    if (header.columns[index].kind != wire::Kind::kList) continue;
    return Unsuited(header.columns[index], "where one value is needed; a list can go to --tags");
  }
  const auto uses = UsesOf(columns, header.columns.size(), TypedTable::Use::kValue);
  for (std::size_t i = 0; i < uses.size(); ++i) {
    if (uses[i] == TypedTable::Use::kNone || header.columns[i].kind != wire::Kind::kUnreadable)
      continue;
    return Unsuited(header.columns[i],
                    "which cannot be learned from; make numbers or text of it, or pass " +
                        FlagWith("--ignore", {header.columns[i].name}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Columns> BindTypedColumns(const wire::Header& header,
                                         const std::vector<std::string>& names,
                                         const v1::ModelOptions* existing, TableOptions options) {
  options.ignore = WithFields(options.ignore, names);
  ASSIGN_OR_RETURN(Columns columns, BindColumns(names, options, /*more_may_come=*/false));
  const auto if_unasked = [&](const Columns::Column& column) {
    const bool asked = !options.features.empty() || ModelHasColumn(existing, column.name);
    return asked ? wire::Unasked::kUsed : header.columns[column.index].unasked;
  };
  std::erase_if(columns.dense, [&](auto& c) { return if_unasked(c) == wire::Unasked::kLeftOut; });
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (header.columns[i].unasked == wire::Unasked::kLeftOut) std::erase(columns.unused, names[i]);
  }
  RETURN_IF_ERROR(CheckTypes(header, columns, !options.features.empty()));
  for (const Columns::Column& column : columns.dense) {
    if (if_unasked(column) != wire::Unasked::kRefused) continue;
    const bool is_list = header.columns[column.index].kind == wire::Kind::kList;
    return Unsuited(
        header.columns[column.index],
        absl::StrCat("which need not be names; if it is, pass ",
                     FlagWith(is_list ? "--tags" : "--categorical", {column.name}),
                     ", and if not, make ", is_list ? "a column of each value" : "numbers of it",
                     ", or pass ", FlagWith("--ignore", {column.name})));
  }
  return columns;
}

std::vector<std::string> FollowTypes(const wire::Header& header, const TableOptions& options,
                                     const v1::ModelOptions* existing, const Columns& columns,
                                     Survey& survey) {
  std::vector<std::string> warnings;
  for (const Columns::Column& column : columns.dense) {
    const Survey::Column& seen = survey.columns[column.index];
    if (header.columns[column.index].kind != wire::Kind::kText || seen.is_text ||
        seen.only_truths || seen.filled == 0 || !options.features.empty() ||
        ModelHasColumn(existing, column.name) ||
        (!columns.label && options.subject == Subject::kLog))
      continue;
    warnings.push_back(absl::StrCat(
        "column ", Show(column.name),
        " has the type of text, so its values are names, though they look like numbers or dates; "
        "if they are quantities, change its type, and if not, pass ",
        FlagWith("--categorical", {column.name})));
  }
  for (std::size_t i = 0; i < survey.columns.size(); ++i) {
    const wire::Kind kind = header.columns[i].kind;
    Survey::Column& seen = survey.columns[i];
    seen.is_text =
        (kind == wire::Kind::kText || kind == wire::Kind::kCategory) && !seen.only_truths;
    seen.has_lists = kind == wire::Kind::kList;
    seen.only_value.clear();
  }
  return warnings;
}

std::vector<TypedTable::Use> UsesOf(const Columns& columns, std::size_t count,
                                    TypedTable::Use features) {
  using Use = TypedTable::Use;
  std::vector<Use> uses(count, Use::kNone);
  const auto add = [&](std::size_t index, Use use) {
    if (index == Columns::kNowhere) return;
    // A time that is a feature too needs its text.
    uses[index] = std::max({uses[index], use, uses[index] == Use::kNone ? use : Use::kValue});
  };
  for (const Columns::Column& column : columns.dense) add(column.index, features);
  for (const std::size_t index : columns.blank) add(index, Use::kValue);
  if (columns.time) add(columns.time->index, Use::kTime);
  for (const auto* role :
       {&columns.label, &columns.weight, &columns.offset, &columns.propensity, &columns.position}) {
    if (*role) add((*role)->index, Use::kValue);
  }
  for (const auto* role : {&columns.task, &columns.item}) {
    if (*role) add((*role)->index, Use::kName);
  }
  for (const auto* list : {&columns.categorical, &columns.shared}) {
    for (const Columns::Text& column : *list) add(column.index, Use::kName);
  }
  return uses;
}

}  // namespace priorstream::replay
