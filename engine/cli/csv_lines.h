#ifndef PRIORSTREAM_CLI_CSV_LINES_H_
#define PRIORSTREAM_CLI_CSV_LINES_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "replay/compression.h"
#include "replay/output_file.h"
#include "replay/text.h"

namespace priorstream::cli {

// Writes a table cell by cell, with tabs between them if `path` ends in .tsv.
class CsvLines {
 public:
  CsvLines(replay::OutputFile& file, const std::string& path)
      : file_(file), delimiter_(replay::HasExtension(path, ".tsv") ? '\t' : ',') {}

  CsvLines& Text(std::string_view text) {
    replay::AppendCell(text, line_);
    line_ += delimiter_;
    return *this;
  }
  CsvLines& Number(double value) {
    replay::AppendNumber(value, line_);
    line_ += delimiter_;
    return *this;
  }
  CsvLines& Count(std::uint64_t count) { return Text(std::to_string(count)); }

  absl::Status End() {
    line_.back() = '\n';
    file_.stream() << line_;
    line_.clear();
    return file_.status();
  }

 private:
  replay::OutputFile& file_;
  const char delimiter_;
  std::string line_;
};

}  // namespace priorstream::cli

#endif  // PRIORSTREAM_CLI_CSV_LINES_H_
