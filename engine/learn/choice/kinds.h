#ifndef PRIORSTREAM_LEARN_CHOICE_KINDS_H_
#define PRIORSTREAM_LEARN_CHOICE_KINDS_H_

#include <cstddef>
#include <cstdint>

#include "absl/container/btree_set.h"
#include "absl/functional/function_ref.h"
#include "learn/catalogue.h"
#include "learn/shared_table.h"

namespace priorstream::learn::choice {

// The items that have each feature of the catalogue. It is a function of the table alone.
class Kinds {
 public:
  static constexpr std::size_t kFeaturesTried = 16;

  // For an item whose features were `before`. It also gets its sketch.
  void Refeature(SharedTable& table, SharedTable::Entry& item, const FeatureList& before);
  void Load(const SharedTable& table);

  // Visits, for the item's first `kFeaturesTried` features, the `count` newest items that have
  // each.
  void ForEachAkin(const SharedTable::Entry& item, int count,
                   absl::FunctionRef<void(std::uint32_t item)> visit) const;

  std::size_t bytes() const { return 12 * members_.size(); }

 private:
  // Half of a feature's hash, above an item's number.
  absl::btree_set<std::uint64_t> members_;
};

}  // namespace priorstream::learn::choice

#endif  // PRIORSTREAM_LEARN_CHOICE_KINDS_H_
