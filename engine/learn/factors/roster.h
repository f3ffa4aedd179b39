#ifndef PRIORSTREAM_LEARN_FACTORS_ROSTER_H_
#define PRIORSTREAM_LEARN_FACTORS_ROSTER_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "learn/factors/factors.h"
#include "learn/learner.h"

namespace priorstream::learn::factors {

// The tasks that are revisited, in an order that does not depend on which are in memory. Each has
// a numbered place, which is one of the learner's own pages. Vacant places form a chain.
struct Roster {
  struct Entry {
    // Empty if the place is vacant.
    std::string task;
    Told told;
  };

  // Places are numbered from 1 up to this.
  std::uint64_t places = 0;
  std::uint64_t vacant = 0;

  std::uint64_t Join(std::string_view task, Host& host);
  void Leave(std::uint64_t place, Host& host);
  static absl::Status Read(std::uint64_t place, const Pages& pages, Entry& entry);
  static void Write(std::uint64_t place, const Entry& entry, Host& host);
};

}  // namespace priorstream::learn::factors

#endif  // PRIORSTREAM_LEARN_FACTORS_ROSTER_H_
