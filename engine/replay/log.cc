#include "replay/log.h"

#include <cerrno>
#include <filesystem>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "replay/recording.h"
#include "replay/table/table_source.h"
#include "replay/text.h"

namespace priorstream::replay {

absl::StatusOr<std::unique_ptr<InputFile>> InputFile::Open(const std::string& path) {
  std::unique_ptr<InputFile> input(new InputFile(path));
  if (path != "-") {
    std::error_code error;
    if (std::filesystem::is_directory(path, error)) {
      return absl::ErrnoToStatus(EISDIR, "cannot read " + input->name());
    }
    input->file_.open(path, std::ios::binary);
    if (!input->file_) return absl::ErrnoToStatus(errno, "cannot read " + input->name());
    if (std::filesystem::is_regular_file(path, error)) {
      input->size_ = std::filesystem::file_size(path, error);
    }
  }
  input->contents_.emplace(path == "-" ? std::cin : input->file_);
  input->is_recording_ = HasExtension(path, ".pb") || LooksLikeRecording(input->stream());
  input->stream().clear();
  return input;
}

std::optional<double> InputFile::Progress() {
  if (!size_) return std::nullopt;
  if (!file_.good()) return 1;
  return static_cast<double>(file_.tellg()) / static_cast<double>(*size_ + 1);
}

absl::Status InputFile::Named(const absl::Status& status) const {
  if (status.ok()) return status;
  const absl::Status& cause = contents_->damage().ok() ? status : contents_->damage();
  return {cause.code(), absl::StrCat(name(), ": ", cause.message())};
}

std::string InputFile::name() const { return path_ == "-" ? "standard input" : Printable(path_); }

absl::StatusOr<std::unique_ptr<FileSource>> InputFile::Read(const TableOptions& table,
                                                            const ModelChoice& model,
                                                            Listeners listeners) {
  TableInput input{stream(), false, {}};
  input.json_lines = HasExtension(path_, ".jsonl") || HasExtension(path_, ".ndjson") ||
                     HasExtension(path_, ".json");
  if (is_regular()) {
    input.read_again = [this](const auto& read) {
      ASSIGN_OR_RETURN(const auto again, Open(path_));
      read(again->stream());
      return again->contents_->damage();
    };
  }
  auto source = is_recording_ ? OpenRecording(stream(), model, std::move(listeners))
                              : OpenTable(input, table, model, std::move(listeners));
  if (!source.ok()) return Named(source.status());
  return source;
}

}  // namespace priorstream::replay
