#ifndef PRIORSTREAM_SERVER_VERBS_H_
#define PRIORSTREAM_SERVER_VERBS_H_

#include <map>
#include <string>

#include "priorstream/v1/service.pb.h"

namespace priorstream::server {

// The schema's verbs by name ("Observe"), each with its field of `Request`. Its
// result has the same field number in `Reply`.
inline const std::map<std::string, const google::protobuf::FieldDescriptor*>& Verbs() {
  static const auto verbs = [] {
    std::map<std::string, const google::protobuf::FieldDescriptor*> found;
    const auto* oneof = v1::Request::descriptor()->FindOneofByName("verb");
    for (int i = 0; i < oneof->field_count(); ++i) {
      const std::string type(oneof->field(i)->message_type()->name());
      found[type.substr(0, type.rfind("Request"))] = oneof->field(i);
    }
    return found;
  }();
  return verbs;
}

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_VERBS_H_
