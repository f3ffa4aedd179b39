#ifndef PRIORSTREAM_KAFKA_REPLICA_OUTBOX_H_
#define PRIORSTREAM_KAFKA_REPLICA_OUTBOX_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "kafka/writer.h"

namespace priorstream::kafka::replica {

// What follows from the events up to `end`.
struct Batch {
  // Its key and then its value are next in `bytes`.
  struct Output {
    std::int64_t offset;
    int partition;
    std::uint32_t key_bytes;
    std::uint32_t value_bytes;
    // Those that no server has counted, of the model at this place in `models`.
    std::uint32_t rows;
    std::uint32_t model;
  };

  std::int64_t end = 0;
  std::string bytes = {};
  std::vector<Output> outputs = {};
  std::vector<std::string> models = {};
  std::vector<std::pair<std::int64_t, Record>> dead_letters = {};

  std::size_t size() const;
  // Sends those from offset `begin` on, and adds their rows by model.
  absl::Status Send(const Topics& topics, std::int64_t begin, Writer& writer,
                    std::map<std::string, std::uint64_t>& rows) const;
};

// The outputs that are not known to be committed. A standby keeps them too, for a takeover.
// Thread-safe.
class Outbox {
 public:
  void Add(Batch batch);
  void DropBefore(std::int64_t offset);
  // One transaction's worth. They stay until they are dropped.
  std::vector<std::shared_ptr<const Batch>> First() const;
  // Whether learning should wait.
  bool full() const;

 private:
  mutable std::mutex mutex_;
  std::deque<std::shared_ptr<const Batch>> batches_;
  std::size_t bytes_ = 0;
};

}  // namespace priorstream::kafka::replica

#endif  // PRIORSTREAM_KAFKA_REPLICA_OUTBOX_H_
