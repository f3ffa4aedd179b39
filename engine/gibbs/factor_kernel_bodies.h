#ifndef PRIORSTREAM_GIBBS_FACTOR_KERNEL_BODIES_H_
#define PRIORSTREAM_GIBBS_FACTOR_KERNEL_BODIES_H_

#include <cstddef>

#include "gibbs/factor_kernels.h"

namespace priorstream::gibbs {

// For a vector type V of 4 or 8 floats, and under the rule of kernel_bodies.h. With a `Width` of 0
// the width is the one given; otherwise a whole row stays in registers.
template <class V, int Width>
class FactorKernelBodies {
 public:
  static void Gather(int given, const Gathering& gathering) {
    const Gathering g = gathering;
    const Size width = WidthOf(given);
    for (Size a = 0; a < width; a += 2) {
      Row first = {};
      Row second = {};
      for (int j = 0; j < g.rows; ++j) {
        AddScaled(width, g.weights[j] * g.items[j][a], g.items[j], first);
        AddScaled(width, g.weights[j] * g.items[j][a + 1], g.items[j], second);
      }
      StoreRow(width, first, g.precision + a * width);
      StoreRow(width, second, g.precision + (a + 1) * width);
    }
    Row pull = {};
    Row variances = {};
    for (int j = 0; j < g.rows; ++j) {
      AddScaled(width, g.weights[j] * g.targets[j], g.items[j], pull);
      AddScaled(width, g.weights[j], g.items[j] + width, variances);
    }
    StoreRow(width, variances, g.pull);
    for (Size a = 0; a < width; ++a) g.precision[a * width + a] += g.pull[a];
    StoreRow(width, pull, g.pull);
  }

  // Gauss and Jordan's method. Only rounding could make a pivot less than 1.
  static void Invert(int given, float* matrix) {
    const Size width = WidthOf(given);
    for (Size k = 0; k < width; ++k) {
      float* const row = matrix + k * width;
      const float inverse = 1 / (row[k] > 1 ? row[k] : 1);
      float column[kWidestFactors];
      for (Size a = 0; a < width; ++a) column[a] = matrix[a * width + k];
      row[k] = 1;
      Row pivot = {};
      AddScaled(width, inverse, row, pivot);
      for (Size a = 0; a < width; ++a) {
        float* const other = matrix + a * width;
        Each(width,
             [&](Size n, Size at) { Store(Load(other + at) - column[a] * pivot[n], other + at); });
      }
      for (Size a = 0; a < width; ++a) matrix[a * width + k] = -column[a] * inverse;
      StoreRow(width, pivot, row);
    }
  }

  static void Tell(int given, const Telling& telling) {
    const Telling t = telling;
    const Size width = WidthOf(given);
    float* const mean = t.item;
    float* const variance = t.item + width;
    const float* const prior = t.item + 2 * width;
    float* const pull = t.item + 3 * width;
    float* const precision = t.item + 4 * width;
    Row slope = {};
    Row odd = {};
    const auto update = [&](Size a, Row& sum) {
      const float factor = mean[a];
      Each(width, [&](Size n, Size at) {
        float* const to = precision + a * width + at;
        const V now = Load(to) + t.weight * Load(t.moments + a * width + at);
        Store(now, to);
        sum[n] -= factor * now;
      });
    };
    for (Size a = 0; a < width; a += 2) update(a, slope), update(a + 1, odd);
    float step[kWidestFactors];
    for (Size a = 0; a < width; ++a) step[a] = precision[a * width + a];
    V descent = {};
    Each(width, [&](Size n, Size at) {
      const V stiffness = Load(t.stiffness + at);
      const V data = Load(step + at);
      const V total = stiffness + (data > 0 ? data : 0);
      const V inverse = stiffness > 0 ? 1 / (stiffness > 0 ? total : 1) : 0;
      const V pulled = Load(pull + at) + t.push * Load(t.tastes + at);
      slope[n] += odd[n] + pulled - stiffness * (Load(mean + at) - Load(prior + at));
      Store(pulled, pull + at);
      Store(inverse, variance + at);
      Store(inverse * slope[n], step + at);
      descent += inverse * slope[n] * slope[n];
    });
    float bent[kWidestFactors];
    Apply(given, precision, step, bent);
    V curvature = {};
    Each(width, [&](Size, Size at) {
      curvature += Load(step + at) * (Load(bent + at) + Load(t.stiffness + at) * Load(step + at));
    });
    const float best = Sum(curvature) > 0 ? Sum(descent) / Sum(curvature) : 0;
    const float length = best < 2 ? best : best < 1e30F ? 2 : 0;
    Each(width, [&](Size, Size at) {
      const V moved = length > 0 ? Load(mean + at) + length * Load(step + at) : Load(mean + at);
      const V distance = moved - Load(prior + at);
      const V gone = 1 - Load(variance + at) * Load(t.stiffness + at);
      Store(moved, mean + at);
      Store(Load(t.spread + at) + t.share * distance * distance, t.spread + at);
      Store(Load(t.spread + width + at) + t.share * gone, t.spread + width + at);
    });
  }

