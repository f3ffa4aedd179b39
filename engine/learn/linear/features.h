#ifndef PRIORSTREAM_LEARN_LINEAR_FEATURES_H_
#define PRIORSTREAM_LEARN_LINEAR_FEATURES_H_

#include <initializer_list>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "api/row_block.h"
#include "gibbs/potential.h"
#include "gibbs/prior.h"
#include "learn/linear/rows.h"
#include "priorstream/v1/service.pb.h"

namespace priorstream::learn::linear {

using gibbs::Index;

inline constexpr char kItemSlope[] = "item_slope";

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

  // The features that learning rows [begin, end) would add, with `attributes`
  // if not null. It stops soon after passing the limit.
  std::vector<std::string> Unknown(const RowColumns& rows, int begin, int end,
                                   const v1::NamedFeatures* attributes) const;
  // Lists the features in these rows and attributes that no prediction can use: the
  // first few, in order of name.
  void ListUnknown(std::initializer_list<const v1::Rows*> rows, const v1::NamedFeatures& attributes,
                   google::protobuf::RepeatedPtrField<std::string>& out) const;
  // Adds those of `names` that are new.
  void Add(const std::vector<std::string>& names);
  // Adds the features that a given prior names.
  absl::Status AddFrom(const v1::Prior& prior);
  absl::Status CheckRoom(const std::vector<std::string>& unknown) const;

  // Appends the known ones among `named`, as (column, value) pairs in order of column.
  void Resolve(const v1::NamedFeatures& named, std::vector<double>& pairs) const;
  // Appends rows [begin, end), as yet without their items.
  void Resolve(const RowColumns& rows, int begin, int end, RowStore& out) const;

  // Makes `out` the rows, each of weight 0: the constant, the features, and the
  // task's `attributes` from `Resolve`.
  void Encode(const Rows& rows, const std::vector<double>& attributes, gibbs::Potential& out) const;

 private:
  bool intercept_;
  Index dense_;
  // The columns of the options' own.
  std::vector<Index> dense_columns_;
  Index slope_column_ = 0;
  Index declared_ = 0;
  std::vector<std::string> names_;
  absl::flat_hash_map<std::string, Index> columns_;
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_FEATURES_H_
