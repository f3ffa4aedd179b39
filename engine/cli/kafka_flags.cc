#include "cli/kafka_flags.h"

#include <algorithm>

#include "api/status_macros.h"
#include "cli/kafka_properties.h"
#include "replay/log.h"

namespace priorstream::cli {

void KafkaFlags::DeclareCluster(Flags& flags) {
  flags.Group(kGroup);
  flags.Add("--brokers", "HOST:PORT,...", &brokers_, "Where to find the cluster");
  flags.Add("--kafka", "NAME=VALUE", &properties_, "A property of librdkafka; may be repeated");
  flags.Add("--kafka-config", "FILE", &file_, "More of them, one to a line, such as a password");
}

void KafkaFlags::DeclareInput(Flags& flags, const char* topic_help) {
  flags.Add("--topic", "NAME", &input_.topic, topic_help);
  flags.Add("--partitioner", "HASH", &input_.partitioner, "What maps a task to a partition")
      .choices = {"murmur2", "crc32", "fnv1a"};
}

bool KafkaFlags::Given(const Flags& flags) {
  return std::ranges::any_of(flags.all(),
                             [](const Flag& flag) { return flag.given && Owns(flag); });
}

absl::StatusOr<kafka::Cluster> KafkaFlags::Cluster() const {
  if (brokers_.empty()) return absl::InvalidArgumentError("--brokers is missing");
  kafka::Cluster cluster{brokers_, {}};
  if (!file_.empty()) {
    ASSIGN_OR_RETURN(const auto file, replay::InputFile::Open(file_));
    RETURN_IF_ERROR(file->Named(ReadProperties(file->stream(), cluster.properties)));
  }
  for (const std::string& property : properties_) {
    RETURN_IF_ERROR(AddProperty(property, "a value of --kafka", cluster.properties));
  }
  return cluster;
}

}  // namespace priorstream::cli
