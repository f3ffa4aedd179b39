#ifndef PRIORSTREAM_LEARN_LINEAR_SHARED_COLUMNS_H_
#define PRIORSTREAM_LEARN_LINEAR_SHARED_COLUMNS_H_

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "priorstream/v1/model.pb.h"

namespace priorstream::learn::linear {

// The names of a model's shared columns: the options' own in order of name, and then those that
// joined, as they came. Past the limit, all further ones are one column.
class SharedColumns {
 public:
  static constexpr int kNone = -1;

  explicit SharedColumns(const v1::SharedOptions& options);

  // Of a value, whichever way its column is held. It has `wide::kValueBits`.
  static std::uint64_t HashOf(std::string_view column, std::string_view value);
  // The sum of two such, which likewise fits a double.
  static std::uint64_t Sum(std::uint64_t a, std::uint64_t b);

  int size() const { return static_cast<int>(columns_.size()); }
  int declared() const { return static_cast<int>(positions_.size()); }
  const std::string& Name(int column) const { return columns_[column].name; }
  // By its place in a row of `Rows.shared`.
  const std::string& DeclaredName(int position) const {
    return Name(static_cast<int>(std::ranges::find(positions_, position) - positions_.begin()));
  }
  int Find(const std::string& name) const {
    const auto found = numbers_.find(name);
    return found == numbers_.end() ? kNone : found->second;
  }
  // The column of all further names, once there is one.
  int overflow() const;
  // Whether it joined, and then turned out to have few values.
  bool IsNarrow(int column) const { return columns_[column].narrow; }

  // It is new.
  void Add(const std::string& name);
  void MarkNarrow(int column) { columns_[column].narrow = true; }

  // Appends a row of `Rows.shared` as (column, value) pairs, and returns the sum of the values.
  std::uint64_t Resolve(std::span<const std::string* const> cells,
                        std::vector<double>& pairs) const;

 private:
  struct Column {
    std::string name;
    std::uint64_t seed;
    bool narrow = false;
  };

  std::vector<Column> columns_;
  absl::flat_hash_map<std::string, int> numbers_;
  // By declared column, its place in a row of `Rows.shared`.
  std::vector<int> positions_;
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_SHARED_COLUMNS_H_
