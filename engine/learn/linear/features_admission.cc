// Whether a new category becomes a feature of each task, or its column becomes shared.

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "learn/linear/features.h"
#include "priorstream/limits.h"

namespace priorstream::learn::linear {

// Takes names in turn, as if each had been added before the next.
class Features::Admission {
 public:
  explicit Admission(const Features& features) : features_(features) {}

  bool IsPastTheLimit() const { return std::ssize(found_.features) > limits::kFeatures; }
  Newcomers Take() && { return std::move(found_); }

  void Admit(const v1::NamedFeatures& named) {
    const auto features = std::ssize(found_.features);
    const auto shared = std::ssize(found_.shared);
    for (const auto& [name, value] : named.numbers()) {
      if (value != 0 && IsNew(name)) AddFeature(name);
    }
    for (const auto& [name, list] : named.lists()) {
      if (!list.values().empty()) Share(name);
    }
    // In order of name, since a map's own changes from run to run.
    std::vector<std::pair<std::string, const std::string*>> categories;
    thread_local std::string joined;
    for (const auto& [name, value] : named.categories()) {
      if (MayJoin(name) && IsNew(joined.assign(name).append("=").append(value))) {
        categories.emplace_back(joined, &name);
      }
    }
    std::ranges::sort(categories);
    for (const auto& [category, column] : categories) {
      if (!HasRoom(*column)) {
        Share(*column);
      } else if (IsNew(category)) {
        AddFeature(category);
        ++categories_of_[*column];
        ++categories_;
      }
    }
    std::sort(found_.features.begin() + features, found_.features.end());
    std::sort(found_.shared.begin() + shared, found_.shared.end());
  }

 private:
  bool IsNew(const std::string& name) const {
    return !features_.Knows(name) && !joined_.contains(name);
  }

  void AddFeature(const std::string& name) {
    joined_.insert(name);
    found_.features.push_back(name);
  }

  void Share(const std::string& column) {
    if (features_.SharedColumnOf(column, /*is_feature=*/false) != SharedColumns::kNone) return;
    if (shared_.insert(column).second) found_.shared.push_back(column);
  }

  bool MayJoin(const std::string& column) const {
    const int number = features_.shared_.Find(column);
    return number == SharedColumns::kNone ? !shared_.contains(column)
                                          : features_.shared_.IsNarrow(number);
  }

  // A feature can never leave, so those that wide columns take before they are known for wide are
  // held to two columns' worth. As many again are kept for columns that are known for narrow.
  bool HasRoom(const std::string& column) const {
    const int most = features_.own_values_;
    if (most == 0) return true;
    const auto count = [&](const absl::flat_hash_map<std::string, int>& counts) {
      const auto found = counts.find(column);
      return found == counts.end() ? 0 : found->second;
    };
    const bool narrow = features_.shared_.Find(column) != SharedColumns::kNone;
    return count(features_.categories_of_) + count(categories_of_) < most &&
           features_.categories_ + categories_ < (narrow ? 4 : 2) * most &&
           std::ssize(features_.names_) + std::ssize(found_.features) < limits::kFeatures;
  }

  const Features& features_;
  Newcomers found_;
  absl::flat_hash_set<std::string> joined_;
  absl::flat_hash_set<std::string> shared_;
  absl::flat_hash_map<std::string, int> categories_of_;
  int categories_ = 0;
};

Newcomers Features::Unknown(const RowColumns& rows, int begin, int end,
                            const v1::NamedFeatures* attributes) const {
  Admission admission(*this);
  for (int i = begin; i < end && !admission.IsPastTheLimit(); ++i) {
    if (rows.weight(i) == 0) continue;
    if (attributes != nullptr) admission.Admit(*std::exchange(attributes, nullptr));
    if (!rows.named.empty()) admission.Admit(*rows.named[i]);
  }
  return std::move(admission).Take();
}

}  // namespace priorstream::learn::linear
