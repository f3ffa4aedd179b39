#ifndef PRIORSTREAM_CLI_CATALOGUE_PAGES_H_
#define PRIORSTREAM_CLI_CATALOGUE_PAGES_H_

#include "absl/functional/function_ref.h"
#include "api/status_macros.h"
#include "priorstream/limits.h"
#include "priorstream/service.h"

namespace priorstream::cli {

// Visits each item that `request` asks for, over as many replies as that takes.
inline absl::Status ForEachListed(
    Service& service, v1::ListItemsRequest request,
    absl::FunctionRef<absl::Status(const v1::ListItemsReply::Item&)> visit) {
  request.set_limit(limits::kListedItems);
  do {
    ASSIGN_OR_RETURN(const v1::ListItemsReply page, service.ListItems(request));
    for (const v1::ListItemsReply::Item& item : page.items()) RETURN_IF_ERROR(visit(item));
    request.set_start(page.next());
  } while (request.start() != 0);
  return absl::OkStatus();
}

}  // namespace priorstream::cli

#endif  // PRIORSTREAM_CLI_CATALOGUE_PAGES_H_
