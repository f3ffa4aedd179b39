#ifndef PRIORSTREAM_REPLAY_TABLE_WRITER_H_
#define PRIORSTREAM_REPLAY_TABLE_WRITER_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "replay/output_file.h"

namespace priorstream::replay {

// Writes a table cell by cell: with types if the file takes them, and otherwise as text.
class TableWriter {
 public:
  enum class Type { kText, kNumber, kCount, kSeed, kFlag, kTime, kTags };

  // Text has tabs between its cells if the file's name ends in .tsv.
  explicit TableWriter(OutputFile& file);
  TableWriter(OutputFile& file, char delimiter);

  // All columns come before the first cell.
  TableWriter& Column(std::string_view name, Type type);

  // Each for a column of its type. `Count` serves a seed too.
  TableWriter& Text(std::string_view text);
  TableWriter& Number(double value);
  TableWriter& Count(std::uint64_t count);
  TableWriter& Flag(bool value);
  TableWriter& Time(std::int64_t microseconds);
  // As text, they have bars between them.
  TableWriter& Tags(std::span<const std::string_view> tags);
  // For any column. Empty text is a gap too.
  TableWriter& Gap();
  absl::Status EndRow();

  // Writes what is left, and leaves `Commit` to the caller.
  absl::Status Finish();

 private:
  // A batch's part of a column, as in typed/wire.h.
  struct Cells {
    std::string name;
    Type type;
    std::string gaps{};
    std::string values{};
    // Of text, and of a list's elements.
    std::string ends{};
    std::string bytes{};
  };

  Cells& NextCell(bool is_gap);
  TableWriter& EndTextCell();
  std::string Header() const;
  void AddBatch();
  absl::Status Flush();

  OutputFile& file_;
  const bool typed_;
  const char delimiter_;
  std::vector<Cells> columns_;
  std::size_t next_column_ = 0;
  bool has_header_ = false;
  // Of what waits to be written.
  std::string text_;
  std::uint64_t rows_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_WRITER_H_
