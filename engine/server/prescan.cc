#include "server/prescan.h"

#include <algorithm>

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

absl::Status CheckJsonEntries(std::string_view json) {
  return CheckCount(static_cast<std::size_t>(std::ranges::count(json, '{')));
}

}  // namespace priorstream::server
