#ifndef PRIORSTREAM_GIBBS_RANDOM_H_
#define PRIORSTREAM_GIBBS_RANDOM_H_

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "boost/random/mersenne_twister.hpp"
#include "boost/random/normal_distribution.hpp"
#include "boost/random/uniform_01.hpp"
#include "xxhash.h"

namespace priorstream::gibbs {

// The same on every run and machine, unlike Abseil's and the standard's hashes.
inline std::uint64_t StableHash(std::string_view text) {
  return XXH3_64bits(text.data(), text.size());
}

inline std::uint64_t StableHash(std::initializer_list<std::uint64_t> keys) {
  return XXH3_64bits(keys.begin(), keys.size() * sizeof(std::uint64_t));
}

// One number in (0, 1) for these keys, without the cost of seeding a generator.
inline double KeyedUniform(std::initializer_list<std::uint64_t> keys) {
  return (static_cast<double>(StableHash(keys) >> 12) + 0.5) * 0x1p-52;
}

// A seeded generator. Boost's distributions, unlike the standard library's, do
// not depend on the compiler; pass `engine()` to any of them.
class Random {
 public:
  // Seeded by all of `keys`, so that related streams are independent.
  Random(std::initializer_list<std::uint64_t> keys) : engine_(StableHash(keys)) {}

  // In [0, 1).
  double Uniform() { return boost::random::uniform_01<double>()(engine_); }
  double Normal() { return boost::random::normal_distribution<double>()(engine_); }
  boost::random::mt19937_64& engine() { return engine_; }

 private:
  boost::random::mt19937_64 engine_;
};

}  // namespace priorstream::gibbs

#endif  // PRIORSTREAM_GIBBS_RANDOM_H_
