#include "gibbs/cache.h"

#include <algorithm>
#include <limits>

namespace priorstream::gibbs {
namespace {

Index FoldedSize(Index columns) { return columns + columns * (columns + 1) / 2 - (columns - 1); }

// Calls `visit(j, offset)` for each stored row j of the scatter, whose entries
// (j, j), (j, j + 1), ... start at `offset`.
template <class Visit>
void ForEachScatterRow(Index columns, Visit visit) {
  Index offset = columns;
  for (Index j = 0; j < columns; ++j) {
    if (j == kConstant) continue;
    visit(j, offset);
    offset += columns - j;
  }
}

void AppendStoredRow(const double* stored, Index columns, Potential& out) {
  double* row = out.AddRow(stored[kConstant]);
  std::copy_n(stored, columns, row);
  row[kConstant] = 1;
}

}  // namespace

void Cache::Clear() {
  columns_ = 0;
  folded_ = false;
  tally_ = {};
  values_.clear();
}

void Cache::Add(const Potential& rows) {
  tally_ += rows.tally();
  if (std::none_of(rows.weights(), rows.weights() + rows.rows(), [](double w) { return w > 0; })) {
    return;
  }
  // What is stored as rows, the mean included, goes in again beside the new ones.
  const Potential* all = &rows;
  if (!values_.empty()) {
    thread_local Potential joined;
    joined.Reset(rows.columns());
    AppendRows(joined);
    joined.Append(rows);
    all = &joined;
  }
  // Rows are the faster form to solve, and up to here take at most a third more space.
  if (!folded_ && 3 * all->rows() <= 2 * all->columns()) {
    KeepRows(*all);
  } else {
    WidenMoments(all->columns());
    Fold(*all);
  }
}

void Cache::KeepRows(const Potential& rows) {
  columns_ = rows.columns();
  values_.clear();
  for (Index i = 0; i < rows.rows(); ++i) {
    if (rows.weights()[i] == 0) continue;
    values_.insert(values_.end(), rows.row(i), rows.row(i) + columns_);
    values_[values_.size() - columns_ + kConstant] = rows.weights()[i];
  }
}

void Cache::WidenMoments(Index columns) {
  if (!folded_) {
    values_.assign(FoldedSize(columns), 0.0);
  } else if (columns > columns_) {
    std::vector<double> wider(FoldedSize(columns), 0.0);
    const double* from = values_.data() + columns_;
    ForEachScatterRow(columns, [&](Index j, Index offset) {
      if (j >= columns_) return;
      std::copy_n(from, columns_ - j, wider.data() + offset);
      from += columns_ - j;
    });
    values_ = std::move(wider);
  }
  columns_ = columns;
  folded_ = true;
}

// Sums are taken about the heaviest row, so that a constant column stays
// exactly constant and a light outlier cancels nothing.
void Cache::Fold(const Potential& rows) {
  const Kernels& kernels = ActiveKernels();
  const Index n = rows.rows();
  const Index stride = rows.stride();
  thread_local Buffer buffer;
  double* origin = Scratch(buffer, (2 + 2 * n + stride) * stride);
  double* ones = origin + stride;
  double* shifted = ones + stride;
  double* weighted = shifted + n * stride;
  double* gram = weighted + n * stride;

  std::copy_n(rows.row(std::max_element(rows.weights(), rows.weights() + n) - rows.weights()),
              stride, origin);
  origin[kConstant] = 0;
  std::fill_n(ones, stride, 1.0);
  kernels.standardise(rows.row(0), stride, n, stride, origin, ones, shifted, stride);
  kernels.scale_rows(shifted, rows.weights(), n, stride, weighted);
  Product product{weighted, 1, stride, shifted, stride, gram, stride, stride, stride, n};
  product.upper_c = true;
  kernels.multiply(product);

  double* sums = shifted;
  std::copy_n(gram + kConstant * stride, stride, sums);
  const double total = sums[kConstant];
  double* shift = weighted;
  for (Index j = 0; j < stride; ++j) shift[j] = sums[j] / total;
  Product centring{shift, 1, stride, sums, stride, gram, stride, stride, stride, 1, -1, true, true};
  kernels.multiply(centring);

  double* values = values_.data();
  for (Index j = 0; j < columns_; ++j) values[j] = origin[j] + shift[j];
  values[kConstant] = total;
  gram[kConstant] = 0;
  ForEachScatterRow(columns_, [&](Index j, Index offset) {
    const double* from = gram + j * stride + j;
    std::transform(from, from + columns_ - j, values + offset, values + offset, std::plus<>());
  });
}

void Cache::Fade(double factor) {
  tally_ *= factor;
  const Index stored_rows = folded_ ? columns_ : std::ssize(values_);
  for (Index i = kConstant; i < stored_rows; i += columns_) values_[i] *= factor;
  for (Index i = stored_rows; i < std::ssize(values_); ++i) values_[i] *= factor;
}

void Cache::AppendTo(Potential& out) const {
  AppendRows(out);
  if (folded_) AppendFactor(out);
  out.tally() += tally_;
}

void Cache::AppendRows(Potential& out) const {
  const Index end = folded_ ? columns_ : std::ssize(values_);
  for (Index i = 0; i < end; i += columns_) AppendStoredRow(&values_[i], columns_, out);
}

// The scatter is U'DU with U unit upper triangular: U's rows, with weights D.
// A pivot within rounding of 0 is a direction in which the rows did not vary.
void Cache::AppendFactor(Potential& out) const {
  const Index stride = Pad(columns_);
  thread_local Buffer buffer;
  double* scatter = Scratch(buffer, (2 * columns_ + 2) * stride);
  double* scaled = scatter + columns_ * stride;
  double* ones = scaled + columns_ * stride;
  double* floors = ones + stride;
  std::fill_n(scatter, columns_ * stride, 0.0);
  std::fill_n(ones, stride, 1.0);
  floors[kConstant] = 0;
  ForEachScatterRow(columns_, [&](Index j, Index offset) {
    std::copy_n(&values_[offset], columns_ - j, scatter + j * stride + j);
    floors[j] = std::max(1e-14 * values_[offset], std::numeric_limits<double>::min());
  });
  ActiveKernels().eliminate({scatter, scaled, stride, columns_, ones, 0, floors});
  for (Index j = 0; j < columns_; ++j) {
    const Index diagonal = j * stride + j;
    if (!(scatter[diagonal] > floors[j])) continue;
    std::copy_n(scaled + diagonal, columns_ - j, out.AddRow(scatter[diagonal]) + j);
  }
}

void Cache::Pack(std::vector<double>& out) const {
  out.insert(out.end(), {static_cast<double>(folded_ ? -columns_ : columns_), tally_.weight,
                         tally_.count, tally_.log_scale});
  PackList(values_, out);
}

void Cache::Unpack(Unpacker& in) {
  const Index columns = in.Count();
  folded_ = columns < 0;
  columns_ = std::abs(columns);
  tally_ = {in.Number(), in.Number(), in.Number()};
  in.List(values_);
}

}  // namespace priorstream::gibbs
