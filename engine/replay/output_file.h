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

// Fails if an output is the same file as an input or as another output. Empty
// paths are passed over.
absl::Status CheckOutputs(const std::vector<std::string>& inputs,
                          const std::vector<std::string>& outputs);

// A file that appears whole or not at all: it is written under another name, and
// renamed by `Commit`. Standard output ("-"), pipes and devices are written as
// they are. A name that ends in .gz or .zst gets that compression.
class OutputFile {
 public:
  static absl::StatusOr<std::unique_ptr<OutputFile>> Open(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  std::ostream& stream();
  // Of the writes so far.
  absl::Status status();
  absl::Status Commit();

 private:
  explicit OutputFile(std::string path) : path_(std::move(path)) {}

  std::string path_;
  // With links followed.
  std::string target_;
  std::string temporary_;
  std::ofstream file_;
  std::optional<Packed> packed_;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_OUTPUT_FILE_H_
