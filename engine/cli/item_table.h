#ifndef PRIORSTREAM_CLI_ITEM_TABLE_H_
#define PRIORSTREAM_CLI_ITEM_TABLE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/id_flags.h"
#include "priorstream/v1/service.pb.h"

namespace priorstream::cli {

// The flags that say which columns of a table are features of its items.
class ItemTable {
 public:
  void Declare(Flags& flags);

  // An update for each row. What a model would refuse in one is refused here, by its line.
  absl::StatusOr<std::vector<v1::UpdateItemsRequest::Update>> Read(const Flags& flags,
                                                                   const v1::ModelOptions& model,
                                                                   const std::string& path,
                                                                   const IdFlags::Reading& reading,
                                                                   Console& console) const;

 private:
  std::vector<std::string> features_;
  std::vector<std::string> categorical_;
  std::vector<std::string> tags_;
  std::vector<std::string> ignore_;
};

}  // namespace priorstream::cli

#endif  // PRIORSTREAM_CLI_ITEM_TABLE_H_
