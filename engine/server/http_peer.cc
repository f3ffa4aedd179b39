#include <array>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/http/status.hpp>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/http_reader.h"
#include "server/http_routes.h"
#include "server/peer.h"

namespace priorstream::server {
namespace {

constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
// A POST with no length has no body, but a careless client sends one all the same.
constexpr auto kStrayBodyWait = std::chrono::milliseconds(250);

std::string HeadOf(const HttpResponse& response, bool keep_alive) {
  namespace http = boost::beast::http;
  const auto status = http::int_to_status(static_cast<unsigned>(response.status));
  std::string head = absl::StrCat(
      "HTTP/1.1 ", response.status, " ", std::string(http::obsolete_reason(status)),
      "\r\nContent-Type: ", response.content_type, "\r\nX-Content-Type-Options: nosniff\r\n");
  for (const auto& [name, value] : response.headers) {
    absl::StrAppend(&head, name, ": ", value, "\r\n");
  }
  absl::StrAppend(&head, "Content-Length: ", response.body.size(),
                  keep_alive ? "\r\n\r\n" : "\r\nConnection: close\r\n\r\n");
  return head;
}

// One request at a time: head, body, call, response.
class HttpPeer final : public Peer {
 public:
  using Peer::Peer;

  void Advance() override {
    if (!reader_ && input_.empty()) {
      Expect(Expecting::kRequest);
      return Read();
    }
    if (!reader_) {
      reader_.emplace();
      Expect(Expecting::kMoreBytes);
    }
    const bool in_head = reader_->stage() == Stage::kHead;
    const std::size_t chunks = reader_->request().body.size() / kChunk;
    std::string_view unread = input_;
    std::optional<HttpResponse> refusal = reader_->Read(unread);
    input_.erase(0, input_.size() - unread.size());
    if (refusal) return Reject(*std::move(refusal));
    if (in_head) return reader_->stage() == Stage::kHead ? Read() : OnHead();

    const std::size_t size = reader_->request().body.size();
    Hold(size);
    if (reader_->stage() == Stage::kWhole) return OnWhole();
    if (!MayRead(true)) return Expect(Expecting::kNothing);
    if (size / kChunk != chunks || expecting() != Expecting::kMoreBytes) {
      Expect(Expecting::kMoreBytes);
    }
    Read();
  }

  void Drain() override {
    if (!answering_ && !ended()) Close();
  }

  void Refuse(const absl::Status& status) override { Respond(ErrorResponse(status), false); }

 private:
  using Stage = HttpReader::Stage;

  const char* protocol() const override { return "http/1.1"; }

  void Read() {
    link().ReadSome(asio::buffer(chunk_), Handler([this](const ErrorCode& error, std::size_t size) {
                      if (error == asio::error::eof && reader_) {
                        return Reject(ErrorResponse(absl::InvalidArgumentError(
                            "the connection ended in the middle of a request")));
                      }
                      if (error) return Close();
                      input_.append(chunk_.data(), size);
                      Advance();
                    }));
  }

  void Reject(HttpResponse response) {
    ReportDrop("malformed",
               "it sent bad HTTP: " + response.body.substr(0, response.body.size() - 1));
    Respond(std::move(response), false);
  }

  void OnHead() {
    const HttpRequest& request = reader_->request();
    if (std::optional<HttpResponse> response = AnswerFromHead(hub().gateway, request)) {
      return Respond(*std::move(response), reader_->stage() == Stage::kWhole &&
                                               request.keep_alive && !request.omits_length);
    }
    // /readyz is open to all.
    if (request.path != "/readyz") Trust();
    if (!request.expects_continue) return Advance();
    link().Write(asio::buffer(kContinue), OnSuccess([this](std::size_t) { Advance(); }));
  }

  void OnWhole() {
    answering_ = true;
    Expect(Expecting::kNothing);
    if (!reader_->request().omits_length || !input_.empty()) return Call();
    timer_.expires_after(kStrayBodyWait);
    timer_.async_wait(Handler([this](const ErrorCode&) {
      input_.append(chunk_.data(), link().ReadWaiting(asio::buffer(chunk_)));
      Call();
    }));
  }

  void Call() {
    HttpRequest& request = reader_->request();
    if (request.method == "POST" && request.body.empty() && !MayStartRequest(input_)) {
      return Reject(LengthRequired());
    }
    Offload([this, &request,
             arrival = Clock::now()] { answer_ = Answer(hub().gateway, request, arrival); },
            [this] {
              Keep(std::move(answer_.room));
              Respond(std::exchange(answer_.response, {}), reader_->request().keep_alive);
            });
  }

  void Respond(HttpResponse response, bool keep_alive) {
    answering_ = true;
    keep_alive_ = keep_alive && !hub().stopping;
    head_ = HeadOf(response, keep_alive_);
    if (!reader_ || reader_->request().method != "HEAD") body_ = std::move(response.body);
    written_ = 0;
    reader_.reset();
    Hold(body_.size());
    Expect(Expecting::kReading);
    Write();
  }

  void Write() {
    const std::array<asio::const_buffer, 2> parts = {
        asio::buffer(head_), asio::buffer(asio::buffer(body_) + written_, kChunk)};
    link().Write(parts, OnSuccess([this](std::size_t size) { OnWritten(size); }));
  }

  void OnWritten(std::size_t size) {
    written_ += size - std::exchange(head_, {}).size();
    if (!hub().stopping) Expect(Expecting::kReading);
    if (written_ < body_.size()) return Write();
    std::string().swap(body_);
    ReleaseOldest();
    Hold(0);
    answering_ = false;
    keep_alive_ && !hub().stopping ? Advance() : Finish();
  }

  std::array<char, kChunk> chunk_{};
  // What has come and has not been taken by a reader.
  std::string input_;
  // Set from a request's first byte until its response.
  std::optional<HttpReader> reader_;
  asio::steady_timer timer_{hub().io};
  // A worker writes it.
  HttpAnswer answer_;
  std::string head_;
  std::string body_;
  // Of the body.
  std::size_t written_ = 0;
  bool answering_ = false;
  bool keep_alive_ = false;
};

}  // namespace

std::shared_ptr<Peer> MakeHttpPeer(Hub& hub, Accepted accepted) {
  return std::make_shared<HttpPeer>(hub, std::move(accepted));
}

}  // namespace priorstream::server
