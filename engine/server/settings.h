#ifndef PRIORSTREAM_SERVER_SETTINGS_H_
#define PRIORSTREAM_SERVER_SETTINGS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

// Settings as operators write them.
namespace priorstream::server {

// A top-level key of a configuration file.
struct Setting {
  enum class Kind : std::uint8_t { kBoolean, kScalar, kList };

  std::string key;
  int line = 0;
  Kind kind = Kind::kScalar;
  // As they would be typed after a flag.
  std::vector<std::string> values;
};

// Reads TOML whose values are booleans, numbers, strings or lists of strings.
absl::StatusOr<std::vector<Setting>> ReadSettings(const std::string& path);

// Reads a size such as "512MiB", "1.5GB" or "1048576". `name` is for the error.
absl::StatusOr<std::size_t> ParseSize(const std::string& name, const std::string& text);

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_SETTINGS_H_
