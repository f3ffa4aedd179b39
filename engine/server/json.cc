#include "server/json.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "google/protobuf/util/json_util.h"
#include "server/prescan.h"

namespace priorstream::server {
namespace {

// The parser quotes its input as it came, over several lines.
std::string ParserMessage(std::string message) {
  constexpr std::size_t kShown = 300;
  message.resize(std::min({message.size(), message.find('\n'), kShown}));
  std::ranges::replace_if(
      message, [](unsigned char c) { return !absl::ascii_isprint(c); }, '?');
  return message;
}

}  // namespace

absl::Status ReadJson(std::string_view text, const char* what, google::protobuf::Message& message) {
  RETURN_IF_ERROR(CheckJson(text));
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  if (text.starts_with(kMark)) text.remove_prefix(kMark.size());
  if (text.empty()) return absl::OkStatus();
  const auto parsed =
      google::protobuf::util::JsonStringToMessage({text.data(), text.size()}, &message);
  if (parsed.ok()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(what, " is not a ", message.GetDescriptor()->name(),
                   " in JSON: ", ParserMessage(std::string(parsed.message()))));
}

absl::StatusOr<std::string> WriteJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.always_print_primitive_fields = true;
  std::string text;
  const auto printed = google::protobuf::util::MessageToJsonString(message, &text, options);
  if (!printed.ok()) return absl::InternalError(printed.ToString());
  return text;
}

}  // namespace priorstream::server
