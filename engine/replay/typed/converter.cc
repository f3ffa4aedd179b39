#include "replay/typed/converter.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

// Python would look for modules among the user's files first.
constexpr const char* kConverterCode =
    "import sys; sys.path[:] = filter(None, sys.path); "
    "from priorstream._converter import main; main()";
// It finds the file under this number, and the socket as its standard output.
constexpr int kFileNumber = 3;
// The exit status with which it has explained a failure.
constexpr int kExplained = 3;

constexpr const char* kHowToGetPyarrow =
    "install the priorstream wheel and pyarrow with pip, and use the `priorstream` command that "
    "comes with it; or set PRIORSTREAM_PYTHON to a Python that has the priorstream package and "
    "pyarrow";

// Until all is moved, or `move` fails or meets the end.
template <class Move, class Byte>
std::streamsize MoveAll(Move move, Byte* data, std::streamsize size) {
  std::streamsize done = 0;
  while (done < size) {
    const ssize_t count = move(data + done, size - done);
    if (count == 0 || (count < 0 && errno != EINTR)) break;
    done += std::max<ssize_t>(count, 0);
  }
  return done;
}

std::string LastLineOf(const Descriptor& file) {
  std::string text(4096, '\0');
  const off_t size = lseek(file.number(), 0, SEEK_END);
  const ssize_t count =
      pread(file.number(), text.data(), text.size(), std::max<off_t>(0, size - std::ssize(text)));
  const std::string_view tail = Trim(std::string_view(text).substr(0, std::max<ssize_t>(count, 0)));
  return std::string(tail.substr(tail.rfind('\n') + 1));
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

absl::StatusOr<Descriptor> CopyToUnnamedFile(std::istream& in) {
  std::error_code error;
  const std::filesystem::path directory = std::filesystem::temp_directory_path(error);
  const auto failure = [](int number) {
    return absl::ErrnoToStatus(number, "it is piped or compressed, and cannot be copied to TMPDIR");
  };
  if (error) return failure(error.value());
  std::string name = directory / "priorstream-XXXXXX";
  Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  if (file.number() < 0 || unlink(name.c_str()) != 0) return failure(errno);
  const auto append = [&](const char* data, auto size) { return write(file.number(), data, size); };
  for (std::string chunk(std::size_t{1} << 20, '\0'); in.good();) {
    const std::streamsize count = in.read(chunk.data(), std::ssize(chunk)).gcount();
    if (MoveAll(append, chunk.data(), count) < count) return failure(errno);
  }
  if (in.bad()) return absl::UnavailableError("the file cannot be read");
  return file;
}

// Only for `read` and `write`, which come in large pieces.
class Converter::Buffer final : public std::streambuf {
 public:
  explicit Buffer(Descriptor socket) : socket_(std::move(socket)) {}
  void Close() { socket_ = Descriptor(); }

 private:
  std::streamsize xsgetn(char* data, std::streamsize size) override {
    return MoveAll([&](char* at, auto left) { return recv(socket_.number(), at, left, 0); }, data,
                   size);
  }
  std::streamsize xsputn(const char* data, std::streamsize size) override {
    return MoveAll(
        [&](const char* at, auto left) { return send(socket_.number(), at, left, MSG_NOSIGNAL); },
        data, size);
  }

  Descriptor socket_;
};

Converter::Converter(Descriptor socket)
    : std::iostream(nullptr),
      buffer_(std::make_unique<Buffer>(std::move(socket))),
      errors_(memfd_create("errors", MFD_CLOEXEC)) {
  rdbuf(buffer_.get());
}

absl::StatusOr<std::unique_ptr<Converter>> Converter::Start(const char* job,
                                                            const Descriptor& file) {
  const char* python = std::getenv("PRIORSTREAM_PYTHON");  // NOLINT(concurrency-mt-unsafe)
  if (python == nullptr || *python == 0) {
    return absl::FailedPreconditionError(
        absl::StrCat("Parquet and Arrow need pyarrow: ", kHowToGetPyarrow));
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot start Python");
  }
  const Descriptor theirs(ends[1]);
  std::unique_ptr<Converter> converter(new Converter(Descriptor(ends[0])));
  converter->python_ = python;

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.number(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, converter->errors_.number(), STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, file.number(), kFileNumber);
  std::array<std::string, 4> words = {python, "-c", kConverterCode, job};
  const std::array<char*, 5> arguments = {words[0].data(), words[1].data(), words[2].data(),
                                          words[3].data(), nullptr};
  pid_t process = 0;
  const int error = posix_spawnp(&process, python, &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    return absl::ErrnoToStatus(error, "cannot run PRIORSTREAM_PYTHON, " + Printable(python));
  }
  converter->process_ = process;
  return converter;
}

Converter::~Converter() {
  if (process_ == 0) return;
  kill(process_, SIGKILL);
  waitpid(process_, nullptr, 0);
}

absl::Status Converter::AwaitConfirmation() {
  char sign = 0;
  return read(&sign, 1) && sign == '\x06' ? absl::OkStatus() : Failure();
}

absl::Status Converter::Failure() {
  if (process_ == 0) return failure_;
  buffer_->Close();
  int how = 0;
  waitpid(std::exchange(process_, 0), &how, 0);
  const std::string reason = LastLineOf(errors_);
  if (WIFSIGNALED(how)) {
    failure_ = absl::InternalError(absl::StrCat("pyarrow was ended by signal ", WTERMSIG(how)));
  } else if (WEXITSTATUS(how) == kExplained) {
    failure_ = absl::InvalidArgumentError(reason);
  } else {
    failure_ = absl::FailedPreconditionError(
        absl::StrCat(Printable(python_), " cannot convert Parquet and Arrow",
                     reason.empty() ? "" : " (" + reason + ")", ": ", kHowToGetPyarrow));
  }
  return failure_;
}

}  // namespace priorstream::replay
