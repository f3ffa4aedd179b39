// The HTTP reader, on bytes as they might come from a socket.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "fuzz/fuzzer.h"
#include "server/http_reader.h"

namespace priorstream::fuzz {
namespace {

using server::HttpReader;
using server::HttpRequest;

// Each whole request, with the bytes that it was read from.
using Requests = std::vector<std::pair<HttpRequest, std::string_view>>;

// As a connection does, when `piece` bytes arrive at a time.
Requests Decode(std::string_view input, std::size_t piece) {
  Requests requests;
  std::size_t taken = 0;
  for (std::size_t arrived = 0; taken < input.size();) {
    HttpReader reader;
    std::optional<HttpRequest> head;
    const std::size_t start = taken;
    while (reader.stage() != HttpReader::Stage::kWhole) {
      const HttpReader::Stage stage = reader.stage();
      std::string_view unread = input.substr(taken, arrived - taken);
      if (const auto refusal = reader.Read(unread)) {
        Require(refusal->status >= 400 && refusal->status != 500, "a refusal blames the input");
        return requests;
      }
      taken = arrived - unread.size();
      if (!head && reader.stage() != HttpReader::Stage::kHead) head = reader.request();
      if (reader.stage() != stage) continue;
      Require(unread.size() < HttpReader::kHeadBytes, "what waits to be read is bounded");
      if (arrived == input.size()) return requests;
      arrived = std::min(arrived + piece, input.size());
    }
    HttpRequest without_body = reader.request();
    without_body.body.clear();
    Require(head == without_body, "nothing after the head changes a header");
    requests.emplace_back(reader.request(), input.substr(start, taken - start));
  }
  return requests;
}

void CheckFraming(const HttpRequest& request, std::string_view bytes) {
  const std::string head =
      absl::AsciiStrToLower(std::string(bytes.substr(0, bytes.find("\r\n\r\n") + 4)));
  Require(head.size() <= HttpReader::kHeadBytes, "the head is within its limit");
  const std::string_view rest = bytes.substr(head.size());
  if (absl::StrContains(head, "\r\ntransfer-encoding:")) {
    Require(rest.ends_with("\r\n\r\n") && !absl::StrContains(head, "\r\ncontent-length:"),
            "a body with a transfer encoding is read to its last chunk");
  } else {
    Require(request.body == (request.method == "POST" ? rest : ""), "a plain body is as it came");
  }
}

}  // namespace

void TryInput(std::string_view input) {
  const Requests whole = Decode(input, input.size());
  Require(Decode(input, 1 + input.size() % 7) == whole, "how bytes arrive changes nothing");
  for (const auto& [request, bytes] : whole) {
    CheckFraming(request, bytes);
    Require(Decode(bytes.substr(0, bytes.size() - 1), bytes.size()).empty(),
            "a request that is cut short is never whole");
  }

  // The input as a body, in chunks of its own choosing.
  std::string chunked = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
  for (std::string_view rest = input; !rest.empty();) {
    const std::string part(rest.substr(0, 1 + static_cast<unsigned char>(rest[0])));
    absl::StrAppend(&chunked, absl::Hex(part.size()), "\r\n", part, "\r\n");
    rest.remove_prefix(part.size());
  }
  chunked += "0\r\n\r\n";
  const Requests read = Decode(chunked, 1 + input.size() % 11);
  Require(read.size() == 1 && read[0].first.body == input, "chunks are joined to the body");
}

std::vector<std::string> Seeds() {
  const std::string post = "POST /v1/DeleteModel?a HTTP/1.1\r\nHost: localhost\r\n";
  const std::string chunked = post + "Transfer-Encoding: chunked\r\n\r\n";
  return {
      "GET /healthz HTTP/1.0\r\n\r\nHEAD /readyz HTTP/1.1\r\nConnection: close\r\n\r\n",
      post + "Content-Length: 2\r\nExpect: 100-continue\r\n\r\n{}" + post + "\r\n",
      post +
          "Priorstream-Producer: a\r\n b\r\nContent-Encoding: identity\r\nHost: localhost\r\n\r\n",
      post + "Transfer-Encoding: identity\r\n\r\n{}",
      chunked + "0\r\n\r\n" + chunked + "1;a=\"b\"\r\n{\r\n1\r\n}\r\n0;c\r\n\r\n",
      chunked + "2\r\n{}\r\n0\r\nHost: other\r\nConnection: close\r\n\r\n",
      chunked + "0\r\nNote: " + std::string(HttpReader::kHeadBytes, 'a') + "\r\n\r\n"};
}

}  // namespace priorstream::fuzz
