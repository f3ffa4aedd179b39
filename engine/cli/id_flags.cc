#include "cli/id_flags.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "replay/log.h"
#include "replay/text.h"

namespace priorstream::cli {

void FormFlags::Declare(Flags& flags) {
  Flags all;
  table_flags_.Declare(all);
  for (const Flag& flag : all.all()) {
    for (const char* name :
         {"--columns", "--delimiter", "--decimal", "--skip-rows", "--missing", "--na-is-text"}) {
      if (flag.name == name) flags.all().push_back(flag);
    }
  }
}

void IdFlags::Declare(Flags& flags, const std::string& name, const std::string& help) {
  name_ = name;
  flags.Add(name, "A,B", &lists_, help);
  flags.Add(name + "-file", "FILE", &path_, "The same, from a list or a table");
}

absl::Status IdFlags::ForEach(const Flags& flags, const Reading& reading, Console& console,
                              absl::FunctionRef<absl::Status(const std::string&)> visit) const {
  absl::flat_hash_set<std::string> seen;
  const auto once = [&](const std::string& id) {
    return seen.insert(id).second ? visit(id) : absl::OkStatus();
  };
  std::vector<std::string> ids = lists_;
  SplitAtCommas(ids);
  for (const std::string& id : ids) {
    if (!id.empty()) RETURN_IF_ERROR(once(id));
  }
  return has_file(flags) ? ReadFile(flags, reading, console, once) : absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> IdFlags::All(const Flags& flags, const Reading& reading,
                                                      Console& console) const {
  std::vector<std::string> ids;
  RETURN_IF_ERROR(ForEach(flags, reading, console, [&](const std::string& id) {
    ids.push_back(id);
    return absl::OkStatus();
  }));
  return ids;
}

absl::Status IdFlags::ReadFile(const Flags& flags, const Reading& reading, Console& console,
                               absl::FunctionRef<absl::Status(const std::string&)> visit) const {
  ASSIGN_OR_RETURN(const auto input, replay::InputFile::Open(path_));
  if (input->is_recording() && reading.column_flag != "--task") {
    return input->Named(
        absl::InvalidArgumentError("it is a recording, and " + name_ + "-file takes text"));
  }
  replay::TableOptions table;
  if (reading.form != nullptr) {
    ASSIGN_OR_RETURN(table, reading.form->Options(flags, *input));
  }
  table.subject = replay::Subject::kIds;
  table.task_flag = reading.column_flag;
  table.task = reading.column;
  table.label.clear();
  const bool is_list = reading.column.empty() && !input->is_recording() && !input->has_types();
  // A whole row of a table must not pass for an id.
  const bool may_be_table = is_list && table.delimiter.empty();
  if (is_list) {
    table.task = "id";
    table.columns = {"id"};
    table.na_is_text = true;
    if (may_be_table) table.delimiter = ",";
  }
  const std::string advice =
      absl::StrCat("; if this is a table, give the column of ids to ", reading.column_flag,
                   ". A list is UTF-8 text with one id on each line, in quotes if it has a comma");
  const auto explained = [&](const absl::Status& status) {
    if (!is_list || !absl::IsInvalidArgument(status)) return status;
    // The reader's own advice is about tables.
    const absl::string_view fault = status.message().substr(0, status.message().rfind("; "));
    return absl::InvalidArgumentError(absl::StrCat(fault, advice));
  };
  const auto warn = [&](const std::string& text) { console.Warn(input->name() + ": " + text); };
  const auto source = input->Read(table, {}, {warn, {}});
  RETURN_IF_ERROR(explained(source.status()));

  v1::Request request;
  replay::Origin origin;
  for (;;) {
    const absl::StatusOr<bool> more = (*source)->Next(request, origin);
    RETURN_IF_ERROR(explained(input->Named(more.status())));
    if (!*more) return absl::OkStatus();
    if (!request.has_observe()) continue;
    const std::string& id = request.observe().task();
    if (may_be_table &&
        (id.find_first_of(";\t") != std::string::npos || absl::StrContains(id, "::"))) {
      return input->Named(absl::InvalidArgumentError(absl::StrCat(
          "row ", origin.place, ", ", replay::Show(id), ", has a delimiter in it", advice)));
    }
    RETURN_IF_ERROR(visit(id));
    console.Progress("Reading", 0, *input);
  }
}

}  // namespace priorstream::cli
