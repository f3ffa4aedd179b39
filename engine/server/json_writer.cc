#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/wrappers.pb.h"
#include "server/json.h"

namespace priorstream::server {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

// As protobuf does: 15 digits if they read back as `value`, and otherwise 17.
void WriteReal(double value, std::string& out) {
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"";
    return;
  }
  std::array<char, kJsonNumberBytes> text{};
  const auto print = [&](int digits) {
    return std::to_chars(text.begin(), text.end(), value, std::chars_format::general, digits).ptr;
  };
  char* end = print(15);
  double read = 0;
  std::from_chars(text.data(), end, read);
  if (read != value) end = print(17);
  out.append(text.data(), end);
}

// Whether protobuf writes it as it is.
bool NeedsNoEscape(char c) {
  return c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '<' && c != '>';
}

absl::Status WriteText(const std::string& value, std::string& out) {
  // Protobuf's printer is slow to set up, and a reply may have thousands of ids.
  if (std::ranges::all_of(value, NeedsNoEscape)) {
    absl::StrAppend(&out, "\"", value, "\"");
    return absl::OkStatus();
  }
  google::protobuf::StringValue wrapped;
  wrapped.set_value(value);
  std::string text;
  const auto printed = google::protobuf::util::MessageToJsonString(wrapped, &text);
  out += text;
  return printed.ok() ? absl::OkStatus() : absl::InternalError(printed.ToString());
}

absl::Status WriteMessage(const Message& message, std::string& out);

// `index` is for a repeated field.
absl::Status WriteValue(const Message& message, const FieldDescriptor& field, int index,
                        std::string& out) {
  const Reflection& from = *message.GetReflection();
  const auto get = [&](auto one, auto of_many) -> decltype(auto) {
    return field.is_repeated() ? (from.*of_many)(message, &field, index)
                               : (from.*one)(message, &field);
  };
  switch (field.type()) {
    case FieldDescriptor::TYPE_DOUBLE:
      WriteReal(get(&Reflection::GetDouble, &Reflection::GetRepeatedDouble), out);
      break;
    case FieldDescriptor::TYPE_INT32:
      absl::StrAppend(&out, get(&Reflection::GetInt32, &Reflection::GetRepeatedInt32));
      break;
    case FieldDescriptor::TYPE_UINT32:
      absl::StrAppend(&out, get(&Reflection::GetUInt32, &Reflection::GetRepeatedUInt32));
      break;
    case FieldDescriptor::TYPE_INT64:
      absl::StrAppend(&out, "\"", get(&Reflection::GetInt64, &Reflection::GetRepeatedInt64), "\"");
      break;
    case FieldDescriptor::TYPE_UINT64:
      absl::StrAppend(&out, "\"", get(&Reflection::GetUInt64, &Reflection::GetRepeatedUInt64),
                      "\"");
      break;
    case FieldDescriptor::TYPE_BOOL:
      out += get(&Reflection::GetBool, &Reflection::GetRepeatedBool) ? "true" : "false";
      break;
    case FieldDescriptor::TYPE_ENUM: {
      const int number = get(&Reflection::GetEnumValue, &Reflection::GetRepeatedEnumValue);
      const auto* known = field.enum_type()->FindValueByNumber(number);
      out += known == nullptr ? absl::StrCat(number) : absl::StrCat("\"", known->name(), "\"");
      break;
    }
    case FieldDescriptor::TYPE_STRING:
      return WriteText(get(&Reflection::GetString, &Reflection::GetRepeatedString), out);
    case FieldDescriptor::TYPE_BYTES:
      absl::StrAppend(
          &out, "\"",
          absl::Base64Escape(get(&Reflection::GetString, &Reflection::GetRepeatedString)), "\"");
      break;
    case FieldDescriptor::TYPE_MESSAGE:
      return WriteMessage(field.is_repeated() ? from.GetRepeatedMessage(message, &field, index)
                                              : from.GetMessage(message, &field),
                          out);
    default:
      return absl::UnimplementedError(absl::StrCat(field.full_name(), " has no form in JSON"));
  }
  return absl::OkStatus();
}

absl::Status WriteField(const Message& message, const FieldDescriptor& field, std::string& out) {
  if (!field.is_repeated()) return WriteValue(message, field, 0, out);
  const Reflection& from = *message.GetReflection();
  out += field.is_map() ? '{' : '[';
  for (int i = 0, size = from.FieldSize(message, &field); i < size; ++i) {
    if (i > 0) out += ',';
    if (field.is_map()) {
      const Message& entry = from.GetRepeatedMessage(message, &field, i);
      RETURN_IF_ERROR(WriteValue(entry, *field.message_type()->map_key(), 0, out));
      out += ':';
      RETURN_IF_ERROR(WriteValue(entry, *field.message_type()->map_value(), 0, out));
    } else {
      RETURN_IF_ERROR(WriteValue(message, field, i, out));
    }
  }
  out += field.is_map() ? '}' : ']';
  return absl::OkStatus();
}

absl::Status WriteMessage(const Message& message, std::string& out) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  out += '{';
  absl::InlinedVector<const FieldDescriptor*, 32> fields;
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* field = type.field(i);
    if (!field->has_presence() || message.GetReflection()->HasField(message, field)) {
      fields.push_back(field);
    }
  }
  // In protobuf's order, which has the scalars of oneofs and optional ones last, by their numbers.
  std::ranges::sort(fields, {}, [](const FieldDescriptor* field) {
    const bool last = field->containing_oneof() != nullptr && field->message_type() == nullptr;
    return std::pair(last, last ? field->number() : field->index());
  });
  for (const FieldDescriptor* field : fields) {
    absl::StrAppend(&out, out.back() == '{' ? "\"" : ",\"", field->json_name(), "\":");
    RETURN_IF_ERROR(WriteField(message, *field, out));
  }
  out += '}';
  return absl::OkStatus();
}

}  // namespace

std::string WriteJsonString(const std::string& text) {
  std::string out;
  return WriteText(text, out).ok() ? out : "\"\"";
}

absl::StatusOr<std::string> WriteJson(const Message& message) {
  // Growing would hold the text twice. Pages that are never written take no memory.
  constexpr std::size_t kKeysBytes = 512;
  std::string text;
  text.reserve(message.ByteSizeLong() / sizeof(double) * kJsonNumberBytes + kKeysBytes);
  RETURN_IF_ERROR(WriteMessage(message, text));
  return text;
}

}  // namespace priorstream::server
