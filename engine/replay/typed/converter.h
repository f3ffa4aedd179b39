#ifndef PRIORSTREAM_REPLAY_TYPED_CONVERTER_H_
#define PRIORSTREAM_REPLAY_TYPED_CONVERTER_H_

#include <sys/types.h>

#include <iostream>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"

namespace priorstream::replay {

// Owns an open file.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  // Negative if there is none.
  int number() const { return number_; }

 private:
  int number_;
};

// The rest of `in`, in a file under $TMPDIR that has no name, and so is never left behind.
absl::StatusOr<Descriptor> CopyToUnnamedFile(std::istream& in);

// A process that turns Parquet or Arrow into the form of wire.h, or back. Debian has no library for
// those, so it is the Python package's _converter.py, under the Python in $PRIORSTREAM_PYTHON.
// It ends when this program does, since that closes their socket.
class Converter final : public std::iostream {
 public:
  // `job` is "read", or a format to write.
  static absl::StatusOr<std::unique_ptr<Converter>> Start(const char* job, const Descriptor& file);
  ~Converter() override;

  // A writer confirms that it is ready, and later that the file is complete.
  absl::Status AwaitConfirmation();
  // Once the stream has failed: why.
  absl::Status Failure();

 private:
  class Buffer;
  explicit Converter(Descriptor socket);

  std::unique_ptr<Buffer> buffer_;
  Descriptor errors_;
  std::string python_;
  pid_t process_ = 0;
  absl::Status failure_;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TYPED_CONVERTER_H_
