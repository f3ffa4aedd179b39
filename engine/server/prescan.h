#ifndef PRIORSTREAM_SERVER_PRESCAN_H_
#define PRIORSTREAM_SERVER_PRESCAN_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

// What is checked of a request before it is parsed. An empty list entry takes two
// bytes to send and over a hundred to hold, so the frame limit alone does not
// bound a parse.
namespace priorstream::server {

struct Credentials {
  std::uint64_t id = 0;
  std::string token;
};

// Of a serialised `Request`; nullopt if it is malformed.
std::optional<Credentials> ReadCredentials(std::string_view request);

// Refuses more list entries than two full `Rows`, with names and items, have.
absl::Status CheckEntries(std::string_view request);

// The same for JSON. Also refuses null in a list, which is how JavaScript writes
// NaN: the parser would skip it, and move every later value up a place.
absl::Status CheckJson(std::string_view json);

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_PRESCAN_H_
