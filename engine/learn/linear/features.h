#ifndef PRIORSTREAM_LEARN_LINEAR_FEATURES_H_
#define PRIORSTREAM_LEARN_LINEAR_FEATURES_H_

#include <initializer_list>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "api/row_block.h"
#include "gibbs/potential.h"
#include "gibbs/prior.h"
#include "learn/linear/rows.h"
#include "learn/linear/shared_columns.h"
#include "priorstream/v1/service.pb.h"

namespace priorstream::learn::linear {

using gibbs::Index;

inline constexpr char kItemSlope[] = "item_slope";

// The names that some rows would add to a model.
struct Newcomers {
  std::vector<std::string> features;
  std::vector<std::string> shared;

  bool empty() const { return features.empty() && shared.empty(); }
};

// Which column holds which feature: the options' own, then the slope on the
// item's effect, then named features in the order that they came. Columns are
// only ever appended. Where a prior is learned with a trail, the options' own are
// in order of name, so that the order of a file's columns changes nothing.
class Features {
 public:
  explicit Features(const v1::ModelOptions& options);

  // The target's and the constant's included.
  Index columns() const { return gibbs::kFirstFeature + std::ssize(names_); }
  bool intercept() const { return intercept_; }
  // 0 if the model has none.
  Index slope_column() const { return slope_column_; }
  // What the user calls the coefficients.
  std::vector<std::string> Coefficients() const;
  // The column of each of the user's, counting the target's and the constant's.
  std::vector<Index> UserColumns() const;
  // Between the user's order and the columns'. The component has every coefficient.
  gibbs::Component ToUser(const gibbs::Component& component) const;
  gibbs::Component FromUser(const gibbs::Component& component) const;
  const std::string& Name(Index column) const { return names_[column - gibbs::kFirstFeature]; }
  // The features that joined by name.
  std::vector<std::string> Joined() const { return {names_.begin() + declared_, names_.end()}; }

  bool Knows(const std::string& name) const { return columns_.contains(name); }
  Index ColumnOf(const std::string& known) const { return columns_.at(known); }

  const SharedColumns& shared() const { return shared_; }
  SharedColumns& shared() { return shared_; }
  bool shares() const { return shared_.size() > 0; }
  // The shared column that a category or a list of this name is in, or `SharedColumns::kNone`.
  int SharedColumnOf(const std::string& name, bool is_feature) const;

  // What learning rows [begin, end) would add, with `attributes`
  // if not null. It stops soon after passing the limit.
  Newcomers Unknown(const RowColumns& rows, int begin, int end,
                    const v1::NamedFeatures* attributes) const;
  // Lists the features in these rows and attributes that no prediction can use: the
  // first few, in order of name. `has_effect` tells of a shared column's value, by its hash.
  void ListUnknown(std::initializer_list<const v1::Rows*> rows, const v1::NamedFeatures& attributes,
                   absl::FunctionRef<bool(int, std::uint64_t)> has_effect,
                   google::protobuf::RepeatedPtrField<std::string>& out) const;
  // Adds those of `names` that are new.
  void Add(const std::vector<std::string>& names);
  // Adds the features that a given prior names.
  absl::Status AddFrom(const v1::Prior& prior);
  absl::Status CheckRoom(const std::vector<std::string>& unknown) const;

  // Appends the known ones among `named`, as (column, value) pairs in order of column.
  // Shared values come first.
  void Resolve(const v1::NamedFeatures& named, std::vector<double>& pairs) const;
  // The same for its shared values alone.
  void ResolveShared(const v1::NamedFeatures& named, std::vector<double>& pairs) const;
  // Appends rows [begin, end), as yet without their items and their effects.
  void Resolve(const RowColumns& rows, int begin, int end, RowStore& out) const;

  // Makes `out` the rows, each of weight 0: the constant, the features, and the
  // task's `attributes` from `Resolve`.
  void Encode(const Rows& rows, const std::vector<double>& attributes, gibbs::Potential& out) const;

 private:
  class Admission;
  struct Resolved {
    double column;
    double value;
    bool is_feature = true;
  };

  void Collect(const v1::NamedFeatures& named, std::vector<Resolved>& known) const;
  // Returns what `Row::fingerprint` has.
  static std::uint64_t Append(std::vector<Resolved>& known, std::vector<double>& pairs);

  bool intercept_;
  Index dense_;
  // The columns of the options' own.
  std::vector<Index> dense_columns_;
  Index slope_column_ = 0;
  Index declared_ = 0;
  std::vector<std::string> names_;
  absl::flat_hash_map<std::string, Index> columns_;
  SharedColumns shared_;
  int own_values_;
  // The categories among the features: by their column's name, and in all.
  absl::flat_hash_map<std::string, int> categories_of_;
  int categories_ = 0;
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_FEATURES_H_
