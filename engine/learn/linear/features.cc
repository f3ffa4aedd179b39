#include "learn/linear/features.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "learn/checks.h"
#include "learn/wide/cells.h"
#include "priorstream/limits.h"

namespace priorstream::learn::linear {
namespace {

// It holds until this thread's next call.
const std::string& CategoryName(const std::string& column, const std::string& value) {
  thread_local std::string joined;
  return joined.assign(column).append("=").append(value);
}

std::vector<Index> CoefficientsOf(std::vector<Index> columns) {
  columns.erase(columns.begin());
  for (Index& column : columns) --column;
  return columns;
}

}  // namespace

Features::Features(const v1::ModelOptions& options)
    : intercept_(!options.no_intercept()),
      dense_(options.features_size()),
      shared_(options.shared()),
      own_values_(static_cast<int>(options.shared().own_values())) {
  std::vector<std::string> dense(options.features().begin(), options.features().end());
  if (options.trail_rows() > 0 && !options.family().has_fixed() && !options.family().has_finite()) {
    std::ranges::sort(dense, {}, [](const std::string& name) {
      return std::pair(absl::AsciiStrToLower(name), name);
    });
  }
  Add(dense);
  for (const std::string& name : options.features()) dense_columns_.push_back(columns_[name]);
  if (options.has_items() && !options.items().no_slope()) {
    slope_column_ = columns();
    Add({kItemSlope});
  }
  declared_ = std::ssize(names_);
}

std::vector<std::string> Features::Coefficients() const {
  std::vector<std::string> names = names_;
  for (Index i = 0; i < dense_; ++i) names[i] = Name(dense_columns_[i]);
  if (intercept_) names.insert(names.begin(), "intercept");
  return names;
}

std::vector<Index> Features::UserColumns() const {
  std::vector<Index> order(columns());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::copy(dense_columns_, order.begin() + gibbs::kFirstFeature);
  return order;
}

gibbs::Component Features::ToUser(const gibbs::Component& component) const {
  const std::vector<Index> order = CoefficientsOf(UserColumns());
  return {component.weight, component.mean(order), component.covariance(order, order)};
}

gibbs::Component Features::FromUser(const gibbs::Component& component) const {
  const std::vector<Index> order = CoefficientsOf(UserColumns());
  gibbs::Component moved = component;
  moved.mean(order) = component.mean;
  moved.covariance(order, order) = component.covariance;
  return moved;
}

int Features::SharedColumnOf(const std::string& name, bool is_feature) const {
  const int column = shared_.Find(name);
  return column != SharedColumns::kNone || is_feature ? column : shared_.overflow();
}

void Features::ListUnknown(std::initializer_list<const v1::Rows*> rows,
                           const v1::NamedFeatures& attributes,
                           absl::FunctionRef<bool(int, std::uint64_t)> has_effect,
                           google::protobuf::RepeatedPtrField<std::string>& out) const {
  constexpr std::size_t kListed = 32;
  std::set<std::string> first;
  const auto note = [&](const std::string& name) {
    first.insert(name);
    if (first.size() > kListed) first.erase(std::prev(first.end()));
  };
  const auto note_shared = [&](const std::string& name, const std::string& value) {
    const int column = SharedColumnOf(name, /*is_feature=*/false);
    const bool known = column != SharedColumns::kNone &&
                       (value.empty() || has_effect(column, SharedColumns::HashOf(name, value)));
    if (!known) note(CategoryName(name, value));
  };
  const auto note_all = [&](const v1::NamedFeatures& named) {
    for (const auto& [name, value] : named.numbers()) {
      if (value != 0 && !Knows(name)) note(name);
    }
    for (const auto& [name, value] : named.categories()) {
      if (!Knows(CategoryName(name, value))) note_shared(name, value);
    }
    for (const auto& [name, list] : named.lists()) {
      for (const std::string& value : list.values()) note_shared(name, value);
    }
  };
  note_all(attributes);
  for (const v1::Rows* some : rows) {
    for (const v1::NamedFeatures& named : some->named()) note_all(named);
    for (int i = 0; i < some->shared_size(); ++i) {
      note_shared(shared_.DeclaredName(i % shared_.declared()), some->shared(i));
    }
  }
  out.Assign(first.begin(), first.end());
}

void Features::Add(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (!columns_.emplace(name, columns()).second) continue;
    names_.push_back(name);
    if (const std::size_t mark = name.find('='); mark != std::string::npos) {
      ++categories_of_[name.substr(0, mark)];
      ++categories_;
    }
  }
}

absl::Status Features::CheckRoom(const std::vector<std::string>& unknown) const {
  const Index room = limits::kFeatures + (slope_column_ > 0 ? 1 : 0) - std::ssize(names_);
  if (std::ssize(unknown) <= room) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("feature ", Quote(unknown[room]), " would pass the limit of ", limits::kFeatures,
                   " features and categories; send a column with many values as a shared one "
                   "(--shared), or as the item (--item)"));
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

