#include "replay/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "replay/text.h"
#include "replay/typed/converter.h"
#include "replay/typed/formats.h"

namespace priorstream::replay {
namespace {

namespace fs = std::filesystem;

// Temporary files, for the signal handler to remove.
std::array<std::atomic<const char*>, 4> unfinished_files;

void RemoveUnfinishedFiles(int signal) {
  for (const std::atomic<const char*>& slot : unfinished_files) {
    if (const char* path = slot.load()) unlink(path);
  }
  std::signal(signal, SIG_DFL);
  raise(signal);
}

void ReplaceUnfinishedFile(const char* from, const char* to) {
  for (std::atomic<const char*>& slot : unfinished_files) {
    const char* expected = from;
    if (slot.compare_exchange_strong(expected, to)) return;
  }
}

void RemoveOnSignal(const char* path) {
  ReplaceUnfinishedFile(nullptr, path);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    if (std::signal(signal, RemoveUnfinishedFiles) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

bool IsWrittenInPlace(const std::string& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  // /dev/stdout can lead to a regular file, which the shell holds open.
  return (fs::exists(status) && !fs::is_regular_file(status)) || path.starts_with("/dev/std") ||
         path.starts_with("/dev/fd/");
}

bool IsSameFile(const std::string& a, const std::string& b) {
  std::error_code error;
  if (fs::equivalent(a, b, error)) return fs::is_regular_file(a, error);
  const fs::path resolved = fs::weakly_canonical(fs::absolute(a, error), error);
  return !error && !IsWrittenInPlace(a) &&
         resolved == fs::weakly_canonical(fs::absolute(b, error), error);
}

bool IsInside(const std::string& path, const std::string& directory) {
  std::error_code error;
  if (!fs::is_directory(directory, error)) return false;
  const fs::path inner = fs::weakly_canonical(fs::absolute(path, error), error);
  const fs::path outer = fs::canonical(directory, error);
  return !error && std::ranges::mismatch(outer, inner).in1 == outer.end();
}

}  // namespace

absl::Status CheckOutputs(const std::vector<std::string>& inputs,
                          const std::vector<std::string>& outputs) {
  for (auto output = outputs.begin(); output != outputs.end(); ++output) {
    if (output->empty()) continue;
    for (const std::string& input : inputs) {
      if (*output == "-" || input.empty()) continue;
      if (IsInside(*output, input)) {
        return absl::InvalidArgumentError(absl::StrCat(Printable(*output),
                                                       " would become a part of ", Printable(input),
                                                       "; write it elsewhere"));
      }
      if (!IsSameFile(input == "-" ? "/dev/stdin" : input, *output)) continue;
      return absl::InvalidArgumentError(
          Printable(*output) + " is also an input, and would be overwritten; name another file");
    }
    for (auto other = outputs.begin(); other != output; ++other) {
      if (other->empty() || !IsSameFile(*other, *output)) continue;
      return absl::InvalidArgumentError(Printable(*output) +
                                        " is given for two outputs; name another file for one");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Open(const std::string& path) {
  std::unique_ptr<OutputFile> output(new OutputFile(path));
  if (path == "-") return output;
  if (IsWrittenInPlace(path)) {
    output->file_.open(path, std::ios::binary | std::ios::app);
  } else {
    std::error_code error;
    const fs::path target = fs::weakly_canonical(path, error);
    if (error) return absl::ErrnoToStatus(error.value(), "cannot write " + Printable(path));
    output->target_ = target;
    output->temporary_ = absl::StrCat(output->target_, ".", getpid(), ".partial");
    RemoveOnSignal(output->temporary_.c_str());
    output->file_.open(output->temporary_, std::ios::binary);
    RETURN_IF_ERROR(output->status());
    if (const fs::file_status old = fs::status(target, error); fs::exists(old)) {
      fs::permissions(output->temporary_, old.permissions(), error);
    }
  }
  RETURN_IF_ERROR(output->status());
  if (const Compression compression = CompressionOf(path); compression != Compression::kNone) {
    output->packed_.emplace(output->file_, compression);
  }
  return output;
}

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::OpenTable(const std::string& path,
                                                                  bool for_python) {
  const char* format = for_python ? nullptr : TypedFormatOf(path);
  if (format != nullptr && CompressionOf(path) != Compression::kNone) {
    return absl::InvalidArgumentError(absl::StrCat("cannot write ", Printable(path),
                                                   ": .gz and .zst are for text; name it ",
                                                   Printable(UnpackedName(path))));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<OutputFile> output, Open(path));
  output->takes_types_ = for_python || format != nullptr;
  if (format == nullptr) return output;
  // It gets the file and not its name, so it cannot make the file again after a signal.
  const std::string& name = output->temporary_.empty() ? path : output->temporary_;
  const Descriptor file(open(name.c_str(), O_WRONLY | O_CLOEXEC));
  if (file.number() < 0) return absl::ErrnoToStatus(errno, "cannot write " + Printable(path));
  auto converter = Converter::Start(format, file);
  RETURN_IF_ERROR(output->Named(converter.status()));
  output->converter_ = *std::move(converter);
  RETURN_IF_ERROR(output->Named(output->converter_->AwaitConfirmation()));
  return output;
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {}

absl::Status OutputFile::Named(const absl::Status& status) const {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat("cannot write ", Printable(path_), ": ", status.message())};
}

OutputFile::~OutputFile() {
  if (temporary_.empty()) return;
  unlink(temporary_.c_str());
  ReplaceUnfinishedFile(temporary_.c_str(), nullptr);
}

std::ostream& OutputFile::stream() {
  if (converter_) return *converter_;
  if (packed_) return *packed_;
  return path_ == "-" ? std::cout : file_;
}

absl::Status OutputFile::status() {
  if (stream().good() && file_.good()) return absl::OkStatus();
  if (converter_) return Named(converter_->Failure());
  return absl::ErrnoToStatus(errno == 0 ? EIO : errno, "cannot write " + Printable(path_));
}

absl::Status OutputFile::Commit() {
  if (converter_) RETURN_IF_ERROR(Named(converter_->AwaitConfirmation()));
  if (packed_) packed_->Finish();
  stream().flush();
  if (file_.is_open()) file_.close();
  RETURN_IF_ERROR(status());
  if (!temporary_.empty() && std::rename(temporary_.c_str(), target_.c_str()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot write " + Printable(path_));
  }
  return absl::OkStatus();
}

}  // namespace priorstream::replay
