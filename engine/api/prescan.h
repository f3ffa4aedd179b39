#ifndef PRIORSTREAM_API_PRESCAN_H_
#define PRIORSTREAM_API_PRESCAN_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

// What is checked of a serialised `Request` before it is parsed.
namespace priorstream {

struct Credentials {
  std::uint64_t id = 0;
  std::string token;
};

// Nullopt if the request is malformed.
std::optional<Credentials> ReadCredentials(std::string_view request);

struct Scanned {
  // About what the request will take once it is parsed.
  std::size_t held_bytes = 0;
  bool has_unknown_fields = false;
};

// Refuses a request that passes parse_limits.h, or of which protobuf would lose a part in
// silence: a field of the wrong wire type, an integer that overflows its field, two members
// of a oneof, or a value or map key given twice. Only the envelope's values may be given
// again, to override them. Unknown fields may be a later release's: reads and `Observe` can
// do without them, and other changes are refused. Malformed bytes are left to the parser.
absl::StatusOr<Scanned> ScanRequest(std::string_view request);

// The verdict alone.
absl::Status CheckEntries(std::string_view request);

}  // namespace priorstream

#endif  // PRIORSTREAM_API_PRESCAN_H_
