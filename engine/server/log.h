#ifndef PRIORSTREAM_SERVER_LOG_H_
#define PRIORSTREAM_SERVER_LOG_H_

#include <cstdint>
#include <string>
#include <string_view>

// The log, on standard error.
namespace priorstream::server {

enum class Level : std::uint8_t { kDebug, kInfo, kWarning, kError };

// Takes "debug", "info", "warning", "error" or "off". The default is "info".
void SetLogLevel(const std::string& name);

bool Logs(Level level);

// Writes one line: control characters in `text` are escaped.
void Log(Level level, const std::string& text);

// Writes each byte of a control character or line separator as \xHH, but for those in `kept`.
// A backslash that would read as such an escape is escaped too, so different texts stay different.
std::string EscapeControls(std::string_view text, std::string_view kept = "");

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_LOG_H_
