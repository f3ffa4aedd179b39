#ifndef PRIORSTREAM_SERVER_HTTP_ROUTES_H_
#define PRIORSTREAM_SERVER_HTTP_ROUTES_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "server/gateway.h"

// What HTTP requests mean, apart from how they are read and written.
namespace priorstream::server {

struct HttpRequest {
  std::string method;
  std::string path;
  std::string query;
  // Headers, empty where absent.
  std::string host;
  std::string authorization;
  std::string content_type;
  std::string producer;
  std::string sequence;
  std::string body;
};

struct HttpResponse {
  int status = 200;
  std::string content_type = "application/json";
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers;
};

// The response to a request that its head alone settles: /healthz, or a refusal.
std::optional<HttpResponse> AnswerFromHead(Gateway& gateway, const HttpRequest& request);

// The response to any other. Blocks.
HttpResponse Answer(Gateway& gateway, const HttpRequest& request, Clock::time_point arrival);

// `http_status` 0 takes the usual one for the code.
HttpResponse ErrorResponse(const absl::Status& status, int http_status = 0);

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_HTTP_ROUTES_H_
