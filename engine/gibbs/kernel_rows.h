#ifndef PRIORSTREAM_GIBBS_KERNEL_ROWS_H_
#define PRIORSTREAM_GIBBS_KERNEL_ROWS_H_

#include "gibbs/kernels.h"

namespace priorstream::gibbs {

// The kernels that take one row. The rules of kernel_bodies.h hold here too.
template <class V>
class RowKernelBodies {
 protected:
  static constexpr Index kLanes = sizeof(V) / sizeof(double);

  static V Load(const double* from) {
    V value;
    __builtin_memcpy(&value, from, sizeof(V));
    return value;
  }
  static void Store(V value, double* to) { __builtin_memcpy(to, &value, sizeof(V)); }

  static void AddToUpper(const double* row, double factor, Index columns, double* to) {
    for (Index i = 0; i < columns; ++i) {
      if (i == 1) continue;
      const double scale = factor * row[i];
      Index j = i;
      for (; j + kLanes <= columns; j += kLanes, to += kLanes) {
        Store(Load(to) + scale * Load(row + j), to);
      }
      for (; j < columns; ++j) *to++ += scale * row[j];
    }
  }

  [[gnu::flatten]] static Reduced ReduceRow(const Reduction& reduction) {
    const Reduction r = reduction;
    double* z = r.rows;
    double* k = z + r.width;
    double* taken = k + r.width;
    for (Index j = 0; j < r.width; j += kLanes) {
      V x = (Load(r.row + j) - Load(r.center + j)) * Load(r.scale + j);
      if (j == 0) x[0] = 0;
      Store(x, z + j);
    }
    MultiplyBands(r.prior, z, r.width, k);
    V first = Load(k);
    const double prior_mean = first[0];
    first[0] = 0;
    Store(first, k);
    MultiplyBands(r.state, k, r.width, taken);

    V variance = {};
    V magnitude = {};
    ForEachBand(r.width, [&](Index row, Index left, Index at) {
      for (Index i = 0; i < 4; i += kLanes) {
        const V x = Load(z + row + i);
        const V gain = Load(k + row + i);
        const V reduced = x - Load(taken + row + i);
        Store(reduced, z + row + i);
        variance += gain * reduced;
        magnitude += gain * (x + gain * Diagonal(r.state + at, left, i));
      }
    });
    return {prior_mean + taken[0], Total(variance), Total(magnitude)};
  }

  [[gnu::flatten]] static void AddOuterToBands(double first, double* z, double factor, Index width,
                                               double* bands) {
    V head = Load(z);
    head[0] = first;
    Store(head, z);
    ForEachBand(width, [&](Index row, Index left, Index at) {
      double scales[4];
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) scales[i] = factor * z[row + i];
      AddToBand(bands + at, left, left,
                [=](int i, Index j, V sum) { return sum + scales[i] * Load(z + row + j); });
    });
  }

