#ifndef PRIORSTREAM_LEARN_CHOICE_FOUR_H_
#define PRIORSTREAM_LEARN_CHOICE_FOUR_H_

#include <Eigen/Core>
#include <bit>
#include <cstdint>
#include <cstring>
#include <numbers>

// Four floats at a time. Scoring is mostly logs and exponentials, and these two take a third of the
// work of Eigen's, as they handle no special values. Both are right to about 3e-6.
namespace priorstream::learn::choice {

using Four = Eigen::Array4f;

namespace lanes {

using Floats = float __attribute__((vector_size(16)));
using Integers = std::int32_t __attribute__((vector_size(16)));

inline constexpr int kFractionBits = 23;

inline Floats Of(const Four& four) {
  Floats floats;
  std::memcpy(&floats, four.data(), sizeof(floats));
  return floats;
}

inline Four ToFour(Floats floats) {
  Four four;
  std::memcpy(four.data(), &floats, sizeof(floats));
  return four;
}

}  // namespace lanes

// Of positive, normal numbers. With x = 2^e m, and m within a factor of sqrt(2) of 1, it is
// e log 2 + 2 atanh((m - 1) / (m + 1)), and so exactly 0 at 1.
inline Four Log(const Four& x) {
  constexpr auto kRootOfHalf = std::bit_cast<std::int32_t>(1 / std::numbers::sqrt2_v<float>);
  const auto bits = std::bit_cast<lanes::Integers>(lanes::Of(x));
  const lanes::Integers e = (bits - kRootOfHalf) >> lanes::kFractionBits;
  const auto m = std::bit_cast<lanes::Floats>(bits - (e << lanes::kFractionBits));
  const lanes::Floats s = (m - 1.0F) / (m + 1.0F);
  const lanes::Floats square = s * s;
  return lanes::ToFour(__builtin_convertvector(e, lanes::Floats) * std::numbers::ln2_v<float> +
                       s * (2.0F + square * (2.0F / 3 + square * (2.0F / 5))));
}

// Of numbers from -80 to 0. With x = e log 2 + r, it is 2^e times a series in r, and so exactly 1
// at 0.
inline Four Exp(const Four& x) {
  const lanes::Integers e =
      __builtin_convertvector(lanes::Of(x) * std::numbers::log2e_v<float> - 0.5F, lanes::Integers);
  const lanes::Floats r =
      lanes::Of(x) - __builtin_convertvector(e, lanes::Floats) * std::numbers::ln2_v<float>;
  const lanes::Floats square = r * r;
  const lanes::Floats series =
      1.0F + (r + square * (0.5F + r * (1.0F / 6) + square * (1.0F / 24 + r * (1.0F / 120))));
  return lanes::ToFour(series * std::bit_cast<lanes::Floats>((e + 127) << lanes::kFractionBits));
}

}  // namespace priorstream::learn::choice

#endif  // PRIORSTREAM_LEARN_CHOICE_FOUR_H_
