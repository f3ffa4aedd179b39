#ifndef PRIORSTREAM_CLI_TABLE_FLAGS_H_
#define PRIORSTREAM_CLI_TABLE_FLAGS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/command.h"
#include "replay/log.h"
#include "replay/table/options.h"

namespace priorstream::cli {

// The flags that say how to read a table.
class TableFlags {
 public:
  void Declare(Flags& flags);
  static bool Owns(const Flag& flag);
  // Fails if one is given and `input` is a recording.
  absl::StatusOr<replay::TableOptions> Options(const Flags& flags,
                                               const replay::InputFile& input) const;

 private:
  replay::TableOptions options_;
  std::string decimal_;
  std::string missing_ = "error";
  std::string time_unit_;
  std::string date_order_;
};

// Turns the values of a repeated flag, each a list with commas, into their names.
void SplitAtCommas(std::vector<std::string>& lists);

}  // namespace priorstream::cli

#endif  // PRIORSTREAM_CLI_TABLE_FLAGS_H_
