#ifndef PRIORSTREAM_LEARN_GROUP_OUTBOX_H_
#define PRIORSTREAM_LEARN_GROUP_OUTBOX_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "learn/group/notes.pb.h"

namespace priorstream::learn {

// The notes that a member has written since its last report, in order. Each is after its length, in
// runs of a bounded size.
class Outbox {
 public:
  using Length = std::uint32_t;

  void Send(const exchange::Note& note) {
    constexpr std::size_t kRunBytes = 1 << 16;
    if (notes_.empty() || notes_.back().size() > kRunBytes) notes_.emplace_back();
    std::string& run = notes_.back();
    const auto length = static_cast<Length>(note.ByteSizeLong());
    run.append(reinterpret_cast<const char*>(&length), sizeof(length));
    run.resize(run.size() + length);
    note.SerializeWithCachedSizesToArray(
        reinterpret_cast<std::uint8_t*>(run.data() + run.size() - length));
  }
  std::vector<std::string> Take() { return std::exchange(notes_, {}); }

 private:
  std::vector<std::string> notes_;
};

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_GROUP_OUTBOX_H_
