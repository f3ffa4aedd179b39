#ifndef PRIORSTREAM_REPLAY_NEAREST_H_
#define PRIORSTREAM_REPLAY_NEAREST_H_

#include <span>
#include <string>
#include <string_view>

namespace priorstream::replay {

// The end of an error message, `; did you mean "NAME"?`, with the name that
// `typed` is nearest to. Empty if none is near.
std::string DidYouMean(std::string_view typed, std::span<const std::string> names);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_NEAREST_H_
