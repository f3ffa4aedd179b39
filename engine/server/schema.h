#ifndef PRIORSTREAM_SERVER_SCHEMA_H_
#define PRIORSTREAM_SERVER_SCHEMA_H_

#include "google/protobuf/descriptor.h"

namespace priorstream::server {

// The files of proto/, with the comments that the generated code leaves out.
const google::protobuf::DescriptorPool& CommentedSchema();

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_SCHEMA_H_
