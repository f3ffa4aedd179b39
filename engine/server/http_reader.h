#ifndef PRIORSTREAM_SERVER_HTTP_READER_H_
#define PRIORSTREAM_SERVER_HTTP_READER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "server/http_routes.h"

namespace priorstream::server {

// Reads one HTTP request from bytes as they come. It is whole only if there is no doubt where
// its body ends and what its headers say. Trailers and chunk extensions are dropped, and so is
// the body of any method but POST.
class HttpReader {
 public:
  // Of the head, of a chunk's own line, and of the last one with the trailers.
  static constexpr std::size_t kHeadBytes = 16 << 10;

  enum class Stage : std::uint8_t { kHead, kBody, kWhole };

  HttpReader();
  ~HttpReader();

  // Takes bytes from the front of `input`, up to the end of the present stage. What it leaves
  // must be offered again. Returns a refusal if there is no reading on from this connection.
  std::optional<HttpResponse> Read(std::string_view& input);

  Stage stage() const;
  // All but the body is there once the head is read.
  HttpRequest& request();

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

// Whether the bytes after a request may be another one, and not a body that it did not announce.
bool MayStartRequest(std::string_view bytes);

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_HTTP_READER_H_
