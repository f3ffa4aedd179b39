#include "server/http_routes.h"

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "google/protobuf/util/json_util.h"
#include "server/access.h"
#include "server/json.h"
#include "server/openapi.h"
#include "server/producer_headers.h"
#include "server/reply_size.h"
#include "server/verbs.h"

namespace priorstream::server {
namespace {

using google::protobuf::FieldDescriptor;

// By canonical code, as google.rpc.Code maps them.
constexpr std::array kHttpStatuses = {200, 499, 500, 400, 504, 404, 409, 403, 429,
                                      400, 409, 400, 501, 500, 503, 500, 401};

HttpResponse TextResponse(int status, std::string body) {
  return {status, "text/plain; charset=utf-8", std::move(body), {}};
}

HttpResponse JsonResponse(const v1::Reply& error, int status) {
  HttpResponse response;
  response.status = status;
  if (!google::protobuf::util::MessageToJsonString(error, &response.body).ok()) {
    response.body = "{}";
  }
  response.body += '\n';
  return response;
}

HttpResponse WithHeader(HttpResponse response, const std::string& name, const std::string& value) {
  response.headers.emplace_back(name, value);
  return response;
}

const FieldDescriptor* VerbAt(const std::string& path) {
  constexpr std::string_view kPrefix = "/v1/";
  if (!path.starts_with(kPrefix)) return nullptr;
  const auto found = Verbs().find(path.substr(kPrefix.size()));
  return found == Verbs().end() ? nullptr : found->second;
}

HttpResponse NoSuchPath(const std::string& path) {
  std::string message = absl::StrCat("nothing is at ", Quote(path), "; use /healthz, /readyz");
  message += ", /metrics, /openapi.json, or POST to /v1/ and one of";
  for (const auto& [name, field] : Verbs()) absl::StrAppend(&message, " ", name);
  return ErrorResponse(absl::NotFoundError(message));
}

Access AccessOf(const Gateway& gateway, const HttpRequest& request) {
  return server::AccessOf(gateway.options(), BearerToken(request.authorization));
}

// A browser asks permission before it sends this type to another origin, and is
// given none.
bool IsJson(const std::string& content_type) {
  const absl::string_view type = absl::string_view(content_type).substr(0, content_type.find(';'));
  return absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(type), "application/json");
}

absl::Status ReadRequest(const HttpRequest& http, const FieldDescriptor& verb,
                         v1::Request& request) {
  auto* message = v1::Request::GetReflection()->MutableMessage(&request, &verb);
  if (!http.query.empty()) {
    return absl::InvalidArgumentError("a verb takes no query string; put its fields in the body");
  }
  RETURN_IF_ERROR(ReadProducer(http.producer, http.sequence, request));
  return ReadJson(http.body, "the body", *message);
}

HttpResponse ResultResponse(const v1::Reply& reply, const FieldDescriptor& verb) {
  constexpr int kMisdirected = 421;
  if (reply.has_owner()) return JsonResponse(reply, kMisdirected);
  if (reply.code() != 0) return ErrorResponse(StatusOf(reply));
  HttpResponse response;
  if (reply.duplicate()) {
    response.body = "{}\n";
    return WithHeader(std::move(response), "Priorstream-Duplicate", "true");
  }
  const auto& result = v1::Reply::GetReflection()->GetMessage(
      reply, v1::Reply::descriptor()->FindFieldByNumber(verb.number()));
  absl::StatusOr<std::string> printed = WriteJson(result);
  if (!printed.ok()) return ErrorResponse(printed.status());
  response.body = *std::move(printed);
  response.body += '\n';
  return response;
}

HttpAnswer CallVerb(Gateway& gateway, HttpRequest& http, const FieldDescriptor& verb,
                    Clock::time_point arrival) {
  const Room::Lease parsed = gateway.request_room().Await(HeldBytesOfJson(http.body), arrival);
  v1::Request request;
  absl::Status status = ReadRequest(http, verb, request);
  std::string().swap(http.body);
  if (status.ok()) status = gateway.Prepare(request, AccessOf(gateway, http));
  if (!status.ok()) {
    gateway.CountRefusal(request.verb_case(), status);
    return {ErrorResponse(status)};
  }
  HttpAnswer answer;
  answer.room = gateway.reply_room().Await(RoomForReply(request, kJsonNumberBytes), arrival,
                                           IsLikelyLittle(request));
  {
    v1::Reply reply;
    gateway.Run({&request, 1}, {&reply, 1}, arrival);
    answer.response = ResultResponse(reply, verb);
  }
  answer.room.Shrink(answer.response.body.size());
  return answer;
}

HttpResponse ShowState(Gateway& gateway, const std::string& path) {
  if (path == "/readyz") {
    // Needs no token, and so gives no details.
    return gateway.Ready()
               ? TextResponse(200, "ready\n")
               : TextResponse(503, "changes are being refused; Stats and the log say why\n");
  }
  const absl::StatusOr<v1::StatsReply> stats = gateway.Stats();
  if (!stats.ok()) return ErrorResponse(stats.status());
  return {200, "text/plain; version=0.0.4; charset=utf-8", gateway.metrics().Render(*stats), {}};
}

}  // namespace

