#ifndef PRIORSTREAM_LEARN_SAMPLED_VERSION_CLOCK_H_
#define PRIORSTREAM_LEARN_SAMPLED_VERSION_CLOCK_H_

#include <algorithm>
#include <cstdint>

#include "learn/sampled/state.pb.h"

namespace priorstream::learn {

// Says when the next prior is due: after the rows have grown by a share, and at
// a bounded interval.
class VersionClock {
 public:
  std::uint64_t version() const { return state_.version(); }

  // Returns whether a version is due.
  bool Count(std::uint64_t rows) {
    state_.set_rows(state_.rows() + rows);
    return state_.rows() >= state_.due();
  }

  // The next is due when the rows have grown by 1 / `parts`.
  void Advance(std::uint64_t parts) {
    state_.set_version(state_.version() + 1);
    Postpone(parts);
  }
  // The same, keeping the present version.
  void Postpone(std::uint64_t parts) {
    constexpr std::uint64_t kLongest = 1 << 15;
    state_.set_due(state_.rows() + std::clamp<std::uint64_t>(state_.rows() / parts, 1, kLongest));
  }

  const state::VersionClock& state() const { return state_; }
  void Load(const state::VersionClock& stored) { state_ = stored; }

 private:
  state::VersionClock state_;
};

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_SAMPLED_VERSION_CLOCK_H_
