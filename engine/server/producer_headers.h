#ifndef PRIORSTREAM_SERVER_PRODUCER_HEADERS_H_
#define PRIORSTREAM_SERVER_PRODUCER_HEADERS_H_

#include <string>

#include "absl/status/status.h"
#include "priorstream/v1/service.pb.h"

namespace priorstream::server {

// Numbers `request` by the values of Priorstream-Producer and Priorstream-Sequence, which are empty
// where absent.
absl::Status ReadProducer(const std::string& producer, const std::string& sequence,
                          v1::Request& request);

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_PRODUCER_HEADERS_H_
