#ifndef PRIORSTREAM_STORE_RECORD_FILE_H_
#define PRIORSTREAM_STORE_RECORD_FILE_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "store/disk.h"

// Files of checksummed records. A record is
//
//   checksum (8 bytes) | length (8 bytes) | payload
//
// where the checksum is the payload's XXH3, seeded with the file's salt and the
// record's offset: a record is valid only in the place it was written for. An
// empty record ends the file.
namespace priorstream::store {

static_assert(std::endian::native == std::endian::little, "stored numbers are little-endian");

inline constexpr std::size_t kRecordHeaderBytes = 16;

std::uint64_t Checksum(std::string_view bytes, std::uint64_t seed);

class RecordWriter {
 public:
  // Goes on after the file's first `keep` bytes, making the file if need be.
  static absl::StatusOr<std::unique_ptr<RecordWriter>> Open(Disk disk, const std::string& path,
                                                            std::uint64_t salt, std::uint64_t keep);
  ~RecordWriter();

  // Hands the record to the operating system.
  absl::Status Append(std::string_view payload);
  absl::Status Sync();
  // Appends the end record and syncs.
  absl::Status Finish();

  std::uint64_t size() const { return size_; }

 private:
  RecordWriter();

  std::unique_ptr<rocksdb::WritableFile> file_;
  std::uint64_t salt_ = 0;
  std::uint64_t size_ = 0;
};

class RecordReader {
 public:
  static absl::StatusOr<std::unique_ptr<RecordReader>> Open(Disk disk, const std::string& path,
                                                            std::uint64_t salt);
  ~RecordReader();

  // False at the end record, and where the file stops or is damaged before it.
  absl::StatusOr<bool> Next(std::string& payload);

  // Whether the end record was read, with nothing after it.
  bool finished() const { return finished_; }
  // The end of the last payload that `Next` returned.
  std::uint64_t offset() const { return offset_; }

 private:
  RecordReader();
  absl::StatusOr<bool> ReadExactly(char* out, std::size_t size);

  std::unique_ptr<rocksdb::SequentialFile> file_;
  std::uint64_t salt_ = 0;
  std::uint64_t size_ = 0;
  std::uint64_t offset_ = 0;
  bool finished_ = false;
};

}  // namespace priorstream::store

#endif  // PRIORSTREAM_STORE_RECORD_FILE_H_
