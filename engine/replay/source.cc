#include "replay/source.h"

#include "xxhash.h"

namespace priorstream::replay {

void Bookmark::Add(std::string_view bytes) {
  hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash);
}

}  // namespace priorstream::replay
