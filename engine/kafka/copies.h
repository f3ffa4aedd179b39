#ifndef PRIORSTREAM_KAFKA_COPIES_H_
#define PRIORSTREAM_KAFKA_COPIES_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "learn/learner.h"

namespace priorstream::kafka {

// A changelog's keys. Under the first comes a task's id, or the name of a part of the leader.
inline constexpr std::string_view kRecordPrefix = "r";
inline constexpr std::string_view kPagePrefix = "g";
inline constexpr std::string_view kCheckpointPrefix = "k";
inline constexpr std::string_view kPositionKey = "p";
inline constexpr std::string_view kClaimPrefix = "c";

inline std::string RecordKey(std::string_view id) { return std::string(kRecordPrefix).append(id); }

inline std::string PageKey(std::string_view task, std::uint64_t number) {
  return std::string(kPagePrefix).append(std::to_string(number)).append("/").append(task);
}

// A worker's copies of changelogs, each under a number: the latest committed value
// of every key. They can be read from Kafka again, so nothing is synced. A crash
// leaves them as they were at some `Apply`.
//
// One thread changes them, while any may read.
class Copies {
 public:
  using Visitor = absl::FunctionRef<void(std::string_view key, std::string_view value)>;

  // In memory if `directory` is empty.
  static absl::StatusOr<std::unique_ptr<Copies>> Open(const std::string& directory,
                                                      std::size_t cache_bytes);
  virtual ~Copies() = default;

  // Shows the key's value, if it has one.
  virtual absl::Status Find(int number, std::string_view key,
                            absl::FunctionRef<void(std::string_view)> show) const = 0;
  virtual absl::Status Scan(int number, Visitor visit) const = 0;
  virtual std::size_t MemoryBytes() const = 0;

  // These have taken effect after `Apply`. An empty value deletes the key.
  virtual void Put(int number, std::string_view key, std::string_view value) = 0;
  virtual void Drop(int number) = 0;
  virtual absl::Status Apply() = 0;
  // Saves what a crash would lose.
  virtual absl::Status Save() = 0;

  // Empty if the key has no value.
  absl::StatusOr<std::string> Get(int number, std::string_view key) const;
  // A task's record or a page. It is empty if there is none.
  absl::Status GetNumbers(int number, std::string_view key, learn::TaskRecord& numbers) const;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_COPIES_H_