  static void Apply(int given, const float* matrix, const float* vector, float* to) {
    const Size width = WidthOf(given);
    Row even = {};
    Row odd = {};
    for (Size a = 0; a < width; a += 2) {
      AddScaled(width, vector[a], matrix + a * width, even);
      AddScaled(width, vector[a + 1], matrix + (a + 1) * width, odd);
    }
    Each(width, [&](Size n, Size at) { Store(even[n] + odd[n], to + at); });
  }

  static void AddOuter(int given, const float* vector, float factor, float* matrix) {
    const Size width = WidthOf(given);
    for (Size a = 0; a < width; ++a) {
      const float scale = factor * vector[a];
      float* const row = matrix + a * width;
      Each(width,
           [&](Size, Size at) { Store(Load(row + at) + scale * Load(vector + at), row + at); });
    }
  }

  static float Dot(int given, const float* a, const float* b) {
    V sum = {};
    Each(WidthOf(given), [&](Size, Size at) { sum += Load(a + at) * Load(b + at); });
    return Sum(sum);
  }

 private:
  using Size = std::ptrdiff_t;
  static constexpr Size kLanes = sizeof(V) / sizeof(float);
  using Row = V[(Width > 0 ? Width : kWidestFactors) / kLanes];

  [[gnu::always_inline]] static Size WidthOf(int given) { return Width > 0 ? Width : given; }
  [[gnu::always_inline]] static V Load(const float* from) {
    V value;
    __builtin_memcpy(&value, from, sizeof(V));
    return value;
  }
  [[gnu::always_inline]] static void Store(V value, float* to) {
    __builtin_memcpy(to, &value, sizeof(V));
  }
  [[gnu::always_inline]] static float Sum(V value) {
    float sum = 0;
#pragma GCC unroll 2
    for (int i = 0; i < kLanes; i += 4)
      sum += (value[i] + value[i + 2]) + (value[i + 1] + value[i + 3]);
    return sum;
  }
  // Visits a row's vectors, with their numbers and their places.
  template <class Visit>
  [[gnu::always_inline]] static void Each(Size width, Visit visit) {
    const Size count = width / kLanes;
#pragma GCC unroll 6
    for (Size n = 0; n < count; ++n) visit(n, n * kLanes);
  }
  [[gnu::always_inline]] static void AddScaled(Size width, float factor, const float* from,
                                               Row& to) {
    Each(width, [&](Size n, Size at) { to[n] += factor * Load(from + at); });
  }
  [[gnu::always_inline]] static void StoreRow(Size width, const Row& row, float* to) {
    Each(width, [&](Size n, Size at) { Store(row[n], to + at); });
  }
};

// The table of those, each of which picks its body by the width.
template <class V>
class FactorKernelTable {
 public:
  static constexpr FactorKernels Table() {
    return {[](int width, const Gathering& g) { Pick(width, [&](auto k) { k.Gather(width, g); }); },
            [](int width, float* m) { Pick(width, [&](auto k) { k.Invert(width, m); }); },
            [](int width, const Telling& t) { Pick(width, [&](auto k) { k.Tell(width, t); }); },
            [](int width, const float* m, const float* v, float* to) {
              Pick(width, [&](auto k) { k.Apply(width, m, v, to); });
            },
            [](int width, const float* v, float factor, float* m) {
              Pick(width, [&](auto k) { k.AddOuter(width, v, factor, m); });
            },
            [](int width, const float* a, const float* b) {
              return Pick(width, [&](auto k) { return k.Dot(width, a, b); });
            }};
  }

 private:
  template <class Run>
  [[gnu::flatten]] static auto Pick(int width, Run run) {
    if (width == 8) return run(FactorKernelBodies<V, 8>());
    if (width == 16) return run(FactorKernelBodies<V, 16>());
    if (width == 24) return run(FactorKernelBodies<V, 24>());
    return run(FactorKernelBodies<V, 0>());
  }
};

}  // namespace priorstream::gibbs

#endif  // PRIORSTREAM_GIBBS_FACTOR_KERNEL_BODIES_H_
