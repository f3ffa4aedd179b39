#include "cli/item_table.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "learn/checks.h"
#include "priorstream/limits.h"
#include "replay/log.h"
#include "replay/text.h"

namespace priorstream::cli {
namespace {

// An item has no `Rows.shared`, so a value of a shared column goes by name.
void NameSharedValue(const replay::TableUse& table, const std::string& column,
                     const std::string& value, v1::NamedFeatures& features) {
  if (value.empty()) return;
  const bool is_tag = std::ranges::any_of(table.columns, [&](const replay::ColumnUse& use) {
    return use.name == column && use.kind == replay::ColumnUse::Kind::kTags;
  });
  if (is_tag || column.size() + value.size() >= limits::kNameBytes) {
    (*features.mutable_lists())[column].add_values(value);
  } else {
    (*features.mutable_categories())[column] = value;
  }
}

}  // namespace

void ItemTable::Declare(Flags& flags) {
  flags.Group("Columns of --load");
  flags.Add("--features", "A,B", &features_, "Numbers (default: every other column)");
  flags.Add("--categorical", "A,B", &categorical_, "Text");
  flags.Add("--tags", "A,B", &tags_, "Several categories in a cell, as in jazz|folk");
  flags.Add("--ignore", "A,B", &ignore_, "Columns to leave out");
}

absl::StatusOr<std::vector<v1::UpdateItemsRequest::Update>> ItemTable::Read(
    const Flags& flags, const v1::ModelOptions& model, const std::string& path,
    const IdFlags::Reading& reading, Console& console) const {
  ASSIGN_OR_RETURN(const auto input, replay::InputFile::Open(path));
  if (input->is_recording()) {
    return input->Named(absl::InvalidArgumentError("it is a recording, and --load takes a table"));
  }
  ASSIGN_OR_RETURN(replay::TableOptions table, reading.form->Options(flags, *input));
  table.subject = replay::Subject::kItems;
  table.task_flag = reading.column_flag;
  table.task = reading.column.empty() ? "item" : reading.column;
  table.label.clear();
  table.features = features_;
  table.categorical = categorical_;
  table.ignore = ignore_;
  table.tags = tags_;
  for (auto* list : {&table.features, &table.categorical, &table.ignore, &table.tags}) {
    SplitAtCommas(*list);
  }
  replay::ModelChoice choice;
  choice.existing["default"] = model;
  const auto warn = [&](const std::string& text) { console.Warn(input->name() + ": " + text); };
  ASSIGN_OR_RETURN(const auto source, input->Read(table, choice, {warn, {}}));
  source->SplitRuns();
  const replay::TableUse use = source->table_use();
  const auto& numeric = source->options().features();
  const auto& shared = source->options().shared().columns();

  std::vector<v1::UpdateItemsRequest::Update> updates;
  absl::flat_hash_map<std::string, std::uint64_t> lines;
  v1::Request request;
  replay::Origin origin;
  for (;;) {
    const absl::StatusOr<bool> more = source->Next(request, origin);
    RETURN_IF_ERROR(input->Named(more.status()));
    if (!*more) return updates;
    const std::string& item = request.observe().task();
    if (const auto [first, is_new] = lines.emplace(item, origin.place); !is_new) {
      return input->Named(absl::InvalidArgumentError(
          absl::StrCat("rows ", first->second, " and ", origin.place, " both have the item ",
                       replay::Show(item), "; give each item one row")));
    }
    v1::Rows& row = *request.mutable_observe()->mutable_rows();
    v1::UpdateItemsRequest::Update& update = updates.emplace_back();
    update.set_item(item);
    v1::NamedFeatures& features = *update.mutable_features();
    if (!row.named().empty()) features.Swap(row.mutable_named(0));
    for (int i = 0; i < numeric.size(); ++i) {
      (*features.mutable_numbers())[numeric[i]] = row.features(i);
    }
    for (int i = 0; i < shared.size(); ++i) {
      NameSharedValue(use, shared[i], row.shared(i), features);
    }
    RETURN_IF_ERROR(input->Named(
        learn::CheckNamed(absl::StrCat("row ", origin.place, ": features"), features)));
    console.Progress("Reading", updates.size(), *input);
  }
}

}  // namespace priorstream::cli