  // With g the state's first row, the one before the row was g - step z.
  [[gnu::flatten]] static void AddRowScore(const RowScore& score) {
    const RowScore s = score;
    const double* g = s.state;
    const double step = s.factor * s.z[0];
    const double gained = s.after - s.before;
    double* outer = s.sums + s.width * s.width;
    double* squares = outer + s.width * s.width;
    ForEachBand(s.width, [&](Index row, Index left, Index at) {
      double of_z[4];
      double outer_of_z[4];
      double outer_of_g[4];
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        const double moved = step * s.z[row + i];
        of_z[i] = s.before * s.factor * s.z[row + i];
        outer_of_z[i] = s.before * step * (g[row + i] - moved);
        outer_of_g[i] = gained * g[row + i] + s.before * moved;
      }
      // In separate passes, each of which has registers enough.
      const Index corner = row * s.width + row;
      AddToBand(s.sums + corner, s.width, left,
                [=](int i, Index j, V sum) { return sum + of_z[i] * Load(s.z + row + j); });
      if (gained != 0) {
        AddToBand(s.sums + corner, s.width, left, [=](int i, Index j, V sum) {
          return sum + gained * Load(s.state + at + i * left + j);
        });
      }
      AddToBand(outer + corner, s.width, left, [=](int i, Index j, V sum) {
        return sum + outer_of_z[i] * Load(s.z + row + j) + outer_of_g[i] * Load(g + row + j);
      });
      for (Index i = 0; i < 4; i += kLanes) {
        const V z = Load(s.z + row + i);
        V is = Diagonal(s.state + at, left, i);
        V was = is - s.factor * z * z;
        if (s.sites) {
          const V gradient = Load(g + row + i);
          is -= gradient * gradient;
          was -= (gradient - step * z) * (gradient - step * z);
        }
        const V change = s.after * is * is - s.before * was * was;
        Store(Load(squares + row + i) + (s.sites ? 0.5 : 1.0) * change, squares + row + i);
      }
    });
  }

 private:
  // Calls `band(row, left, at)`: its first row, its width, and where it starts.
  template <class Band>
  [[gnu::always_inline]] static void ForEachBand(Index width, Band band) {
    for (Index row = 0, at = 0; row < width; at += 4 * (width - row), row += 4) {
      band(row, width - row, at);
    }
  }

  // Replaces each vector of four rows, which are `stride` apart, with `add(row, column, it)`.
  template <class Add>
  [[gnu::always_inline]] static void AddToBand(double* band, Index stride, Index columns, Add add) {
    for (Index j = 0; j < columns; j += kLanes) {
      V sums[4];
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) sums[i] = add(i, j, Load(band + i * stride + j));
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) Store(sums[i], band + i * stride + j);
    }
  }

  // A band's diagonal, from its row `first` on.
  static V Diagonal(const double* band, Index left, Index first) {
    V diagonal = {};
#pragma GCC unroll 4
    for (Index i = 0; i < kLanes; ++i) diagonal[i] = band[(first + i) * (left + 1)];
    return diagonal;
  }

  static double Total(V values) {
    double total = values[0];
#pragma GCC unroll 4
    for (Index i = 1; i < kLanes; ++i) total += values[i];
    return total;
  }

  // The totals of as many vectors as one has lanes.
  static V Totals(const V* v) {
    if constexpr (kLanes == 2) {
      return __builtin_shufflevector(v[0], v[1], 0, 2) + __builtin_shufflevector(v[0], v[1], 1, 3);
    } else {
      const V a = __builtin_shufflevector(v[0], v[1], 0, 4, 2, 6) +
                  __builtin_shufflevector(v[0], v[1], 1, 5, 3, 7);
      const V b = __builtin_shufflevector(v[2], v[3], 0, 4, 2, 6) +
                  __builtin_shufflevector(v[2], v[3], 1, 5, 3, 7);
      return __builtin_shufflevector(a, b, 0, 1, 4, 5) + __builtin_shufflevector(a, b, 2, 3, 6, 7);
    }
  }

  // y = A x. Right of its diagonal block, a band serves for the columns below it too.
  static void MultiplyBands(const double* bands, const double* x, Index width, double* y) {
    ForEachBand(width, [&](Index row, Index left, Index at) {
      const double factors[4] = {x[row], x[row + 1], x[row + 2], x[row + 3]};
      V sums[4];  // Not `= {}`, for which GCC writes a slow string instruction.
#pragma GCC unroll 4
      for (V& sum : sums) sum = V{};
      for (Index j = left - kLanes; j >= 0; j -= kLanes) {
        V rows[4];
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) rows[i] = Load(bands + at + i * left + j);
        V total = (factors[0] * rows[0] + factors[1] * rows[1]) +
                  (factors[2] * rows[2] + factors[3] * rows[3]);
        if (j >= 4) {
          const V values = Load(x + row + j);
#pragma GCC unroll 4
          for (int i = 0; i < 4; ++i) sums[i] += rows[i] * values;
        } else if (left > 4) {
          total += Totals(sums + j);
        }
        Store(row == 0 ? total : total + Load(y + row + j), y + row + j);
      }
    });
  }
};

}  // namespace priorstream::gibbs

#endif  // PRIORSTREAM_GIBBS_KERNEL_ROWS_H_
