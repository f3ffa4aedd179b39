#ifndef PRIORSTREAM_SERVER_LOG_H_
#define PRIORSTREAM_SERVER_LOG_H_

#include <cstdint>
#include <string>

// The log, on standard error.
namespace priorstream::server {

enum class Level : std::uint8_t { kDebug, kInfo, kWarning, kError };

// Takes "debug", "info", "warning", "error" or "off". The default is "info".
void SetLogLevel(const std::string& name);

bool Logs(Level level);

// Writes one line: control characters in `text` are escaped.
void Log(Level level, const std::string& text);

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_LOG_H_
