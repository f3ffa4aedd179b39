#ifndef PRIORSTREAM_CLI_KAFKA_FLAGS_H_
#define PRIORSTREAM_CLI_KAFKA_FLAGS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/command.h"
#include "kafka/options.h"

namespace priorstream::cli {

class KafkaFlags {
 public:
  // --brokers, --kafka and --kafka-config, under the heading `kGroup`.
  void DeclareCluster(Flags& flags);
  // --topic and --partitioner.
  void DeclareInput(Flags& flags, const char* topic_help);

  // Whether the flag is under that heading, and whether any such was given.
  static bool Owns(const Flag& flag) { return flag.group == kGroup; }
  static bool Given(const Flags& flags);

  // Reads the file of properties.
  absl::StatusOr<kafka::Cluster> Cluster() const;
  const kafka::Input& input() const { return input_; }

 private:
  static constexpr char kGroup[] = "Kafka";

  std::string brokers_;
  std::vector<std::string> properties_;
  std::string file_;
  kafka::Input input_;
};

}  // namespace priorstream::cli

#endif  // PRIORSTREAM_CLI_KAFKA_FLAGS_H_
