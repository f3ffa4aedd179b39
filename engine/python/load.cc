#include "python/load.h"

#include <algorithm>
#include <stdexcept>

#include "api/reuse.h"

namespace priorstream::python {
namespace {

// A block stays in the core's cache. Requests may share a sync, and want more.
constexpr std::size_t kBlockBytes = std::size_t{256} << 10;
constexpr std::size_t kRequestsBytes = std::size_t{1} << 20;
constexpr std::chrono::milliseconds kLongBlock(200);

// Roughly what a row of a block touches.
std::size_t RowBytes(const Columns& columns) {
  return 128 + sizeof(double) * (columns.features.size() + columns.losses.size()) +
         64 * (columns.shared.size() + columns.numbers.size() + columns.categories.size()) +
         (columns.named.empty() ? 0 : 512);
}

// Rows [first, first + count) of some columns, row-major.
template <class Column, class Cell, class Read>
std::span<const Cell> Interleave(std::span<const Column> columns, std::size_t first,
                                 std::size_t count, std::vector<Cell>& room, Read read) {
  room.resize(count * columns.size());
  for (std::size_t c = 0; c < columns.size(); ++c) {
    for (std::size_t i = 0; i < count; ++i) {
      room[i * columns.size() + c] = read(columns[c][first + i]);
    }
  }
  return room;
}

template <class T>
std::span<const T> NoneOrOne(const std::optional<T>& column) {
  return column ? std::span(&*column, 1) : std::span<const T>();
}

}  // namespace

Load::Load(Engine& engine, const v1::ObserveRequest& common, const Columns& columns,
           const Outputs& outputs)
    : engine_(engine),
      blocks_(dynamic_cast<BlockService&>(engine)),
      common_(common),
      columns_(columns),
      outputs_(outputs) {
  for (std::size_t i = 0; i < kOutputs; ++i) {
    if (outputs[i].size() != columns.rows() * (i + 1 < kOutputs ? 1 : common.quantiles_size())) {
      throw std::length_error("an output has the wrong length");
    }
  }
}

void Load::Continue(std::chrono::nanoseconds time) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  for (Clock::time_point now = start; !done() && now - start < time;) {
    ChooseRuns();
    Gather();
    as_requests_ = !SendBlock();
    if (as_requests_) SendRequests();
    for (const RowBlock::Run& run : runs_) {
      if (!run.status.ok()) refusals_.emplace_back(answered_, run.status);
      ++answered_;
    }
    const Clock::time_point before = std::exchange(now, Clock::now());
    const std::size_t fitting = (as_requests_ ? kRequestsBytes : kBlockBytes) / RowBytes(columns_);
    most_rows_ = std::max<std::size_t>(
        now - before > kLongBlock ? most_rows_ / 2 : std::min(2 * most_rows_, fitting), 16);
  }
}

void Load::ChooseRuns() {
  runs_.clear();
  first_row_ = columns_.starts[answered_];
  std::size_t count = 0;
  for (std::size_t run = answered_; run < columns_.runs() && count < most_rows_; ++run) {
    const std::size_t begin = std::exchange(count, columns_.starts[run + 1] - first_row_);
    runs_.push_back({.task = columns_.tasks[first_row_ + begin],
                     .begin = static_cast<int>(begin),
                     .end = static_cast<int>(count),
                     .status = {}});
  }
  rows_.count = static_cast<std::uint32_t>(count);
}

void Load::Gather() {
  const auto same = [](auto value) { return value; };
  const auto address = [](const std::string& text) { return &text; };
  const auto numbers = [&](const Columns::Numbers& field, std::vector<double>& room) {
    return Interleave(std::span(field), first_row_, rows_.count, room, same);
  };
  rows_.features = numbers(columns_.features, features_);
  rows_.labels = numbers(columns_.labels, labels_);
  rows_.weights = numbers(columns_.weights, weights_);
  rows_.offsets = numbers(columns_.offsets, offsets_);
  rows_.losses = numbers(columns_.losses, losses_);
  rows_.times = Interleave(NoneOrOne(columns_.times), first_row_, rows_.count, times_, same);
  rows_.items = Interleave(NoneOrOne(columns_.items), first_row_, rows_.count, items_, address);
  rows_.shared = Interleave(std::span(columns_.shared), first_row_, rows_.count, shared_, address);
  if (!columns_.has_named()) return;
  const int count = static_cast<int>(rows_.count);
  while (named_.size() < count) named_.Add();
  for (int i = 0; i < count; ++i) GatherNamed(first_row_ + i, named_[i]);
  rows_.named = {std::as_const(named_).data(), rows_.count};
}

