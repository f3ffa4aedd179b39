#include "server/producer_headers.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "api/messages.h"

namespace priorstream::server {

absl::Status ReadProducer(const std::string& producer, const std::string& sequence,
                          v1::Request& request) {
  if (!std::ranges::all_of(producer, [](unsigned char c) { return absl::ascii_isprint(c); })) {
    return absl::InvalidArgumentError(
        absl::StrCat("Priorstream-Producer = ", Quote(producer), " is not printable ASCII"));
  }
  std::uint64_t number = 0;
  if (!sequence.empty() && !absl::SimpleAtoi(sequence, &number)) {
    return absl::InvalidArgumentError(absl::StrCat("Priorstream-Sequence = ", Quote(sequence),
                                                   " is not a whole number; count from 1"));
  }
  request.set_producer(producer);
  request.set_sequence(number);
  return absl::OkStatus();
}

}  // namespace priorstream::server
