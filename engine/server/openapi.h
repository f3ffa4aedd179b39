#ifndef PRIORSTREAM_SERVER_OPENAPI_H_
#define PRIORSTREAM_SERVER_OPENAPI_H_

#include <string>

namespace priorstream::server {

// The HTTP routes in OpenAPI 3.1, as JSON. The verbs and their messages come from the schema.
const std::string& OpenApiDocument();

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_OPENAPI_H_
