#ifndef PRIORSTREAM_STORE_RESERVE_H_
#define PRIORSTREAM_STORE_RESERVE_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <string>

#include "absl/status/status.h"

namespace priorstream::store {

// Disk space that is held in a file, because making room takes room: a checkpoint
// and a compaction both write before they delete. Thread-safe.
class Reserve {
 public:
  enum Use { kCheckpoint, kCompaction };

  // While one lives, the space is free for the store to write to. Afterwards the
  // reserve takes back what is left, before another program can.
  class Loan {
   public:
    explicit Loan(Reserve& reserve);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

   private:
    Reserve& reserve_;
  };

  // The file is made, or changed, only when it is first needed.
  explicit Reserve(std::string path);
  Reserve(const Reserve&) = delete;
  Reserve& operator=(const Reserve&) = delete;
  ~Reserve();

  // Says what one use needs from now on.
  void Need(Use use, std::uint64_t bytes) { needs_[use] = bytes; }
  std::uint64_t need(Use use) const { return needs_[use]; }

  // Holds what all uses need, unless it is on loan. Quick while that changes little.
  absl::Status Hold();
  // Holds it, if that leaves some of the disk to work with.
  absl::Status HoldWithRoomToSpare();
  // Whether a loan would give the store this much.
  bool CouldLend(std::uint64_t bytes);

 private:
  std::uint64_t Needed() const;

  // These need `mutex_`. A failure leaves the size as it was.
  absl::Status Open();
  absl::Status Resize(std::uint64_t bytes);
  absl::Status Keep(std::uint64_t needed);

  const std::string path_;
  std::array<std::atomic<std::uint64_t>, 2> needs_{};
  std::atomic<std::uint64_t> held_ = 0;

  std::mutex mutex_;
  int file_ = -1;
  int loans_ = 0;
  // What it held when it last had enough.
  std::uint64_t owed_ = 0;
};

}  // namespace priorstream::store

#endif  // PRIORSTREAM_STORE_RESERVE_H_
