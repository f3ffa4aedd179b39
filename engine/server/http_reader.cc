#include "server/http_reader.h"

#include <algorithm>
#include <array>
#include <boost/beast/http/basic_parser.hpp>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "priorstream/limits.h"

namespace priorstream::server {
namespace {

namespace http = boost::beast::http;
using boost::beast::iequals;

// The headers that a request is answered by.
constexpr std::array<std::pair<const char*, std::string HttpRequest::*>, 5> kKeptHeaders = {
    {{"Host", &HttpRequest::host},
     {"Authorization", &HttpRequest::authorization},
     {"Content-Type", &HttpRequest::content_type},
     {"Priorstream-Producer", &HttpRequest::producer},
     {"Priorstream-Sequence", &HttpRequest::sequence}}};

template <class... Parts>
HttpResponse Unreadable(int status, const Parts&... parts) {
  const std::string message = absl::StrCat(parts...);
  return ErrorResponse(
      status == 501 ? absl::UnimplementedError(message) : absl::InvalidArgumentError(message),
      status);
}

}  // namespace

// Beast's own `parser` throws at a long field, and mixes trailers with headers.
class HttpReader::Parser final : public http::basic_parser<true> {
 public:
  Parser() {
    header_limit(kHeadBytes);
    body_limit(limits::kFrameBytes);
  }

  std::optional<HttpResponse> Read(std::string_view& input) {
    const bool in_head = !is_header_done();
    // Beast asserts that it has as much as an empty chunked body.
    constexpr std::size_t kShortestChunked = 5;
    while (!input.empty() && !is_done() && in_head != is_header_done()) {
      if (!in_head && chunked() && !has_chunk_ && input.size() < kShortestChunked) break;
      // Its own limit is on each piece of the head, and not on chunks' lines or trailers.
      const std::size_t allowed = kHeadBytes - (in_head ? head_bytes_ : 0);
      const bool all_allowed = input.size() >= allowed;
      Error error;
      const std::size_t used =
          put(boost::asio::buffer(input.data(), std::min(input.size(), allowed)), error);
      input.remove_prefix(used);
      if (in_head) head_bytes_ += used;
      if (refusal_) return refusal_;
      if (error == http::error::need_more && !all_allowed) break;
      if (error) return RefusalOf(error, in_head);
    }
    return std::nullopt;
  }

  HttpRequest request;

 private:
  using Error = boost::beast::error_code;
  using Text = boost::beast::string_view;

  static HttpResponse RefusalOf(const Error& error, bool in_head) {
    if (error == http::error::body_limit) {
      return Unreadable(413, "the body is above the limit of ", limits::kFrameBytes,
                        " bytes; send fewer rows");
    }
    if (error == http::error::header_limit || error == http::error::need_more) {
      return Unreadable(431,
                        in_head ? "the headers are" : "a chunk's extensions or the trailers are",
                        " above the limit of ", kHeadBytes, " bytes");
    }
    return Unreadable(400, "this is not HTTP: ", error.message());
  }

  void Refuse(HttpResponse response) {
    if (!refusal_) refusal_ = std::move(response);
  }

  void on_request_impl(http::verb, Text method, Text target, int version, Error&) override {
    const std::size_t mark = target.find('?');
    request.method = method;
    request.path = target.substr(0, mark);
    if (mark != Text::npos) request.query = target.substr(mark + 1);
    old_version_ = version < 11;
  }

  void on_field_impl(http::field field, Text name, Text value, Error&) override {
    if (is_header_done()) return;
    if (field == http::field::transfer_encoding) {
      if (!iequals(value, "chunked")) {
        Refuse(Unreadable(501, "Transfer-Encoding = ", Quote(value),
                          " is not understood; use chunked alone, or Content-Length"));
      } else if (old_version_) {
        Refuse(Unreadable(400, "HTTP/1.0 has no Transfer-Encoding; use Content-Length"));
      }
    } else if (field == http::field::content_encoding) {
      // Some clients name their character set here.
      if (!value.empty() && !iequals(value, "identity") && !iequals(value, "utf-8") &&
          !iequals(value, "utf8")) {
        content_encoding_ = value;
      }
    } else if (field == http::field::expect) {
      request.expects_continue = !old_version_ && iequals(value, "100-continue");
    }
    for (std::size_t i = 0; i < kKeptHeaders.size(); ++i) {
      const auto& [kept, member] = kKeptHeaders[i];
      if (!iequals(name, kept)) continue;
      // It says nothing of the body's length or meaning, and the first one counts.
      if (given_[i] && field == http::field::content_type) continue;
      if (std::exchange(given_[i], true) && Text(request.*member) != value) {
        Refuse(Unreadable(400, "the header ", kept, " is given twice, with different values"));
      }
      request.*member = value;
    }
  }

  void on_header_impl(Error&) override {
    request.omits_length = request.method == "POST" && !chunked() && !content_length();
    request.keep_alive = keep_alive() && !old_version_;
    if (!content_encoding_.empty() && !is_done()) {
      Refuse(Unreadable(415, "Content-Encoding = ", Quote(content_encoding_),
                        " is not understood; send the body as it is"));
    }
  }

  std::size_t on_body_impl(Text bytes, Error&) override {
    if (request.method == "POST") request.body.append(bytes.data(), bytes.size());
    return bytes.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t, Text bytes, Error& error) override {
    return on_body_impl(bytes, error);
  }

  void on_chunk_header_impl(std::uint64_t, Text, Error&) override { has_chunk_ = true; }
  void on_response_impl(int, Text, int, Error&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Error&) override {}
  void on_finish_impl(Error&) override {}

  std::size_t head_bytes_ = 0;
  bool old_version_ = false;
  bool has_chunk_ = false;
  std::array<bool, kKeptHeaders.size()> given_{};
  std::string content_encoding_;
  std::optional<HttpResponse> refusal_;
};

HttpReader::HttpReader() : parser_(std::make_unique<Parser>()) {}
HttpReader::~HttpReader() = default;

std::optional<HttpResponse> HttpReader::Read(std::string_view& input) {
  return parser_->Read(input);
}

HttpReader::Stage HttpReader::stage() const {
  if (parser_->is_done()) return Stage::kWhole;
  return parser_->is_header_done() ? Stage::kBody : Stage::kHead;
}

HttpRequest& HttpReader::request() { return parser_->request; }

bool MayStartRequest(std::string_view bytes) {
  const std::size_t start = bytes.find_first_not_of("\r\n");
  if (start == std::string_view::npos) return true;
  const std::string_view method = bytes.substr(start, bytes.find(' ', start) - start);
  return !method.empty() && std::ranges::all_of(method, absl::ascii_isupper);
}

}  // namespace priorstream::server
