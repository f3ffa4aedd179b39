#ifndef PRIORSTREAM_REPLAY_OUTPUT_FILE_H_
#define PRIORSTREAM_REPLAY_OUTPUT_FILE_H_

#include <fstream>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "replay/compression.h"

namespace priorstream::replay {

class Converter;

// Fails if an output is the same file as an input or as another output, or would become a part of
// an input that is a directory. Empty paths are passed over.
absl::Status CheckOutputs(const std::vector<std::string>& inputs,
                          const std::vector<std::string>& outputs);

// A file that appears whole or not at all: it is written under another name, and
// renamed by `Commit`. Standard output ("-"), pipes and devices are written as
// they are. A name that ends in .gz or .zst gets that compression.
class OutputFile {
 public:
  static absl::StatusOr<std::unique_ptr<OutputFile>> Open(const std::string& path);
  // For a `TableWriter`, where the name may also ask for Parquet or Arrow. `for_python` asks for
  // the form of typed/wire.h, whatever the name.
  static absl::StatusOr<std::unique_ptr<OutputFile>> OpenTable(const std::string& path,
                                                               bool for_python = false);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  const std::string& path() const { return path_; }
  bool takes_types() const { return takes_types_; }
  std::ostream& stream();
  // Of the writes so far.
  absl::Status status();
  absl::Status Commit();

 private:
  explicit OutputFile(std::string path);
  absl::Status Named(const absl::Status& status) const;

  std::string path_;
  // With links followed.
  std::string target_;
  std::string temporary_;
  std::ofstream file_;
  std::optional<Packed> packed_;
  bool takes_types_ = false;
  std::unique_ptr<Converter> converter_;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_OUTPUT_FILE_H_
