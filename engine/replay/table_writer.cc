#include "replay/table_writer.h"

#include "replay/table/times.h"
#include "replay/text.h"
#include "replay/typed/wire.h"

namespace priorstream::replay {
namespace {

template <class T>
void PutBytes(T value, std::string& out) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

void PutSized(std::string_view text, std::string& out) {
  PutBytes<std::uint64_t>(text.size(), out);
  out += text;
}

wire::Encoding EncodingOf(TableWriter::Type type) {
  using Type = TableWriter::Type;
  switch (type) {
    case Type::kText:
      return wire::Encoding::kText;
    case Type::kCount:
      return wire::Encoding::kSigned;
    case Type::kSeed:
      return wire::Encoding::kUnsigned;
    case Type::kFlag:
      return wire::Encoding::kBool;
    case Type::kTime:
      return wire::Encoding::kTime;
    case Type::kTags:
      return wire::Encoding::kList;
    default:
      return wire::Encoding::kDouble;
  }
}

}  // namespace

TableWriter::TableWriter(OutputFile& file)
    : TableWriter(file, HasExtension(file.path(), ".tsv") ? '\t' : ',') {}

TableWriter::TableWriter(OutputFile& file, char delimiter)
    : file_(file), typed_(file.takes_types()), delimiter_(delimiter) {}

TableWriter& TableWriter::Column(std::string_view name, Type type) {
  columns_.push_back({std::string(name), type});
  return *this;
}

TableWriter::Cells& TableWriter::NextCell(bool is_gap) {
  Cells& cells = columns_[next_column_++];
  cells.gaps += static_cast<char>(is_gap);
  bytes_ += 8;
  return cells;
}

TableWriter& TableWriter::EndTextCell() {
  text_ += delimiter_;
  return *this;
}

TableWriter& TableWriter::Text(std::string_view text) {
  if (!typed_) {
    AppendCell(text, text_);
    return EndTextCell();
  }
  Cells& cells = NextCell(text.empty());
  cells.bytes += text;
  bytes_ += text.size();
  PutBytes<std::uint64_t>(cells.bytes.size(), cells.ends);
  return *this;
}

TableWriter& TableWriter::Number(double value) {
  if (!typed_) {
    AppendNumber(value, text_);
    return EndTextCell();
  }
  PutBytes(value, NextCell(false).values);
  return *this;
}

TableWriter& TableWriter::Count(std::uint64_t count) {
  if (!typed_) return Text(std::to_string(count));
  PutBytes(count, NextCell(false).values);
  return *this;
}

TableWriter& TableWriter::Flag(bool value) {
  if (!typed_) return Text(value ? "true" : "false");
  PutBytes(value, NextCell(false).values);
  return *this;
}

TableWriter& TableWriter::Time(std::int64_t microseconds) {
  if (!typed_) {
    text_ += WrittenInIso(microseconds);
    return EndTextCell();
  }
  PutBytes(microseconds, NextCell(false).values);
  return *this;
}

TableWriter& TableWriter::Tags(std::span<const std::string_view> tags) {
  if (!typed_ || columns_[next_column_].type == Type::kText) {
    std::string joined;
    for (const std::string_view& tag : tags) joined.append(&tag == tags.data() ? "" : "|") += tag;
    return Text(joined);
  }
  Cells& cells = NextCell(false);
  for (const std::string_view tag : tags) {
    cells.bytes += tag;
    bytes_ += tag.size() + 8;
    PutBytes<std::uint64_t>(cells.bytes.size(), cells.ends);
  }
  PutBytes<std::uint64_t>(cells.ends.size() / 8, cells.values);
  return *this;
}

TableWriter& TableWriter::Gap() {
  if (!typed_) return EndTextCell();
  const Type type = columns_[next_column_].type;
  if (type == Type::kText || type == Type::kTags) return Tags({});
  NextCell(true).values.append(type == Type::kFlag ? 1 : 8, '\0');
  return *this;
}

absl::Status TableWriter::EndRow() {
  constexpr std::size_t kTextBytes = std::size_t{64} << 10;
  constexpr std::size_t kBatchBytes = std::size_t{8} << 20;  // A row group of Parquet.
  if (!typed_) text_.back() = '\n';
  next_column_ = 0;
  ++rows_;
  return text_.size() < kTextBytes && bytes_ < kBatchBytes ? absl::OkStatus() : Flush();
}

absl::Status TableWriter::Finish() {
  if (absl::Status status = Flush(); !status.ok() || !typed_) return status;
  PutSized("", text_);
  return Flush();
}

// With types, a column's `Encoding` stands for its type.
std::string TableWriter::Header() const {
  std::string header;
  if (!typed_) {
    for (const Cells& column : columns_) {
      AppendCell(column.name, header);
      header += &column == &columns_.back() ? '\n' : delimiter_;
    }
    return header;
  }
  std::string message;
  PutSized("", message);
  PutBytes<std::uint64_t>(1, message);
  PutBytes<std::uint64_t>(columns_.size(), message);
  for (const Cells& column : columns_) {
    PutSized(column.name, message);
    PutSized(std::string(1, static_cast<char>(EncodingOf(column.type))), message);
    PutBytes(wire::Kind::kUnreadable, message);
    PutBytes(wire::Unasked::kUsed, message);
  }
  PutBytes<std::uint64_t>(0, message);
  header = wire::kMagic;
  PutSized(message, header);
  return header;
}

void TableWriter::AddBatch() {
  const std::string zero(8, '\0');
  text_ = zero;
  PutBytes(rows_, text_);
  for (Cells& cells : columns_) {
    PutBytes(EncodingOf(cells.type), text_);
    text_.append("\1").append(cells.gaps);
    if (cells.type == Type::kTags) text_ += zero;
    text_ += cells.values;
    if (cells.type == Type::kTags) {
      PutBytes(wire::Encoding::kText, text_);
      text_ += '\0';
    }
    if (cells.type == Type::kTags || cells.type == Type::kText) {
      text_.append(zero).append(cells.ends).append(cells.bytes);
    }
    for (std::string* part : {&cells.gaps, &cells.values, &cells.ends, &cells.bytes}) part->clear();
  }
  const std::uint64_t size = text_.size() - sizeof(size);
  text_.replace(0, sizeof(size), reinterpret_cast<const char*>(&size), sizeof(size));
}

absl::Status TableWriter::Flush() {
  if (!has_header_) file_.stream() << Header();
  has_header_ = true;
  if (typed_ && rows_ > 0) AddBatch();
  file_.stream() << text_;
  text_.clear();
  rows_ = bytes_ = 0;
  return file_.status();
}

}  // namespace priorstream::replay
