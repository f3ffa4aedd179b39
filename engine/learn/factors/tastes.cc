#include "learn/factors/tastes.h"

#include <algorithm>
#include <cmath>

#include "gibbs/factor_kernels.h"
#include "learn/factors/embedding.h"

namespace priorstream::learn::factors {

void Moments::Widen(int width, float diagonal) {
  if (width <= width_) return;
  std::vector<float> wider(static_cast<std::size_t>(width) * (width + 1));
  std::copy_n(mean(), width_, wider.data());
  CopyCorner(matrix(), width_, wider.data() + width, width);
  for (int a = width_; a < width; ++a) wider[width + a * (width + 1)] = diagonal;
  values_.swap(wider);
  width_ = width;
}

void Moments::Pack(gibbs::Packer& out) const {
  out.Numbers(width_);
  out.Bytes(std::as_bytes(values()));
}

void Moments::Unpack(gibbs::Unpacker& in) {
  width_ = static_cast<int>(std::clamp<std::ptrdiff_t>(in.Count(), 0, gibbs::kWidestFactors));
  values_.resize(static_cast<std::size_t>(width_) * (width_ + 1));
  in.Bytes(std::as_writable_bytes(values()));
}

// One step of a process that has the prior as its stationary distribution.
void Tastes::Fade(double left) {
  const int width = posterior.width();
  const auto keep = static_cast<float>(left);
  for (int a = kTaskCoordinate; a < width; ++a) {
    posterior.mean()[a] *= keep;
    float* row = posterior.matrix() + static_cast<std::ptrdiff_t>(a) * width;
    for (int b = 0; b < width; ++b) row[b] *= keep * keep;
    row[a] += 1 - keep * keep;
  }
}

}  // namespace priorstream::learn::factors
