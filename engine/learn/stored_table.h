#ifndef PRIORSTREAM_LEARN_STORED_TABLE_H_
#define PRIORSTREAM_LEARN_STORED_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace priorstream::learn {

class Outbox;
namespace exchange {
class Note;
}

// Something that all tasks of a model share, as numbered records in memory. A checkpoint writes
// those that have changed, beside the writes.
class StoredTable {
 public:
  // A record never moves.
  struct Record {
    // Records are numbered as they come.
    std::uint32_t number = 0;
    // The checkpoint that covers its last change, and the last that has a copy of it.
    std::uint32_t checkpoint = 0;
    std::uint32_t copied_checkpoint = 0;
  };

  virtual ~StoredTable() = default;

  virtual std::size_t MemoryBytes() const = 0;
  // Roughly what `Export` gives of the records that changed since `Seal`.
  std::size_t changed_bytes() const { return changed_bytes_; }

  // A record's number is its key.
  using Visitor = absl::FunctionRef<void(std::uint64_t number, std::string_view value)>;
  // All records, or those that changed since `Seal`.
  void Export(bool all, Visitor visit) const;
  // A checkpoint's steps. `Seal` takes no time, and fixes the records that changed as they are:
  // one that changes again is first set aside. `CopySealed` may run beside any other method.
  void Seal();
  void CopySealed(Visitor visit);
  // Takes back what was exported, in order of number.
  virtual absl::Status Load(std::uint64_t number, std::string_view value) = 0;

  // In a group, whoever changes the table writes a note of that here, for the other copies. It is
  // null in a single engine, and while a copy makes another's change.
  Outbox* outbox() const { return outbox_; }
  void set_outbox(Outbox* outbox) { outbox_ = outbox; }

 protected:
  // Before it changes. It takes about so many bytes when stored.
  void MarkChanged(Record& record, std::size_t bytes) {
    if (record.checkpoint != checkpoint_) MarkFirstChange(record, bytes);
  }
  void CountGrowth(std::size_t bytes) { changed_bytes_ += bytes; }
  bool was_sealed() const { return checkpoint_ != kFirstCheckpoint; }

 private:
  // No record starts out sealed.
  static constexpr std::uint32_t kFirstCheckpoint = 2;

  virtual std::size_t records() const = 0;
  virtual const Record& RecordAt(std::size_t number) const = 0;
  // Overwrites `value`.
  virtual void Encode(const Record& record, std::string& value) const = 0;

  void MarkFirstChange(Record& record, std::size_t bytes);
  // Needs `copying_`. Whether the record is yet to be copied, which the caller then does.
  bool Claim(Record& record) const {
    return std::exchange(record.copied_checkpoint, checkpoint_ - 1) != checkpoint_ - 1;
  }

  Outbox* outbox_ = nullptr;
  std::vector<Record*> changed_;
  std::size_t changed_bytes_ = 0;
  std::uint32_t checkpoint_ = kFirstCheckpoint;
  std::vector<Record*> sealed_;
  // Held for one record at a time, since a writer may change thousands in one step.
  std::mutex copying_;
  std::vector<std::pair<std::uint32_t, std::string>> set_aside_;
};

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_STORED_TABLE_H_
