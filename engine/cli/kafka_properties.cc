#include "cli/kafka_properties.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "replay/table/lines.h"
#include "replay/text.h"

namespace priorstream::cli {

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

}  // namespace priorstream::cli