void Features::Collect(const v1::NamedFeatures& named, std::vector<Resolved>& known) const {
  const auto feature = [&](const std::string& name, double value) {
    const auto found = columns_.find(name);
    if (found != columns_.end()) known.push_back({static_cast<double>(found->second), value});
    return found != columns_.end();
  };
  const auto share = [&](const std::string& name, const std::string& value, bool is_feature) {
    const int column = shares() ? SharedColumnOf(name, is_feature) : SharedColumns::kNone;
    if (column == SharedColumns::kNone || value.empty()) return;
    known.push_back({wide::CodeOfColumn(column),
                     static_cast<double>(SharedColumns::HashOf(name, value)), is_feature});
  };
  for (const auto& [name, value] : named.numbers()) {
    if (value != 0) feature(name, value);
  }
  for (const auto& [name, value] : named.categories()) {
    share(name, value, feature(CategoryName(name, value), 1));
  }
  for (const auto& [name, list] : named.lists()) {
    for (const std::string& value : list.values()) share(name, value, false);
  }
}

std::uint64_t Features::Append(std::vector<Resolved>& known, std::vector<double>& pairs) {
  std::ranges::sort(known, {}, [](const Resolved& one) {
    return std::tuple(one.column, one.value, !one.is_feature);
  });
  std::uint64_t fingerprint = 0;
  for (std::size_t i = 0; i < known.size(); ++i) {
    const auto [column, value, is_feature] = known[i];
    // A shared value counts once, however often it is given.
    if (column < 0 && i > 0 && known[i - 1].column == column && known[i - 1].value == value)
      continue;
    pairs.insert(pairs.end(), {column, value});
    if (!is_feature)
      fingerprint = SharedColumns::Sum(fingerprint, static_cast<std::uint64_t>(value));
  }
  return fingerprint;
}

void Features::Resolve(const v1::NamedFeatures& named, std::vector<double>& pairs) const {
  std::vector<Resolved> known;
  Collect(named, known);
  Append(known, pairs);
}

void Features::ResolveShared(const v1::NamedFeatures& named, std::vector<double>& pairs) const {
  if (!shares()) return;
  std::vector<Resolved> known;
  Collect(named, known);
  std::erase_if(known, [](const Resolved& one) { return one.column >= 0; });
  Append(known, pairs);
}

void Features::Resolve(const RowColumns& rows, int begin, int end, RowStore& out) const {
  thread_local std::vector<Resolved> known;
  std::vector<double>& pairs = out.named;
  const std::size_t width = rows.shared.empty() ? 0 : shared_.declared();
  for (int i = begin; i < end; ++i) {
    const auto shared_begin = static_cast<std::uint32_t>(pairs.size());
    std::uint64_t fingerprint =
        width == 0 ? 0 : shared_.Resolve(rows.shared.subspan(i * width, width), pairs);
    auto named_begin = static_cast<std::uint32_t>(pairs.size());
    if (!rows.named.empty()) {
      known.clear();
      for (std::size_t at = shared_begin; at < named_begin; at += 2) {
        known.push_back({pairs[at], pairs[at + 1], false});
      }
      Collect(*rows.named[i], known);
      pairs.resize(named_begin = shared_begin);
      fingerprint = Append(known, pairs);
      while (named_begin < pairs.size() && pairs[named_begin] < 0) named_begin += 2;
    }
    Row& row = out.rows.emplace_back(
        Row{rows.features.empty() ? nullptr : &rows.features[i * dense_],
            rows.labels.empty() ? NAN : rows.labels[i],
            rows.times.empty() ? NAN : static_cast<double>(rows.times[i]), rows.weight(i),
            rows.offset(i), nullptr, named_begin, static_cast<std::uint32_t>(pairs.size())});
    row.shared_begin = shared_begin;
    row.fingerprint = fingerprint;
  }
}

void Features::Encode(const Rows& rows, const std::vector<double>& attributes,
                      gibbs::Potential& out) const {
  out.Reset(columns());
  double* encoded = out.AddRows(rows.size());
  const auto add = [&](const double* pairs, std::size_t begin, std::size_t end) {
    for (std::size_t at = begin; at < end; at += 2) {
      if (pairs[at] >= 0) encoded[static_cast<Index>(pairs[at])] += pairs[at + 1];
    }
  };
  for (const Row& row : rows.rows) {
    encoded[gibbs::kConstant] = 1;
    for (Index i = 0; row.features != nullptr && i < dense_; ++i) {
      encoded[dense_columns_[i]] = row.features[i];
    }
    add(rows.named, row.named_begin, row.named_end);
    add(attributes.data(), 0, attributes.size());
    encoded += out.stride();
  }
}

}  // namespace priorstream::learn::linear
