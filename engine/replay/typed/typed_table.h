#ifndef PRIORSTREAM_REPLAY_TYPED_TYPED_TABLE_H_
#define PRIORSTREAM_REPLAY_TYPED_TYPED_TABLE_H_

#include <array>
#include <deque>
#include <istream>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "replay/table/records.h"
#include "replay/typed/batch.h"
#include "replay/typed/converter.h"

namespace priorstream::replay {

// The rows of a table that has types. Its cells are as a clean CSV would have them, so that
// both are read by one parser.
class TypedTable final : public Records {
 public:
  // What a column is wanted for. Of two uses, the later one here serves both.
  enum class Use {
    kNone,
    kNumber,  // It goes to `numbers`, if it can.
    kTime,    // It goes to `time`, if it can.
    kValue,
    kName,  // Floats must be exact.
  };

  // Of a Parquet or Arrow file, or a directory of Parquet parts.
  static absl::StatusOr<std::unique_ptr<TypedTable>> Convert(const Descriptor& file);
  // Of a stream that has the form of wire.h already, and must outlive it.
  static absl::StatusOr<std::unique_ptr<TypedTable>> Open(std::istream& in);

  const wire::Header& header() const { return header_; }

  // Before `Next`, with one for each column. A later call may not want more columns.
  void Select(std::vector<Use> uses);
  absl::StatusOr<bool> Next() override;

  // Keeps the first rows, until `Rewind` goes back to them.
  void Hold() { holding_ = true; }
  void Rewind();

  // The share of the rows that has been read, if that can be known.
  std::optional<double> Progress() const;
  // Such as "row 7 of day=2/part-0.parquet". Empty unless the table is a directory.
  std::string PlaceInParts(std::uint64_t row) const;

 private:
  using Spelling = std::array<char, 48>;
  struct Held {
    std::string message;
    wire::Batch batch;
  };

  explicit TypedTable(std::istream& in) : in_(in) {}
  absl::Status ReadHeader();
  absl::Status ReadMessage(std::string& message);
  absl::Status Broken();
  absl::StatusOr<bool> NextBatch();
  bool TakeDirectly(std::size_t column, const wire::Array& array);
  absl::Status SpellList(std::size_t column, const wire::Batch::Column& lists);
  absl::Status Inexact(std::size_t column, std::string_view cell) const;

  std::unique_ptr<Converter> converter_;
  std::istream& in_;
  wire::Header header_;
  std::uint64_t all_rows_ = 0;
  std::vector<Use> uses_;
  std::vector<std::size_t> wanted_;

  std::deque<Held> held_;
  bool holding_ = false;
  bool ended_ = false;
  absl::Status fault_;
  // The next row is `row_` of the batch before `next_batch_`.
  const wire::Batch* batch_ = nullptr;
  std::size_t next_batch_ = 0;
  std::size_t row_ = 0;
  std::uint64_t rows_read_ = 0;

  std::vector<Spelling> spellings_;
  std::deque<Spelling> list_spellings_;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TYPED_TYPED_TABLE_H_
