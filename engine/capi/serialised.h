#ifndef PRIORSTREAM_CAPI_SERIALISED_H_
#define PRIORSTREAM_CAPI_SERIALISED_H_

#include <exception>
#include <functional>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "priorstream/service.h"

namespace priorstream::capi {

// Runs serialised requests in order, and passes on a reply for each, which fits in a frame. What
// a server would refuse to parse is refused, and an exception of the service becomes an error.
void CallSerialised(Service& service, std::span<const std::string_view> requests,
                    const std::function<void(const v1::Reply&)>& on_reply);

absl::Status StatusOfThrown(const std::exception& thrown);

}  // namespace priorstream::capi

#endif  // PRIORSTREAM_CAPI_SERIALISED_H_
