#ifndef PRIORSTREAM_KAFKA_OPTIONS_H_
#define PRIORSTREAM_KAFKA_OPTIONS_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "priorstream/v1/model.pb.h"

namespace priorstream::kafka {

using Properties = std::vector<std::pair<std::string, std::string>>;

struct Cluster {
  std::string brokers;
  // The user's, for librdkafka. Later ones override earlier ones.
  Properties properties;
};

// Where the events are.
struct Input {
  std::string topic;
  // How producers map a key to a partition: "murmur2", "crc32" or "fnv1a".
  std::string partitioner = "murmur2";
};

// A replica's memory budget is so many times its cache.
inline constexpr std::size_t kBudgetPerCache = 8;

struct WorkerOptions {
  Cluster cluster;
  Input input;
  std::string group;
  // Empty: named after the group.
  std::string output_topic;
  std::string dead_letter_topic;

  std::string model;
  v1::ModelOptions model_options;

  // Where the copies of the changelogs are kept. Empty: in memory.
  std::string data_dir;
  std::size_t cache_bytes = std::size_t{256} << 20;
  // Each kind of group has its own default.
  std::optional<std::chrono::milliseconds> checkpoint_interval;
  // This is for a topic of one partition, and so is the flag with this name, if any.
  int threads = 1;
  std::string one_partition_flag;
  // Where clients reach this worker. May be empty.
  std::string address;
  // If set, is told of the rows that each transaction has committed.
  std::function<void(const std::string& model, std::uint64_t rows)> on_learned;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_OPTIONS_H_
