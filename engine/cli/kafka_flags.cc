#include "cli/kafka_flags.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "replay/log.h"
#include "replay/table/lines.h"
#include "replay/text.h"

namespace priorstream::cli {
namespace {

// The text may hold a password, so an error does not show it.
absl::Status AddProperty(std::string_view text, const std::string& where,
                         kafka::Properties& properties) {
  const std::size_t equals = text.find('=');
  const std::string_view name = replay::Trim(text.substr(0, equals));
  const auto in_name = [](unsigned char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '_';
  };
  if (equals == std::string_view::npos || name.empty() || !std::ranges::all_of(name, in_name) ||
      text.find('\0') != std::string_view::npos) {
    return absl::InvalidArgumentError(where +
                                      " is not NAME=VALUE in UTF-8, such as security.protocol=SSL");
  }
  properties.emplace_back(name, replay::Trim(text.substr(equals + 1)));
  return absl::OkStatus();
}

absl::Status ReadProperties(std::istream& in, kafka::Properties& properties) {
  constexpr std::uint64_t kMostLines = 10'000;
  replay::LineReader lines(in);
  while (lines.number() <= kMostLines) {
    ASSIGN_OR_RETURN(const bool more, lines.Next());
    if (!more) return absl::OkStatus();
    const std::string_view line = replay::Trim(lines.line());
    if (line.empty() || line.starts_with('#')) continue;
    RETURN_IF_ERROR(AddProperty(line, absl::StrCat("line ", lines.number()), properties));
  }
  return absl::InvalidArgumentError(absl::StrCat("it has more than ", kMostLines, " lines"));
}

}  // namespace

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
