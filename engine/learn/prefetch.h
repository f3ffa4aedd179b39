#ifndef PRIORSTREAM_LEARN_PREFETCH_H_
#define PRIORSTREAM_LEARN_PREFETCH_H_

#include <algorithm>
#include <cstddef>
#include <vector>

// Asks for memory that is soon to be used, and is seldom in the processor's cache.
namespace priorstream::learn {

inline void Prefetch(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");  // Or GCC drops a loop or a function that does nothing else.
}

// The first `most`, or all.
template <class T>
void Prefetch(const std::vector<T>& values, std::size_t most) {
  constexpr std::size_t kLine = 64 / sizeof(T);
  const std::size_t end = std::min(most, values.size());
  for (std::size_t at = 0; at < end; at += kLine) Prefetch(&values[at]);
  if (end > 0) Prefetch(&values[end - 1]);
}

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_PREFETCH_H_
