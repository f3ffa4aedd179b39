#include "server/prescan.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/wire_format_lite.h"
#include "priorstream/limits.h"
#include "priorstream/v1/service.pb.h"

namespace priorstream::server {
namespace {

using google::protobuf::io::CodedInputStream;
using Wire = google::protobuf::internal::WireFormatLite;

constexpr std::size_t kEntries = std::size_t{4} * limits::kRows;

CodedInputStream StreamOver(std::string_view bytes) {
  return CodedInputStream(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                          static_cast<int>(bytes.size()));
}

// Stops early where the bytes are malformed, as the parser will. The schema has
// no cycles, which bounds the recursion.
std::size_t CountEntries(std::string_view bytes, const google::protobuf::Descriptor& type) {
  CodedInputStream in = StreamOver(bytes);
  std::size_t count = 0;
  for (std::uint32_t tag = 0; count <= kEntries && (tag = in.ReadTag()) != 0;) {
    const auto* field = type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    if (field == nullptr || field->is_map() ||
        Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) {
      if (!Wire::SkipField(&in, tag)) break;
      continue;
    }
    int size = 0;
    if (!in.ReadVarintSizeAsInt(&size) || !in.Skip(size)) break;
    if (field->is_repeated()) ++count;
    if (size > 0 && field->message_type() != nullptr) {
      count +=
          CountEntries(bytes.substr(in.CurrentPosition() - size, size), *field->message_type());
    }
  }
  return count;
}

// The position of the quote that closes the one at `start`, or one past the text.
std::size_t EndOfString(std::string_view json, std::size_t start) {
  std::size_t i = start + 1;
  while (i < json.size() && json[i] != json[start]) i += json[i] == '\\' ? 2 : 1;
  return i;
}

absl::Status CheckCount(std::size_t count) {
  if (count <= kEntries) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("the request has more than ", kEntries,
                                                 " list entries; send at most ", limits::kRows,
                                                 " rows at a time"));
}

}  // namespace

std::optional<Credentials> ReadCredentials(std::string_view request) {
  CodedInputStream in = StreamOver(request);
  Credentials found;
  while (const std::uint32_t tag = in.ReadTag()) {
    bool read = false;
    if (tag == Wire::MakeTag(v1::Request::kIdFieldNumber, Wire::WIRETYPE_VARINT)) {
      read = in.ReadVarint64(&found.id);
    } else if (tag ==
               Wire::MakeTag(v1::Request::kTokenFieldNumber, Wire::WIRETYPE_LENGTH_DELIMITED)) {
      read = Wire::ReadString(&in, &found.token);
    } else {
      read = Wire::SkipField(&in, tag);
    }
    if (!read) return std::nullopt;
  }
  return found;
}

absl::Status CheckEntries(std::string_view request) {
  if (request.size() <= 2 * kEntries) return absl::OkStatus();
  return CheckCount(CountEntries(request, *v1::Request::descriptor()));
}

absl::Status CheckJson(std::string_view json) {
  std::size_t objects = 0;
  char previous = 0;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '"' || c == '\'') i = EndOfString(json, i);
    if (c == '{') ++objects;
    const bool in_list = previous == '[' || previous == ',';
    if (c == 'n' && in_list && json.substr(i).starts_with("null")) {
      return absl::InvalidArgumentError(absl::StrCat(
          "a list has null, at byte ", i + 1, " of the body; give a value or leave the row out"));
    }
    if (!absl::ascii_isspace(static_cast<unsigned char>(c))) previous = c;
  }
  return CheckCount(objects);
}

}  // namespace priorstream::server
