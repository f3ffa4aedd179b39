#ifndef PRIORSTREAM_API_STATUS_MACROS_H_
#define PRIORSTREAM_API_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status status_ = (expression); !status_.ok()) return status_; \
  } while (false)

// ASSIGN_OR_RETURN(auto value, FunctionReturningStatusOr());
#define ASSIGN_OR_RETURN(target, expression) \
  PRIORSTREAM_ASSIGN(PRIORSTREAM_JOIN(result_, __LINE__), target, expression)

#define PRIORSTREAM_PASTE(a, b) a##b
#define PRIORSTREAM_JOIN(a, b) PRIORSTREAM_PASTE(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are declarations.
#define PRIORSTREAM_ASSIGN(result, target, expression) \
  auto result = (expression);                          \
  if (!result.ok()) return result.status();            \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#endif  // PRIORSTREAM_API_STATUS_MACROS_H_
