#include "replay/log.h"

#include <fcntl.h>

#include <cerrno>
#include <charconv>
#include <filesystem>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "replay/recording.h"
#include "replay/table/table_source.h"
#include "replay/text.h"
#include "replay/typed/formats.h"
#include "replay/typed/typed_table.h"

namespace priorstream::replay {
namespace {

// A directory's rows are numbered through all its parts, which would not help to find one.
void AddPlaceInParts(const TypedTable& table, std::string& message) {
  for (const std::string_view opening : {"row ", "from row "}) {
    if (!message.starts_with(opening)) continue;
    std::uint64_t row = 0;
    const auto [end, error] =
        std::from_chars(message.data() + opening.size(), message.data() + message.size(), row);
    const std::string place = error == std::errc() ? table.PlaceInParts(row) : "";
    if (!place.empty()) message.insert(end - message.data(), " (" + place + ")");
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<InputFile>> InputFile::Open(const std::string& path) {
  std::unique_ptr<InputFile> input(new InputFile(path));
  if (path != "-") {
    std::error_code error;
    if (std::filesystem::is_directory(path, error)) {
      if (!HasParquetParts(path))
        return absl::ErrnoToStatus(EISDIR, "cannot read " + input->name());
      input->form_ = Form::kConverted;
      input->size_ = 0;
      input->contents_.emplace(input->file_);
      return input;
    }
    input->file_.open(path, std::ios::binary);
    if (!input->file_) return absl::ErrnoToStatus(errno, "cannot read " + input->name());
    if (std::filesystem::is_regular_file(path, error)) {
      input->size_ = std::filesystem::file_size(path, error);
    }
  }
  input->contents_.emplace(path == "-" ? std::cin : input->file_);
  RETURN_IF_ERROR(input->Named(input->FindForm()));
  return input;
}

absl::Status InputFile::FindForm() {
  const std::string_view head = contents_->Head();
  if (BeginsAsParquetOrArrow(head)) {
    form_ = Form::kConverted;
  } else if (head.starts_with(wire::kMagic.substr(0, wire::kMagic.size() - 1))) {
    form_ = Form::kFrame;
  } else if (HasExtension(path_, ".pb") || LooksLikeRecording(stream())) {
    form_ = Form::kRecording;
  } else if (TypedFormatOf(path_) != nullptr) {
    return absl::DataLossError(
        "it does not begin as Parquet or Arrow does; it is damaged, or has the wrong name");
  }
  stream().clear();
  return absl::OkStatus();
}

absl::Status InputFile::OpenTyped(TableInput& input) {
  if (form_ == Form::kFrame) {
    ASSIGN_OR_RETURN(input.typed, TypedTable::Open(stream()));
    input.read_typed_again = [this](const auto& read) -> absl::Status {
      std::ifstream file(path_, std::ios::binary);
      ASSIGN_OR_RETURN(const auto again, TypedTable::Open(file));
      read(*again);
      return absl::OkStatus();
    };
    return absl::OkStatus();
  }
  // Parquet is read from its end.
  const auto file = std::make_shared<Descriptor>();
  if (is_regular() && !contents_->is_compressed()) {
    *file = Descriptor(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    if (file->number() < 0) return absl::ErrnoToStatus(errno, "it cannot be read");
  } else {
    ASSIGN_OR_RETURN(*file, CopyToUnnamedFile(stream()));
  }
  ASSIGN_OR_RETURN(input.typed, TypedTable::Convert(*file));
  input.read_typed_again = [file](const auto& read) -> absl::Status {
    ASSIGN_OR_RETURN(const auto again, TypedTable::Convert(*file));
    read(*again);
    return absl::OkStatus();
  };
  return absl::OkStatus();
}

std::optional<double> InputFile::Progress() {
  if (typed_) return typed_->Progress();
  if (!size_) return std::nullopt;
  if (!file_.good()) return 1;
  return static_cast<double>(file_.tellg()) / static_cast<double>(*size_ + 1);
}

absl::Status InputFile::Named(const absl::Status& status) const {
  if (status.ok()) return status;
  const absl::Status& cause = contents_->damage().ok() ? status : contents_->damage();
  std::string message(cause.message());
  if (typed_) AddPlaceInParts(*typed_, message);
  return {cause.code(), absl::StrCat(name(), ": ", message)};
}

std::string InputFile::name() const {
  if (typed_ && !typed_->header().name.empty()) return Printable(typed_->header().name);
  return path_ == "-" ? "standard input" : Printable(path_);
}

std::string InputFile::short_name() const {
  const std::filesystem::path path(name());
  return (path.has_filename() ? path : path.parent_path()).filename();
}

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
  if (has_types()) RETURN_IF_ERROR(Named(OpenTyped(input)));
  typed_ = input.typed;
  auto source = is_recording() ? OpenRecording(stream(), model, std::move(listeners))
                               : OpenTable(input, table, model, std::move(listeners));
  if (!source.ok()) return Named(source.status());
  return source;
}

}  // namespace priorstream::replay
