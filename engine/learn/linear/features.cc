#include "learn/linear/features.h"

#include <algorithm>
#include <set>
#include <utility>

#include "api/messages.h"
#include "api/status_macros.h"
#include "learn/checks.h"
#include "priorstream/limits.h"

namespace priorstream::learn::linear {
namespace {

// Calls `visit(name, value)` for each feature that is not 0, in no set order.
template <class Visit>
void ForEachNamed(const v1::NamedFeatures& named, Visit visit) {
  for (const auto& [name, value] : named.numbers()) {
    if (value != 0) visit(name, value);
  }
  thread_local std::string joined;
  for (const auto& [name, category] : named.categories()) {
    visit(joined.assign(name).append("=").append(category), 1.0);
  }
}

}  // namespace

Features::Features(const v1::ModelOptions& options)
    : intercept_(!options.no_intercept()), dense_(options.features_size()) {
  Add({options.features().begin(), options.features().end()});
  if (options.has_items() && !options.items().no_slope()) {
    slope_column_ = columns();
    Add({kItemSlope});
  }
  declared_ = std::ssize(names_);
}

std::vector<std::string> Features::Coefficients() const {
  std::vector<std::string> names = names_;
  if (intercept_) names.insert(names.begin(), "intercept");
  return names;
}

std::vector<std::string> Features::Unknown(const v1::Rows& rows, int begin, int end,
                                           const v1::NamedFeatures* attributes) const {
  std::vector<std::string> unknown;
  const auto collect = [&](const v1::NamedFeatures& named) {
    const Index start = std::ssize(unknown);
    ForEachNamed(named, [&](const std::string& name, double) {
      if (columns_.contains(name) || std::ranges::find(unknown, name) != unknown.end()) return;
      unknown.push_back(name);
    });
    std::sort(unknown.begin() + start, unknown.end());
  };
  for (int i = begin; i < end && std::ssize(unknown) <= limits::kFeatures; ++i) {
    if (WeightOf(rows, i) == 0) continue;
    if (attributes != nullptr) collect(*std::exchange(attributes, nullptr));
    if (!rows.named().empty()) collect(rows.named(i));
  }
  return unknown;
}

void Features::ListUnknown(std::initializer_list<const v1::Rows*> rows,
                           const v1::NamedFeatures& attributes,
                           google::protobuf::RepeatedPtrField<std::string>& out) const {
  constexpr std::size_t kListed = 32;
  std::set<std::string> first;
  const auto note = [&](const std::string& name, double) {
    if (columns_.contains(name)) return;
    first.insert(name);
    if (first.size() > kListed) first.erase(std::prev(first.end()));
  };
  ForEachNamed(attributes, note);
  for (const v1::Rows* some : rows) {
    for (const v1::NamedFeatures& named : some->named()) ForEachNamed(named, note);
  }
  out.Assign(first.begin(), first.end());
}

void Features::Add(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (columns_.emplace(name, columns()).second) names_.push_back(name);
  }
}

absl::Status Features::CheckRoom(const std::vector<std::string>& unknown) const {
  const Index room = limits::kFeatures + (slope_column_ > 0 ? 1 : 0) - std::ssize(names_);
  if (std::ssize(unknown) <= room) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "feature ", Quote(unknown[room]), " would pass the limit of ", limits::kFeatures,
      " features and categories; send a column with many values as the item (--item)"));
}

absl::Status Features::AddFrom(const v1::Prior& prior) {
  std::vector<std::string> unknown;
  for (const std::string& name : prior.features()) {
    RETURN_IF_ERROR(CheckName("a name in the prior's features", name));
    if (name != "intercept" && !columns_.contains(name)) unknown.push_back(name);
  }
  RETURN_IF_ERROR(CheckRoom(unknown));
  Add(unknown);
  return absl::OkStatus();
}

void Features::Resolve(const v1::NamedFeatures& named, std::vector<double>& pairs) const {
  std::vector<std::pair<Index, double>> known;
  ForEachNamed(named, [&](const std::string& name, double value) {
    if (const auto it = columns_.find(name); it != columns_.end()) {
      known.emplace_back(it->second, value);
    }
  });
  std::ranges::sort(known);
  pairs.clear();
  for (const auto& [column, value] : known) {
    pairs.insert(pairs.end(), {static_cast<double>(column), value});
  }
}

void Features::Encode(const v1::Rows& rows, int begin, int end,
                      const std::vector<double>& attributes, gibbs::Potential& out) const {
  out.Reset(columns());
  const Index stride = out.stride();
  const Index dense = rows.features().empty() ? 0 : dense_;
  const double* features = dense == 0 ? nullptr : rows.features().data() + begin * dense;
  double* row = out.AddRows(end - begin);
  for (int i = begin; i < end; ++i, row += stride, features += dense) {
    row[gibbs::kConstant] = 1;
    std::copy_n(features, dense, row + gibbs::kFirstFeature);
  }
  if (rows.named().empty() && attributes.empty()) return;
  for (int i = begin; i < end; ++i) {
    row = out.row(i - begin);
    if (!rows.named().empty()) {
      ForEachNamed(rows.named(i), [&](const std::string& name, double value) {
        if (const auto it = columns_.find(name); it != columns_.end()) row[it->second] += value;
      });
    }
    for (std::size_t at = 0; at < attributes.size(); at += 2) {
      row[static_cast<Index>(attributes[at])] += attributes[at + 1];
    }
  }
}

}  // namespace priorstream::learn::linear
