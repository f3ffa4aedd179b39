#include "server/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>
#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace priorstream::server {
namespace {

spdlog::logger& Logger() {
  static spdlog::logger logger = [] {
    spdlog::logger made("priorstream", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return logger;
}

spdlog::level::level_enum SpdlogLevel(Level level) {
  constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                  spdlog::level::err};
  return kLevels.at(static_cast<std::size_t>(level));
}

bool IsLowerHex(char c) { return absl::ascii_isdigit(c) || (c >= 'a' && c <= 'f'); }

// How many bytes at the front of `text`, which is UTF-8, must be escaped.
std::size_t BytesToEscape(std::string_view text) {
  if (text.starts_with("\\x")) {
    return text.size() >= 4 && IsLowerHex(text[2]) && IsLowerHex(text[3]) ? 1 : 0;
  }
  if (text.starts_with("\u2028") || text.starts_with("\u2029")) return 3;
  // U+0080 to U+009F.
  if (text.size() >= 2 && text[0] == '\xC2' && (text[1] & 0xE0) == 0x80) return 2;
  return absl::ascii_iscntrl(static_cast<unsigned char>(text[0])) ? 1 : 0;
}

}  // namespace

void SetLogLevel(const std::string& name) { Logger().set_level(spdlog::level::from_str(name)); }

bool Logs(Level level) { return Logger().should_log(SpdlogLevel(level)); }

void Log(Level level, const std::string& text) {
  if (!Logs(level)) return;
  // Its backslashes are those of names that `Quote` has escaped already.
  const std::string line = EscapeControls(text, "\\");
  Logger().log(SpdlogLevel(level), spdlog::string_view_t(line));
}

std::string EscapeControls(std::string_view text, std::string_view kept) {
  std::string escaped;
  while (!text.empty()) {
    const std::size_t size = kept.find(text[0]) == std::string_view::npos ? BytesToEscape(text) : 0;
    if (size == 0) escaped += text[0];
    for (const char c : text.substr(0, size)) {
      absl::StrAppend(&escaped, "\\x", absl::Hex(static_cast<unsigned char>(c), absl::kZeroPad2));
    }
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return escaped;
}

}  // namespace priorstream::server
