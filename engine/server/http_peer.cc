#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <optional>
#include <sstream>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "priorstream/limits.h"
#include "server/http_routes.h"
#include "server/peer.h"

namespace priorstream::server {
namespace {

namespace http = boost::beast::http;
using HttpParser = http::request_parser<http::string_body>;

constexpr std::uint32_t kHeadBytes = 16 << 10;
constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";

HttpRequest HeadOf(const http::request<http::string_body>& message) {
  const std::string target(message.target());
  const std::size_t mark = target.find('?');
  return {.method = std::string(message.method_string()),
          .path = target.substr(0, mark),
          .query = mark == std::string::npos ? "" : target.substr(mark + 1),
          .host = std::string(message[http::field::host]),
          .authorization = std::string(message[http::field::authorization]),
          .content_type = std::string(message[http::field::content_type]),
          .producer = std::string(message["Priorstream-Producer"]),
          .sequence = std::string(message["Priorstream-Sequence"]),
          .body = {}};
}

std::string Serialise(const HttpResponse& response, bool keep_alive, bool with_body) {
  http::response<http::string_body> head;
  head.result(static_cast<unsigned>(response.status));
  head.set(http::field::content_type, response.content_type);
  head.set("X-Content-Type-Options", "nosniff");
  for (const auto& [name, value] : response.headers) head.set(name, value);
  head.content_length(response.body.size());
  head.keep_alive(keep_alive);
  std::ostringstream text;
  text << head.base();
  return with_body ? text.str() + response.body : text.str();
}

HttpResponse UnreadableResponse(const ErrorCode& error) {
  if (error == http::error::body_limit) {
    return ErrorResponse(
        absl::InvalidArgumentError(absl::StrCat("the body is above the limit of ",
                                                limits::kFrameBytes, " bytes; send fewer rows")),
        413);
  }
  return ErrorResponse(absl::InvalidArgumentError("this is not HTTP: " + error.message()),
                       error == http::error::header_limit ? 431 : 400);
}

// One request at a time: head, body, call, response.
class HttpPeer final : public Peer {
 public:
  using Peer::Peer;

  void Advance() override { parser_ ? ReadBody() : AwaitRequest(); }

  void Drain() override {
    if (!answering_ && !ended()) Close();
  }

  void Refuse(const absl::Status& status) override {
    ReportDrop("too_many", std::string(status.message()));
    Respond(ErrorResponse(status), false);
  }

 private:
  void AwaitRequest() {
    if (buffer_.size() > 0) return ReadHead();
    Expect(Expecting::kRequest);
    socket().async_read_some(buffer_.prepare(kChunk), OnSuccess([this](std::size_t size) {
                               buffer_.commit(size);
                               ReadHead();
                             }));
  }

  // Goes on to `next` if what was read is HTTP.
  auto OnParsed(void (HttpPeer::*next)()) {
    return [this, self = shared_from_this(), next](const ErrorCode& error, std::size_t) {
      if (ended()) return;
      if (!error) return (this->*next)();
      if (error.category() != make_error_code(http::error::bad_method).category()) return Close();
      ReportDrop("malformed", "it sent bad HTTP: " + error.message());
      Respond(UnreadableResponse(error), false);
    };
  }

  void ReadHead() {
    parser_ = std::make_unique<HttpParser>();
    parser_->header_limit(kHeadBytes);
    parser_->body_limit(limits::kFrameBytes);
    Expect(Expecting::kMoreBytes);
    http::async_read_header(socket(), buffer_, *parser_, OnParsed(&HttpPeer::OnHead));
  }

  void OnHead() {
    request_ = HeadOf(parser_->get());
    chunks_ = 0;
    if (const std::optional<HttpResponse> response = AnswerFromHead(hub().gateway, request_)) {
      return Respond(*response, parser_->is_done() && KeepsAlive());
    }
    // /readyz is open to all.
    if (request_.path != "/readyz") Trust();
    if (!boost::beast::iequals(parser_->get()[http::field::expect], "100-continue")) {
      return ReadBody();
    }
    asio::async_write(socket(), asio::buffer(kContinue),
                      OnSuccess([this](std::size_t) { ReadBody(); }));
  }

  void ReadBody() {
    const std::size_t size = parser_->get().body().size();
    Hold(size);
    if (parser_->is_done()) return Call();
    if (!MayRead(true)) return Expect(Expecting::kNothing);
    if (size / kChunk != std::exchange(chunks_, size / kChunk) ||
        expecting() != Expecting::kMoreBytes) {
      Expect(Expecting::kMoreBytes);
    }
    http::async_read_some(socket(), buffer_, *parser_, OnParsed(&HttpPeer::ReadBody));
  }

  void Call() {
    answering_ = true;
    Expect(Expecting::kNothing);
    request_.body = std::move(parser_->get().body());
    Offload(
        [this, arrival = Clock::now()] { response_ = Answer(hub().gateway, request_, arrival); },
        [this] { Respond(std::exchange(response_, {}), KeepsAlive()); });
  }

  bool KeepsAlive() { return parser_->keep_alive() && parser_->get().version() >= 11; }

  void Respond(const HttpResponse& response, bool keep_alive) {
    answering_ = true;
    keep_alive_ = keep_alive && !hub().stopping;
    output_ = Serialise(response, keep_alive_, request_.method != "HEAD");
    written_ = 0;
    parser_.reset();
    std::string().swap(request_.body);
    request_ = {};
    Hold(output_.size());
    Expect(Expecting::kReading);
    Write();
  }

  void Write() {
    asio::async_write(socket(), asio::buffer(asio::buffer(output_) + written_, kChunk),
                      OnSuccess([this](std::size_t size) { OnWritten(size); }));
  }

  void OnWritten(std::size_t size) {
    written_ += size;
    if (!hub().stopping) Expect(Expecting::kReading);
    if (written_ < output_.size()) return Write();
    std::string().swap(output_);
    Hold(0);
    answering_ = false;
    keep_alive_ && !hub().stopping ? AwaitRequest() : Finish();
  }

  boost::beast::flat_buffer buffer_{2 * kChunk};
  // Set from a request's first byte until its response.
  std::unique_ptr<HttpParser> parser_;
  // Whole chunks of the body so far.
  std::size_t chunks_ = 0;
  // A worker reads the first and writes the second.
  HttpRequest request_;
  HttpResponse response_;
  std::string output_;
  std::size_t written_ = 0;
  bool answering_ = false;
  bool keep_alive_ = false;
};

}  // namespace

std::shared_ptr<Peer> MakeHttpPeer(Hub& hub, Accepted accepted) {
  return std::make_shared<HttpPeer>(hub, std::move(accepted));
}

}  // namespace priorstream::server
