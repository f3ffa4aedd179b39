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
  // A POST with neither Content-Length nor chunks.
  bool omits_length = false;
  bool expects_continue = false;
  bool keep_alive = false;

  bool operator==(const HttpRequest&) const = default;
};

struct HttpResponse {
  int status = 200;
  std::string content_type = "application/json";
  std::string body;
  std::vector<std::pair<std::string, std::string>> headers;
};

// The response to a request that its head alone settles: /healthz, /openapi.json or a refusal.
std::optional<HttpResponse> AnswerFromHead(Gateway& gateway, const HttpRequest& request);

struct HttpAnswer {
  HttpResponse response;
  // To be kept until the response is sent.
  Room::Lease room = {};
};

// The response to any other. Frees the request's body once it is parsed. Blocks.
HttpAnswer Answer(Gateway& gateway, HttpRequest& request, Clock::time_point arrival);

// For a request whose body may not have been read.
HttpResponse LengthRequired();

// `http_status` 0 takes the usual one for the code.
HttpResponse ErrorResponse(const absl::Status& status, int http_status = 0);

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_HTTP_ROUTES_H_
