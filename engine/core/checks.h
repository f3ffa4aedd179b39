#ifndef PRIORSTREAM_CORE_CHECKS_H_
#define PRIORSTREAM_CORE_CHECKS_H_

#include <string>

#include "absl/status/status.h"
#include "priorstream/v1/service.pb.h"

// What can be said of a request without knowing its model. Text must be UTF-8
// here too: protobuf would not read it back from the journal or a socket.
namespace priorstream::core {

// The verb, the model's name and, for a change, the producer and its number.
absl::Status CheckEnvelope(const v1::Request& request);
// That last part alone.
absl::Status CheckProducer(const v1::Request& request);

// The task's id, and the other text of the verb.
absl::Status CheckContents(const v1::Request& request);

absl::Status UnknownModel(const std::string& name);

// Begins the request's reply. It leaves the result, whose memory the next one may reuse.
void StartReply(const v1::Request& request, v1::Reply& reply);

}  // namespace priorstream::core

#endif  // PRIORSTREAM_CORE_CHECKS_H_
