#ifndef PRIORSTREAM_REPLAY_LOG_H_
#define PRIORSTREAM_REPLAY_LOG_H_

#include <cstdint>
#include <fstream>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "replay/compression.h"
#include "replay/source.h"
#include "replay/table/options.h"

namespace priorstream::replay {

class TypedTable;
struct TableInput;

// A file to read, or standard input for "-", compressed or not; or a directory of Parquet parts.
class InputFile {
 public:
  static absl::StatusOr<std::unique_ptr<InputFile>> Open(const std::string& path);

  std::istream& stream() { return *contents_; }
  bool is_recording() const { return form_ == Form::kRecording; }
  // Whether it is Parquet, Arrow or a frame from Python.
  bool has_types() const { return form_ == Form::kConverted || form_ == Form::kFrame; }
  // Whether it can be opened again and read from the start, as a pipe cannot.
  bool is_regular() const { return size_.has_value(); }
  // The share that has been read, if that can be known.
  std::optional<double> Progress();

  // `status` with the file's name in front. Damaged compression is the cause of any error.
  absl::Status Named(const absl::Status& status) const;
  std::string name() const;
  // Without the directories above it.
  std::string short_name() const;

  // Reads it as the table or recording that it is. The source borrows this file.
  absl::StatusOr<std::unique_ptr<FileSource>> Read(const TableOptions& table,
                                                   const ModelChoice& model, Listeners listeners);

 private:
  enum class Form { kText, kRecording, kConverted, kFrame };

  explicit InputFile(std::string path) : path_(std::move(path)) {}
  absl::Status FindForm();
  absl::Status OpenTyped(TableInput& input);

  std::string path_;
  std::ifstream file_;
  std::optional<Unpacked> contents_;
  std::optional<std::uint64_t> size_;
  Form form_ = Form::kText;
  std::shared_ptr<TypedTable> typed_;
};

// Reads a recording for one model. Unless that is chosen by name, or the source is
// resumed, the requests to its other models come too, and are not scored.
absl::StatusOr<std::unique_ptr<FileSource>> OpenRecording(std::istream& in, ModelChoice model,
                                                          Listeners listeners);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_LOG_H_
