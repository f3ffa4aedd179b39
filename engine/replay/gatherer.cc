#include "replay/gatherer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "replay/rows.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

// A bit for each column that the rows have.
unsigned ColumnBits(const v1::Rows& rows) {
  unsigned bits = rows.count() > 0;
  for (const int size : {rows.features_size(), rows.labels_size(), rows.weights_size(),
                         rows.offsets_size(), rows.named_size(), rows.items_size(),
                         rows.times_size(), rows.losses_size(), rows.shared_size()}) {
    bits = 2 * bits + (size > 0);
  }
  return bits;
}

std::string NameList(const google::protobuf::RepeatedPtrField<std::string>& list) {
  const std::vector<std::string> names(list.begin(), list.end());
  return names.empty() ? "none" : ShowAll(names);
}

// Where each of the model's columns is among the log's.
absl::StatusOr<std::vector<int>> OrderAmong(
    const google::protobuf::RepeatedPtrField<std::string>& of_model,
    const google::protobuf::RepeatedPtrField<std::string>& of_log, const char* noun,
    const std::string& model) {
  if (!std::ranges::is_permutation(of_model, of_log)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "its ", noun, " are ", NameList(of_log), ", and those of the model ", Show(model), " are ",
        NameList(of_model), "; give the rows as they were learned"));
  }
  std::vector<int> order;
  for (const std::string& name : of_model) {
    order.push_back(static_cast<int>(std::ranges::find(of_log, name) - of_log.begin()));
  }
  return order;
}

// Puts the last row of `to`, which is row `row` of the `count` in `from`, in `order`.
template <class Column>
void ReorderLastRow(const Column& from, int count, int row, const std::vector<int>& order,
                    Column& to) {
  const int width = static_cast<int>(order.size());
  if (from.size() != std::int64_t{count} * width) return;
  for (int j = 0; j < width; ++j) to[to.size() - width + j] = from[row * width + order[j]];
}

}  // namespace

absl::StatusOr<Gatherer> Gatherer::Make(std::string model, const v1::ModelOptions& options,
                                        const v1::ModelOptions& of_log) {
  Gatherer gatherer;
  ASSIGN_OR_RETURN(gatherer.order_,
                   OrderAmong(options.features(), of_log.features(), "features", model));
  ASSIGN_OR_RETURN(
      gatherer.shared_order_,
      OrderAmong(options.shared().columns(), of_log.shared().columns(), "shared columns", model));
  if (options.loss().has_choice() != of_log.loss().has_choice()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the model ", Show(model), options.loss().has_choice() ? " has" : " does not have",
        " choice loss, unlike these rows; give the rows as they were learned"));
  }
  if (HasItems(options) != HasItems(of_log)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the model ", Show(model), options.has_items() ? " has" : " has no",
                     " items; give the rows as they were learned, ",
                     options.has_items() ? "with" : "without", " --item"));
  }
  gatherer.model_ = std::move(model);
  gatherer.experts_ = of_log.loss().experts().names_size();
  return gatherer;
}

void Gatherer::Add(const v1::ObserveRequest& observe) {
  // With `kRowBytes`, this keeps a request within the limits on its rows and its size.
  constexpr std::size_t kMostRequestBytes = std::size_t{16} << 20;
  constexpr std::size_t kRowBytes = 32;
  constexpr std::size_t kRequestBytes = 768;
  const v1::Rows& rows = observe.rows();
  const int count = RowCount(rows, experts_);
  if (count == 0) return;
  const std::size_t row_bytes =
      kRowBytes + rows.ByteSizeLong() / count + (rows.named().empty() ? 0 : 256);
  const unsigned columns = ColumnBits(rows);
  for (int i = 0; i < count; ++i) {
    if (i < rows.weights_size() && rows.weights(i) == 0) continue;
    Open& open = open_[observe.task()];
    if (open.columns != columns || open.bytes + row_bytes > kMostRequestBytes) {
      open = {requests_.size(), 0, columns};
      v1::RetractRequest& retract = *requests_.emplace_back().mutable_retract();
      retract.set_model(model_);
      retract.set_task(observe.task());
      bytes_ += kRequestBytes + 2 * observe.task().size();
    }
    v1::Rows& gathered = *requests_[open.index].mutable_retract()->mutable_rows();
    AppendRows(rows, count, i, i + 1, gathered);
    ReorderLastRow(rows.features(), count, i, order_, *gathered.mutable_features());
    ReorderLastRow(rows.shared(), count, i, shared_order_, *gathered.mutable_shared());
    open.bytes += row_bytes;
    bytes_ += row_bytes;
  }
}

std::vector<v1::Request> Gatherer::Take() {
  open_.clear();
  bytes_ = 0;
  return std::exchange(requests_, {});
}

}  // namespace priorstream::replay
