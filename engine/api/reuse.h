#ifndef PRIORSTREAM_API_REUSE_H_
#define PRIORSTREAM_API_REUSE_H_

#include <string_view>

#include "priorstream/v1/service.pb.h"

// Overwriting a request in the memory of the one before it. `Clear` would free that.
namespace priorstream {

// Makes `request` an `Observe` with empty rows.
v1::ObserveRequest& ResetToObserve(v1::Request& request);

// As `ParseFromArray`.
bool ParseReusing(std::string_view bytes, v1::Request& request);

}  // namespace priorstream

#endif  // PRIORSTREAM_API_REUSE_H_
