#include "learn/linear/shared_columns.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "gibbs/random.h"
#include "learn/wide/cells.h"
#include "priorstream/limits.h"

namespace priorstream::learn::linear {
namespace {

std::uint64_t HashOfValue(std::uint64_t seed, std::string_view value) {
  return (gibbs::StableHash(value) ^ seed) >> (64 - wide::kValueBits);
}

}  // namespace

SharedColumns::SharedColumns(const v1::SharedOptions& options)
    : positions_(options.columns_size()) {
  std::iota(positions_.begin(), positions_.end(), 0);
  std::ranges::sort(positions_, {}, [&](int i) {
    return std::pair(absl::AsciiStrToLower(options.columns(i)), options.columns(i));
  });
  for (const int i : positions_) Add(options.columns(i));
}

std::uint64_t SharedColumns::HashOf(std::string_view column, std::string_view value) {
  return HashOfValue(gibbs::StableHash({gibbs::StableHash(column)}), value);
}

std::uint64_t SharedColumns::Sum(std::uint64_t a, std::uint64_t b) {
  return (a + b) % (std::uint64_t{1} << wide::kValueBits);
}

int SharedColumns::overflow() const {
  return size() > limits::kSharedColumns ? limits::kSharedColumns : kNone;
}

void SharedColumns::Add(const std::string& name) {
  if (overflow() != kNone) return;
  if (size() == limits::kSharedColumns) return columns_.push_back({"(others)", 0});
  numbers_.emplace(name, size());
  columns_.push_back({name, gibbs::StableHash({gibbs::StableHash(name)})});
}

std::uint64_t SharedColumns::Resolve(std::span<const std::string* const> cells,
                                     std::vector<double>& pairs) const {
  std::uint64_t sum = 0;
  std::size_t at = pairs.size();
  pairs.resize(at + 2 * cells.size());
  for (int column = 0; column < declared(); ++column) {
    const std::string& value = *cells[positions_[column]];
    if (value.empty()) continue;
    const std::uint64_t hash = HashOfValue(columns_[column].seed, value);
    sum = Sum(sum, hash);
    pairs[at++] = wide::CodeOfColumn(column);
    pairs[at++] = static_cast<double>(static_cast<std::int64_t>(hash));
  }
  pairs.resize(at);
  return sum;
}

}  // namespace priorstream::learn::linear