// Columns give every row the same names, so they overwrite all that the message had.
void Load::GatherNamed(std::size_t row, v1::NamedFeatures& named) const {
  if (!columns_.named.empty()) {
    const std::string_view bytes = columns_.named[row];
    if (!named.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      throw std::invalid_argument("a row's named features are not a message");
    }
  }
  for (const auto& [name, values] : columns_.numbers) {
    (*named.mutable_numbers())[name] = values[row];
  }
  for (const auto& [name, values] : columns_.categories) {
    (*named.mutable_categories())[name] = values[row];
  }
}

bool Load::SendBlock() {
  // Only a reply lists the names that a row of weight 0 leaves unknown.
  if (std::ranges::find(rows_.weights, 0.0) != rows_.weights.end()) return false;
  RowBlock block{rows_,
                 runs_,
                 SpanOf(common_.quantiles()),
                 {From(0, 0).data(), From(1, 0).data(), From(2, 0).data(), From(3, 0).data(),
                  From(4, 0).data()}};
  if (!blocks_.ObserveBlock(common_.model(), block)) return false;
  filled_.fill(true);
  return true;
}

void Load::SendRequests() {
  const std::size_t count = runs_.size();
  requests_.resize(std::max(requests_.size(), count));
  replies_.resize(requests_.size());
  for (std::size_t i = 0; i < count; ++i) WriteRequest(runs_[i], requests_[i]);
  engine_.CallMany(std::span(requests_).first(count), std::span(replies_).first(count));
  for (std::size_t i = 0; i < count; ++i) {
    runs_[i].status = StatusOf(replies_[i]);
    if (runs_[i].status.ok()) ReadReply(replies_[i].observe(), runs_[i]);
  }
}

void Load::WriteRequest(const RowBlock::Run& run, v1::Request& request) const {
  v1::ObserveRequest& observe = ResetToObserve(request);
  observe.MergeFrom(common_);
  observe.mutable_task()->assign(run.task);
  const auto part = [&](auto column) {
    const std::size_t width = column.size() / rows_.count;
    return column.subspan(run.begin * width, (run.end - run.begin) * width);
  };
  const auto copy = [&](auto column, auto* field) {
    const auto values = part(column);
    field->Add(values.begin(), values.end());
  };
  v1::Rows& rows = *observe.mutable_rows();
  rows.set_count(run.end - run.begin);
  copy(rows_.features, rows.mutable_features());
  copy(rows_.labels, rows.mutable_labels());
  copy(rows_.weights, rows.mutable_weights());
  copy(rows_.offsets, rows.mutable_offsets());
  copy(rows_.losses, rows.mutable_losses());
  copy(rows_.times, rows.mutable_times());
  for (const std::string* item : part(rows_.items)) rows.add_items(*item);
  for (const std::string* value : part(rows_.shared)) rows.add_shared(*value);
  for (const v1::NamedFeatures* named : part(rows_.named)) *rows.add_named() = *named;
}

void Load::ReadReply(const v1::ObserveReply& reply, const RowBlock::Run& run) {
  const v1::Predictions& given = reply.predictions();
  const std::array<std::span<const double>, kOutputs> columns = {
      SpanOf(given.mean()), SpanOf(given.sd()), SpanOf(given.log_density()), SpanOf(given.loss()),
      SpanOf(given.quantiles())};
  for (std::size_t i = 0; i < kOutputs; ++i) {
    if (columns[i].empty()) continue;
    const std::span<double> room = From(i, run.begin);
    if (columns[i].size() != room.size() - From(i, run.end).size()) {
      throw std::length_error("a reply has the wrong length");
    }
    std::ranges::copy(columns[i], room.begin());
    filled_[i] = true;
  }
  unknown_.insert(reply.unknown_features().begin(), reply.unknown_features().end());
}

std::span<double> Load::From(std::size_t output, int row) const {
  const std::size_t width = outputs_[output].size() / columns_.rows();
  return outputs_[output].subspan((first_row_ + row) * width);
}

}  // namespace priorstream::python
