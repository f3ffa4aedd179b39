#ifndef PRIORSTREAM_CLI_ID_FLAGS_H_
#define PRIORSTREAM_CLI_ID_FLAGS_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/table_flags.h"
#include "replay/table/options.h"

namespace priorstream::cli {

// Of a table's flags, those that say what form it has.
class FormFlags {
 public:
  void Declare(Flags& flags);
  absl::StatusOr<replay::TableOptions> Options(const Flags& flags,
                                               const replay::InputFile& input) const {
    return table_flags_.Options(flags, input);
  }

 private:
  TableFlags table_flags_;
};

// Ids that are given as --NAME A,B, or as --NAME-file FILE: a list with one on each line, or a
// column of a table.
class IdFlags {
 public:
  // How to read the file.
  struct Reading {
    // "--task" or "--item", and its value, which is empty for a list.
    std::string column_flag;
    std::string column;
    // Null: whatever form the file shows.
    const FormFlags* form = nullptr;
  };

  void Declare(Flags& flags, const std::string& name, const std::string& help);

  bool given(const Flags& flags) const { return flags.Given(name_) || has_file(flags); }
  bool has_file(const Flags& flags) const { return flags.Given(name_ + "-file"); }
  const std::string& path() const { return path_; }

  // Visits each id once, in the order in which they first come.
  absl::Status ForEach(const Flags& flags, const Reading& reading, Console& console,
                       absl::FunctionRef<absl::Status(const std::string&)> visit) const;
  absl::StatusOr<std::vector<std::string>> All(const Flags& flags, const Reading& reading,
                                               Console& console) const;

 private:
  absl::Status ReadFile(const Flags& flags, const Reading& reading, Console& console,
                        absl::FunctionRef<absl::Status(const std::string&)> visit) const;

  std::string name_;
  std::vector<std::string> lists_;
  std::string path_;
};

}  // namespace priorstream::cli

#endif  // PRIORSTREAM_CLI_ID_FLAGS_H_
