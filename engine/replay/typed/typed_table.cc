#include "replay/typed/typed_table.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <span>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "priorstream/limits.h"
#include "replay/table/options.h"
#include "replay/table/times.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

using wire::Encoding;

template <class... Value>
std::string_view SpellNumber(std::span<char> room, Value... value) {
  return {room.data(), std::to_chars(room.data(), room.data() + room.size(), value...).ptr};
}

// A gap makes floats of a column of ids, so 7.0 is 7. `exact` is cleared where the type no longer
// has every whole number.
template <class Real>
std::string_view SpellReal(Real value, bool is_name, std::span<char> room, bool& exact) {
  constexpr auto kWholeNumbers = Real{std::uint64_t{1} << std::numeric_limits<Real>::digits};
  if (std::isnan(value)) return "";
  if (std::abs(value) >= kWholeNumbers) {
    exact = !is_name;
    return SpellNumber(room, value, std::chars_format::scientific);
  }
  const auto whole = static_cast<std::int64_t>(value);
  const bool is_whole = static_cast<Real>(whole) == value && (whole != 0 || is_name);
  return is_whole ? SpellNumber(room, whole) : SpellNumber(room, value);
}

// Empty for a gap.
std::string_view SpellCell(const wire::Array& array, std::size_t i, bool is_name,
                           std::span<char> room, bool& exact) {
  if (array.IsGap(i)) return "";
  switch (array.encoding) {
    case Encoding::kText:
      return array.Text(i);
    case Encoding::kDouble:
      return SpellReal(array.At<double>(i), is_name, room, exact);
    case Encoding::kFloat:
      return SpellReal(array.At<float>(i), is_name, room, exact);
    case Encoding::kSigned:
      return SpellNumber(room, array.At<std::int64_t>(i));
    case Encoding::kUnsigned:
      return SpellNumber(room, array.At<std::uint64_t>(i));
    case Encoding::kBool:
      // As a name, it is what the Python client sends.
      if (is_name) return array.At<char>(i) != 0 ? "True" : "False";
      return array.At<char>(i) != 0 ? "1" : "0";
    case Encoding::kTime:
    case Encoding::kDate: {
      std::string text = WrittenInIso(array.At<std::int64_t>(i));
      if (array.encoding == Encoding::kDate) text.resize(text.find('T'));
      return {room.data(), text.copy(room.data(), room.size())};
    }
    default:
      return "";
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<TypedTable>> TypedTable::Convert(const Descriptor& file) {
  ASSIGN_OR_RETURN(std::unique_ptr<Converter> converter, Converter::Start("read", file));
  std::unique_ptr<TypedTable> table(new TypedTable(*converter));
  table->converter_ = std::move(converter);
  RETURN_IF_ERROR(table->ReadHeader());
  return table;
}

absl::StatusOr<std::unique_ptr<TypedTable>> TypedTable::Open(std::istream& in) {
  std::unique_ptr<TypedTable> table(new TypedTable(in));
  RETURN_IF_ERROR(table->ReadHeader());
  return table;
}

absl::Status TypedTable::ReadHeader() {
  std::string message(wire::kMagic.size(), '\0');
  if (!in_.read(message.data(), std::ssize(message)) || message != wire::kMagic) return Broken();
  RETURN_IF_ERROR(ReadMessage(message));
  std::optional<wire::Header> header = wire::ParseHeader(message);
  if (!header) return Broken();
  header_ = *std::move(header);
  const std::size_t count = header_.columns.size();
  if (count == 0) return absl::InvalidArgumentError("the table is empty: it has no columns");
  if (count > kMostColumns) {
    return absl::InvalidArgumentError(
        absl::StrCat("the table has more than the limit of ", kMostColumns, " columns"));
  }
  for (const wire::Header::Part& part : header_.parts) all_rows_ += part.rows;
  lists_.resize(count);
  spellings_.resize(count);
  return absl::OkStatus();
}

// It grows as it arrives, since its size may be a lie.
absl::Status TypedTable::ReadMessage(std::string& message) {
  constexpr std::uint64_t kStepBytes = 16 << 20;
  std::uint64_t size = 0;
  in_.read(reinterpret_cast<char*>(&size), sizeof(size));
  message.clear();
  while (in_ && message.size() < size) {
    const std::size_t held = message.size();
    message.resize(held + std::min(size - held, kStepBytes));
    in_.read(message.data() + held, static_cast<std::streamsize>(message.size() - held));
  }
  return in_ ? absl::OkStatus() : Broken();
}

absl::Status TypedTable::Broken() {
  if (converter_ && !in_) return converter_->Failure();
  return absl::DataLossError(
      "the Python package sent what this program cannot read; install one release of both");
}

void TypedTable::Select(std::vector<Use> uses) {
  std::string wishes;
  wanted_.clear();
  for (std::size_t i = 0; i < uses.size(); ++i) {
    wishes += uses[i] == Use::kNone ? '\0' : '\1';
    if (uses[i] != Use::kNone) wanted_.push_back(i);
  }
  if (converter_ && uses_.empty()) converter_->write(wishes.data(), std::ssize(wishes));
  uses_ = std::move(uses);
  cells_.assign(uses_.size(), "");
  numbers_.assign(uses_.size(), NAN);
}

void TypedTable::Rewind() {
  holding_ = false;
  batch_ = nullptr;
  next_batch_ = rows_read_ = 0;
}

absl::StatusOr<bool> TypedTable::NextBatch() {
  batch_ = nullptr;
  for (; !holding_ && next_batch_ > 0; --next_batch_) held_.pop_front();
  if (next_batch_ == held_.size()) {
    if (ended_) return fault_.ok() ? absl::StatusOr<bool>(false) : fault_;
    Held& held = held_.emplace_back();
    fault_ = ReadMessage(held.message);
    std::optional<wire::Batch> batch = wire::ParseBatch(held.message, cells_.size());
    if (fault_.ok() && !batch && !held.message.empty()) fault_ = Broken();
    ended_ = !fault_.ok() || !batch;
    if (batch && !ended_) held.batch = *std::move(batch);
  }
  batch_ = &held_[next_batch_++].batch;
  row_ = 0;
  ascii_ = batch_->ascii;
  return true;
}

absl::StatusOr<bool> TypedTable::Next() {
  while (batch_ == nullptr || row_ == batch_->rows) {
    ASSIGN_OR_RETURN(const bool more, NextBatch());
    if (!more) return false;
  }
  line_ = header_.first_row + rows_read_++;
  time_.reset();
  list_spellings_.clear();
  for (const std::size_t i : wanted_) {
    const wire::Batch::Column& column = batch_->columns[i];
    if (TakeDirectly(i, column.cells)) continue;
    lists_[i].clear();
    bool exact = true;
    cells_[i] = SpellCell(column.cells, row_, uses_[i] == Use::kName, spellings_[i], exact);
    if (!exact) return Inexact(i, cells_[i]);
    if (column.cells.encoding == Encoding::kList) RETURN_IF_ERROR(SpellList(i, column));
  }
  ++row_;
  return true;
}

// Whatever the parser would refuse goes as text, for its message. So does a 32-bit float, which
// stands for its shortest digits: 0.1, and not 0.10000000149.
inline bool TypedTable::TakeDirectly(std::size_t column, const wire::Array& array) {
  if (uses_[column] == Use::kNumber) {
    double value = NAN;
    if (array.encoding == Encoding::kDouble) value = array.At<double>(row_);
    if (array.encoding == Encoding::kSigned) {
      value = static_cast<double>(array.At<std::int64_t>(row_));
    }
    const bool usable = std::abs(value) <= limits::kMagnitude && !array.IsGap(row_);
    numbers_[column] = usable ? value : NAN;
    return usable;
  }
  const bool is_time = array.encoding == Encoding::kTime || array.encoding == Encoding::kDate;
  if (uses_[column] != Use::kTime || !is_time || array.IsGap(row_)) return false;
  constexpr std::int64_t kYear1 = -62'135'596'800'000'000;
  constexpr std::int64_t kYear10000 = 253'402'300'800'000'000;
  if (const auto time = array.At<std::int64_t>(row_); time >= kYear1 && time < kYear10000) {
    time_ = time;
  }
  return time_.has_value();
}

absl::Status TypedTable::SpellList(std::size_t column, const wire::Batch::Column& lists) {
  if (lists.cells.IsGap(row_)) return absl::OkStatus();
  const auto end = lists.cells.At<std::uint64_t>(row_ + 1);
  for (auto i = lists.cells.At<std::uint64_t>(row_); i < end; ++i) {
    if (lists.elements.IsGap(i)) continue;
    bool exact = true;
    lists_[column].push_back(
        SpellCell(lists.elements, i, /*is_name=*/true, list_spellings_.emplace_back(), exact));
    if (!exact) return Inexact(column, lists_[column].back());
    cells_[column] = kListCell;
  }
  return absl::OkStatus();
}

absl::Status TypedTable::Inexact(std::size_t column, std::string_view cell) const {
  return absl::InvalidArgumentError(absl::StrCat(
      "row ", line_, ", column ", Show(header_.columns[column].name), ": ", Show(cell),
      " is a float so large that, as an id, it may have lost its last digits; keep the column as "
      "integers or text from its source on"));
}

std::optional<double> TypedTable::Progress() const {
  if (all_rows_ == 0) return std::nullopt;
  return static_cast<double>(rows_read_) / static_cast<double>(all_rows_);
}

std::string TypedTable::PlaceInParts(std::uint64_t row) const {
  row -= header_.first_row;
  for (const auto& [name, rows] : header_.parts) {
    if (row >= rows) {
      row -= rows;
    } else {
      return name.empty() ? "" : absl::StrCat("row ", row + 1, " of ", Printable(name));
    }
  }
  return "";
}

}  // namespace priorstream::replay
