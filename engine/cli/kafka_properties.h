#ifndef PRIORSTREAM_CLI_KAFKA_PROPERTIES_H_
#define PRIORSTREAM_CLI_KAFKA_PROPERTIES_H_

#include <istream>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "kafka/options.h"

// librdkafka's properties as text. It may hold a password, so an error does not show it.
namespace priorstream::cli {

// Of NAME=VALUE. `where` is for the error.
absl::Status AddProperty(std::string_view text, const std::string& where,
                         kafka::Properties& properties);

// One to a line, among blank lines and comments.
absl::Status ReadProperties(std::istream& in, kafka::Properties& properties);

}  // namespace priorstream::cli

#endif  // PRIORSTREAM_CLI_KAFKA_PROPERTIES_H_
