#ifndef PRIORSTREAM_GIBBS_KERNEL_BODIES_H_
#define PRIORSTREAM_GIBBS_KERNEL_BODIES_H_

#include "gibbs/kernels.h"

namespace priorstream::gibbs {

// The kernels, for a vector type V of 2 or 4 doubles. Files with different
// instruction sets include this, so it calls no inline function that is not a
// template on V: the linker would keep one copy of it for all of them.
template <class V>
class KernelBodies {
 public:
  static constexpr Kernels Table(const char* name) {
    return {name,      Multiply,     Eliminate, Transpose, Standardise,
            ScaleRows, SubtractRows, GramEdges, Within};
  }

 private:
  static constexpr Index kLanes = sizeof(V) / sizeof(double);

  static V Load(const double* from) {
    V value;
    __builtin_memcpy(&value, from, sizeof(V));
    return value;
  }
  static void Store(V value, double* to) { __builtin_memcpy(to, &value, sizeof(V)); }

  // Four rows by N vectors of C, held in registers.
  template <int N>
  static void Tile(const Product& p, Index row, Index column) {
    V sums[4][N] = {};
    const Index start = p.upper_a ? row : 0;
    const Index a_row = p.a_row;
    const double* a = p.a + row * a_row + start * p.a_column;
    const double* b = p.b + start * p.b_stride + column;
    for (Index k = start; k < p.depth; ++k, a += p.a_column, b += p.b_stride) {
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
#pragma GCC unroll 4
        for (int j = 0; j < N; ++j) sums[i][j] += a[i * a_row] * Load(b + j * kLanes);
      }
    }
    const double scale = p.scale;
    const bool add = p.add;
    const Index stride = p.c_stride;
    double* c = p.c + row * stride + column;
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < N; ++j) {
        double* to = c + i * stride + j * kLanes;
        Store(add ? Load(to) + scale * sums[i][j] : scale * sums[i][j], to);
      }
    }
  }

  static void Multiply(const Product& p) {
    for (Index row = 0; row < p.rows; row += 4) {
      Index column = p.upper_c ? row : 0;
      Index left = (p.columns - column) / kLanes;
      // Four vectors go as two and two: a tile of one waits on its own sums.
      for (; left == 3 || left > 4; left -= 3, column += 3 * kLanes) Tile<3>(p, row, column);
      for (; left >= 2; left -= 2, column += 2 * kLanes) Tile<2>(p, row, column);
      if (left == 1) Tile<1>(p, row, column);
    }
  }

  template <int N>
  static void SubtractStrip(const double* from, Index stride, const double* factors, Index step,
                            Index rows, double* to) {
    V sums[N];
#pragma GCC unroll 12
    for (int j = 0; j < N; ++j) sums[j] = Load(to + j * kLanes);
    for (Index i = 0; i < rows; ++i, from += stride, factors += step) {
#pragma GCC unroll 12
      for (int j = 0; j < N; ++j) sums[j] -= *factors * Load(from + j * kLanes);
    }
#pragma GCC unroll 12
    for (int j = 0; j < N; ++j) Store(sums[j], to + j * kLanes);
  }

  static void SubtractRows(const double* from, Index stride, const double* factors, Index step,
                           Index rows, Index columns, double* to) {
    static constexpr Index kWidest = 12;
    static constexpr decltype(&SubtractStrip<1>) kStrips[kWidest] = {
        SubtractStrip<1>, SubtractStrip<2>,  SubtractStrip<3>,  SubtractStrip<4>,
        SubtractStrip<5>, SubtractStrip<6>,  SubtractStrip<7>,  SubtractStrip<8>,
        SubtractStrip<9>, SubtractStrip<10>, SubtractStrip<11>, SubtractStrip<12>};
    for (Index j = 0; j < columns; j += kWidest * kLanes) {
      const Index left = (columns - j) / kLanes;
      kStrips[(left < kWidest ? left : kWidest) - 1](from + j, stride, factors, step, rows, to + j);
    }
  }

  static void Eliminate(const Elimination& e) {
    const Index width = e.width;
    for (Index i = 0; i < e.count; ++i) {
      const Index start = i - i % 4;
      double* row = e.rows + i * width;
      double* scaled = e.scaled + i * width;
      SubtractRows(e.rows + start, width, e.scaled + i, width, i, width - start, row + start);
      const double pivot = row[i] > 0 ? row[i] : 0;
      const bool dropped = e.floors != nullptr && !(pivot > e.floors[i]);
      const double factor = dropped ? 0 : e.weights[i] / (e.weights[i] * pivot + e.noise);
      for (Index j = start; j < width; j += kLanes) Store(factor * Load(row + j), scaled + j);
      row[i] = pivot;
    }
  }

  static void Transpose(const double* from, Index from_stride, Index rows, Index columns,
                        double* to, Index to_stride) {
    for (Index i = 0; i < rows; i += kLanes) {
      for (Index j = 0; j < columns; j += kLanes) {
        TransposeSquare(from + i * from_stride + j, from_stride, to + j * to_stride + i, to_stride);
      }
    }
  }

  static void TransposeSquare(const double* from, Index from_stride, double* to, Index to_stride) {
    const V a = Load(from);
    const V b = Load(from + from_stride);
    if constexpr (kLanes == 2) {
      Store(__builtin_shufflevector(a, b, 0, 2), to);
      Store(__builtin_shufflevector(a, b, 1, 3), to + to_stride);
    } else {
      const V c = Load(from + 2 * from_stride);
      const V d = Load(from + 3 * from_stride);
      const V even_ab = __builtin_shufflevector(a, b, 0, 4, 2, 6);
      const V odd_ab = __builtin_shufflevector(a, b, 1, 5, 3, 7);
      const V even_cd = __builtin_shufflevector(c, d, 0, 4, 2, 6);
      const V odd_cd = __builtin_shufflevector(c, d, 1, 5, 3, 7);
      Store(__builtin_shufflevector(even_ab, even_cd, 0, 1, 4, 5), to);
      Store(__builtin_shufflevector(odd_ab, odd_cd, 0, 1, 4, 5), to + to_stride);
      Store(__builtin_shufflevector(even_ab, even_cd, 2, 3, 6, 7), to + 2 * to_stride);
      Store(__builtin_shufflevector(odd_ab, odd_cd, 2, 3, 6, 7), to + 3 * to_stride);
    }
  }

  static void Standardise(const double* from, Index from_stride, Index rows, Index columns,
                          const double* center, const double* scale, double* to, Index to_stride) {
    for (Index j = 0; j < columns; j += kLanes) {
      const V c = Load(center + j);
      const V s = Load(scale + j);
      for (Index i = 0; i < rows; ++i) {
        const double* row = from + i * from_stride;
        Store((Load(row + j) - row[1] * c) * s, to + i * to_stride + j);
      }
    }
  }

  static void ScaleRows(const double* from, const double* factors, Index rows, Index columns,
                        double* to) {
    for (Index i = 0; i < rows; ++i, from += columns, to += columns) {
      const double factor = factors[i];
      for (Index j = 0; j < columns; j += kLanes) Store(factor * Load(from + j), to + j);
    }
  }

  static void GramEdges(const double* a, const double* b, Index stride, Index rows, Index columns,
                        double* first, double* diagonal) {
    for (Index j = 0; j < columns; j += kLanes) {
      V edge = Load(first + j);
      V square = Load(diagonal + j);
      for (Index i = 0; i < rows; ++i) {
        const V value = Load(b + i * stride + j);
        edge += a[i * stride] * value;
        square += Load(a + i * stride + j) * value;
      }
      Store(edge, first + j);
      Store(square, diagonal + j);
    }
  }

  static bool Within(const double* values, Index count, double limit) {
    auto good = V{} == 0;
    Index i = 0;
    for (; i + kLanes <= count; i += kLanes) {
      const V value = Load(values + i);
      good &= (value <= limit) & (value >= -limit);
    }
    bool all = true;
    for (Index lane = 0; lane < kLanes; ++lane) all = all && good[lane] != 0;
    for (; i < count; ++i) all = all && values[i] <= limit && values[i] >= -limit;
    return all;
  }
};

}  // namespace priorstream::gibbs

#endif  // PRIORSTREAM_GIBBS_KERNEL_BODIES_H_