HttpResponse ErrorResponse(const absl::Status& status, int http_status) {
  v1::Reply error;
  SetError(status, error);
  return JsonResponse(error, http_status != 0
                                 ? http_status
                                 : kHttpStatuses.at(static_cast<std::size_t>(status.code())));
}

HttpResponse LengthRequired() {
  return ErrorResponse(absl::InvalidArgumentError(
                           "the request does not say how long its body is, so it was not run; "
                           "send the body's Content-Length, or chunks"),
                       411);
}

std::optional<HttpResponse> AnswerFromHead(Gateway& gateway, const HttpRequest& request) {
  // These tell nothing worth guarding, and a prober sends any name or none.
  const bool probe = request.path == "/healthz" || request.path == "/readyz";
  if (!probe && !HostAllowed(gateway.options(), request.host)) {
    return ErrorResponse(absl::PermissionDeniedError(
        absl::StrCat("Host = ", Quote(request.host),
                     " is not a name of this server; add it with --allow-host")));
  }
  const bool verb = VerbAt(request.path) != nullptr;
  const bool schema = request.path == "/openapi.json";
  if (!probe && !verb && !schema && request.path != "/metrics") return NoSuchPath(request.path);
  if (verb ? request.method != "POST" : request.method != "GET" && request.method != "HEAD") {
    const std::string allowed = verb ? "POST" : "GET, HEAD";
    const auto status = absl::InvalidArgumentError(request.path + " takes only " + allowed);
    return WithHeader(ErrorResponse(status, 405), "Allow", allowed);
  }
  // It is the same for every server of a release, and generators fetch it without a token.
  if (schema) return HttpResponse{200, "application/json", OpenApiDocument(), {}};
  if (!probe && AccessOf(gateway, request) == Access::kNone) {
    const auto status = absl::UnauthenticatedError(
        "the token is missing or wrong; send the header Authorization: Bearer TOKEN");
    gateway.CountRefusal(v1::Request::VERB_NOT_SET, status);
    return WithHeader(ErrorResponse(status), "WWW-Authenticate", "Bearer");
  }
  if (verb && !IsJson(request.content_type)) {
    return ErrorResponse(
        absl::InvalidArgumentError(absl::StrCat("Content-Type = ", Quote(request.content_type),
                                                "; send Content-Type: application/json")),
        415);
  }
  if (request.path == "/healthz") return TextResponse(200, "ok\n");
  return std::nullopt;
}

HttpAnswer Answer(Gateway& gateway, HttpRequest& request, Clock::time_point arrival) {
  const FieldDescriptor* verb = VerbAt(request.path);
  if (verb == nullptr) return {ShowState(gateway, request.path)};
  return CallVerb(gateway, request, *verb, arrival);
}

}  // namespace priorstream::server
