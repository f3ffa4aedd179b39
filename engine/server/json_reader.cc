#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "api/messages.h"
#include "api/parse_limits.h"
#include "api/status_macros.h"
#include "priorstream/v1/service.pb.h"
#include "server/json.h"
#include "server/json_tokens.h"

namespace priorstream::server {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

// A value that is neither a list nor an object.
struct Scalar {
  std::string text;
  bool quoted = false;

  bool Is(std::string_view literal) const { return !quoted && text == literal; }
};

bool IsDigits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

// Whether it may be read as a number, in base 10. To some writers 010 is 8.
bool LooksNumeric(const Scalar& value) {
  std::string_view text = value.text;
  if (text.starts_with('-') || (value.quoted && text.starts_with('+'))) text.remove_prefix(1);
  if (text.empty() || text[0] == '+' || text[0] == '-') return false;
  if (!value.quoted && (value.text[0] == '.' || (text[0] == '0' && IsDigits(text.substr(1))))) {
    return false;
  }
  return std::ranges::all_of(text, [](char c) {
    return absl::ascii_isdigit(c) || c == '.' || c == 'e' || c == 'E' || c == '-' || c == '+';
  });
}

std::optional<double> RealOf(const Scalar& value) {
  using Limits = std::numeric_limits<double>;
  if (value.quoted) {
    if (value.text == "NaN") return Limits::quiet_NaN();
    if (value.text == "Infinity") return Limits::infinity();
    if (value.text == "-Infinity") return -Limits::infinity();
  }
  if (value.Is("-0")) return 0;
  double real = 0;
  if (!LooksNumeric(value) || !absl::SimpleAtod(value.text, &real) || !std::isfinite(real)) {
    return std::nullopt;
  }
  return real;
}

template <class Integer>
std::optional<Integer> IntegerOf(const Scalar& value) {
  using Limits = std::numeric_limits<Integer>;
  Integer integer = 0;
  if (!LooksNumeric(value)) return std::nullopt;
  if (absl::SimpleAtoi(value.text, &integer)) return integer;
  // Such as 1.7e15.
  const std::optional<double> real = value.quoted ? std::nullopt : RealOf(value);
  if (!real || *real != std::floor(*real)) return std::nullopt;
  const double end = std::ldexp(1, Limits::digits);
  if (*real >= end || (Limits::is_signed ? *real <= -end : *real < 0)) return std::nullopt;
  return static_cast<Integer>(*real);
}

std::optional<bool> BooleanOf(const Scalar& value) {
  bool boolean = false;
  if (!value.quoted && !value.Is("true") && !value.Is("false")) return std::nullopt;
  if (!absl::SimpleAtob(value.text, &boolean)) return std::nullopt;
  return boolean;
}

std::optional<int> EnumOf(const Scalar& value, const google::protobuf::EnumDescriptor& type) {
  const std::optional<int> number = IntegerOf<std::int32_t>(value);
  if (!value.quoted) return number;
  const auto* known = number ? type.FindValueByNumber(*number) : type.FindValueByName(value.text);
  if (known == nullptr) return std::nullopt;
  return known->number();
}

std::optional<std::string> TextOf(const Scalar& value, bool base64) {
  if (!value.quoted) return std::nullopt;
  if (!base64) return value.text;
  // In either alphabet. Writing it again shows spaces and stray bits, which the decoder drops.
  std::string text = absl::StrReplaceAll(value.text, {{"+", "-"}, {"/", "_"}});
  std::string bytes;
  const bool mixed = text != value.text && value.text.find_first_of("-_") != std::string::npos;
  if (mixed || !absl::WebSafeBase64Unescape(text, &bytes)) return std::nullopt;
  text.erase(text.find_last_not_of('=') + 1);
  if (absl::WebSafeBase64Escape(bytes) != text) return std::nullopt;
  return bytes;
}

// Sets a singular field, or adds to a repeated one. False if the value does not fit it.
bool Store(const Scalar& value, const FieldDescriptor& field, Message& message) {
  const Reflection& reflection = *message.GetReflection();
  const auto put = [&](auto set, auto add, const auto& read) {
    if (read) (reflection.*(field.is_repeated() ? add : set))(&message, &field, *read);
    return read.has_value();
  };
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return put(&Reflection::SetDouble, &Reflection::AddDouble, RealOf(value));
    case FieldDescriptor::CPPTYPE_INT64:
      return put(&Reflection::SetInt64, &Reflection::AddInt64, IntegerOf<std::int64_t>(value));
    case FieldDescriptor::CPPTYPE_UINT64:
      return put(&Reflection::SetUInt64, &Reflection::AddUInt64, IntegerOf<std::uint64_t>(value));
    case FieldDescriptor::CPPTYPE_UINT32:
      return put(&Reflection::SetUInt32, &Reflection::AddUInt32, IntegerOf<std::uint32_t>(value));
    case FieldDescriptor::CPPTYPE_BOOL:
      return put(&Reflection::SetBool, &Reflection::AddBool, BooleanOf(value));
    case FieldDescriptor::CPPTYPE_ENUM:
      return put(&Reflection::SetEnumValue, &Reflection::AddEnumValue,
                 EnumOf(value, *field.enum_type()));
    case FieldDescriptor::CPPTYPE_STRING: {
      using Setter = void (Reflection::*)(Message*, const FieldDescriptor*, std::string) const;
      return put(Setter{&Reflection::SetString}, Setter{&Reflection::AddString},
                 TextOf(value, field.type() == FieldDescriptor::TYPE_BYTES));
    }
    default:
      return false;
  }
}

const FieldDescriptor* FieldNamed(const google::protobuf::Descriptor& type,
                                  const std::string& key) {
  for (int i = 0; i < type.field_count(); ++i) {
    if (type.field(i)->name() == key || type.field(i)->json_name() == key) return type.field(i);
  }
  return nullptr;
}

// Whether the field has several values for each row.
bool IsTable(const FieldDescriptor& field) {
  return field.containing_type() == v1::Rows::descriptor() &&
         (field.number() == v1::Rows::kFeaturesFieldNumber ||
          field.number() == v1::Rows::kSharedFieldNumber ||
          field.number() == v1::Rows::kLossesFieldNumber);
}

// Of the nested lists in one field.
struct ListShape {
  // The length of the lists at each depth, once one has ended.
  std::array<std::optional<std::size_t>, kListDepth> lengths;
  // The depth of the innermost lists, from 1, once one is known.
  std::size_t depth = 0;
  // How many there are of those.
  std::size_t rows = 0;
};

// The recursion follows the schema, which has no cycles, and lists up to `kListDepth`.
class JsonReader {
 public:
  JsonReader(std::string_view text, std::string preface)
      : tokens_(text), preface_(std::move(preface)) {}

  absl::Status Run(Message& message) {
    RETURN_IF_ERROR(ReadMessage(message));
    return tokens_.AtEnd() ? absl::OkStatus() : Expected("nothing more");
  }

 private:
  std::string Path() const {
    if (path_.empty()) return "it";
    return absl::StrJoin(path_, ".", [](std::string* out, const FieldDescriptor* field) {
      absl::StrAppend(out, field->name());
    });
  }

  template <class... Parts>
  absl::Status Wrong(const Parts&... parts) const {
    return absl::InvalidArgumentError(absl::StrCat(preface_, Path(), " ", parts...));
  }

  absl::Status Expected(const char* what) {
    if (tokens_.AtEnd()) return Wrong("is cut short, where it needs ", what);
    return Wrong("needs ", what, " at byte ", tokens_.position() + 1);
  }

  absl::Status ReadScalar(const char* expected, Scalar& value) {
    value.quoted = tokens_.AtString();
    if (!value.quoted) {
      value.text = tokens_.TakeWord();
      return value.text.empty() ? Expected(expected) : absl::OkStatus();
    }
    const std::size_t start = tokens_.position() + 1;
    std::optional<std::string> text = tokens_.TakeString();
    if (!text) {
      return Wrong("has a string at byte ", start,
                   " that is not UTF-8, has a bad escape, or does not end");
    }
    value.text = *std::move(text);
    return absl::OkStatus();
  }

  bool TakeNull() {
    JsonTokens ahead = tokens_;
    if (ahead.Peek() != 'n' || ahead.TakeWord() != "null") return false;
    tokens_ = ahead;
    return true;
  }

  // Calls `read` before each entry, up to `close`. A comma may follow the last.
  template <class Read>
  absl::Status ReadEntries(char close, const Read& read) {
    while (!tokens_.Take(close)) {
      RETURN_IF_ERROR(read());
      if (!tokens_.Take(',') && tokens_.Peek() != close) {
        return Expected(close == ']' ? "a comma or ]" : "a comma or }");
      }
    }
    return absl::OkStatus();
  }

  // Calls `read` with each key, before its value.
  template <class Read>
  absl::Status ReadObject(const Read& read) {
    if (!tokens_.Take('{')) return Expected("an object");
    return ReadEntries('}', [&]() -> absl::Status {
      Scalar key;
      RETURN_IF_ERROR(ReadScalar("a key", key));
      if (!key.quoted && (absl::ascii_isdigit(key.text[0]) || key.Is("null") || key.Is("true") ||
                          key.Is("false") || key.text.find_first_of(".+-") != std::string::npos)) {
        return Wrong("needs quotes around the key ", Quote(key.text));
      }
      return tokens_.Take(':') ? read(key.text) : Expected("a colon");
    });
  }

  absl::Status ReadMessage(Message& message) {
    const google::protobuf::Descriptor& type = *message.GetDescriptor();
    // By the fields' places in their message.
    std::uint64_t given = 0;
    std::optional<std::size_t> rows;
    RETURN_IF_ERROR(ReadObject([&](const std::string& key) -> absl::Status {
      const FieldDescriptor* field = FieldNamed(type, key);
      if (field == nullptr) return Wrong("has no field ", Quote(key));
      const std::uint64_t bit = std::uint64_t{1} << field->index();
      if ((std::exchange(given, given | bit) & bit) != 0) {
        return Wrong("has the key ", Quote(field->name()), " twice");
      }
      if (TakeNull()) return absl::OkStatus();
      RETURN_IF_ERROR(CheckOneof(*field, message));
      path_.push_back(field);
      RETURN_IF_ERROR(ReadField(*field, message, rows));
      path_.pop_back();
      return absl::OkStatus();
    }));
    return rows ? SetCount(*rows, dynamic_cast<v1::Rows&>(message)) : absl::OkStatus();
  }

  absl::Status CheckOneof(const FieldDescriptor& field, const Message& message) const {
    const auto* oneof = field.real_containing_oneof();
    const FieldDescriptor* other =
        oneof == nullptr ? nullptr
                         : message.GetReflection()->GetOneofFieldDescriptor(message, oneof);
    if (other == nullptr) return absl::OkStatus();
    return Wrong("has both ", other->name(), " and ", field.name(), " of the oneof ", oneof->name(),
                 "; give one");
  }

  absl::Status SetCount(std::size_t count, v1::Rows& rows) const {
    // One list within a list is as good as a flat one.
    if (rows.count() != 0 && count == 1) return absl::OkStatus();
    if (rows.count() != 0 && rows.count() != count) {
      return Wrong("has count = ", rows.count(), ", but its nested lists are ", count, " rows");
    }
    rows.set_count(static_cast<std::uint32_t>(count));
    return absl::OkStatus();
  }

  // Sets `rows` if the field is a table given row by row.
  absl::Status ReadField(const FieldDescriptor& field, Message& message,
                         std::optional<std::size_t>& rows) {
    if (field.is_map()) {
      auto* named = dynamic_cast<v1::NamedFeatures*>(&message);
      if (named == nullptr) return Wrong("is no part of a request");
      if (field.number() == v1::NamedFeatures::kNumbersFieldNumber) {
        return ReadMap("a number", RealOf, *named->mutable_numbers());
      }
      if (field.number() == v1::NamedFeatures::kListsFieldNumber) return ReadLists(*named);
      const auto text_of = [](const Scalar& value) { return TextOf(value, false); };
      return ReadMap("a string", text_of, *named->mutable_categories());
    }
    if (!field.is_repeated() || !tokens_.Take('[')) return ReadValue(field, message);
    ListShape shape;
    RETURN_IF_ERROR(ReadList(field, message, 1, shape));
    if (shape.depth == 1) return absl::OkStatus();
    const std::size_t width = shape.lengths[shape.depth - 1].value_or(0);
    if (IsTable(field)) {
      if (width > 0 || !rows) rows = shape.rows;
      return absl::OkStatus();
    }
    const bool matrix = field.name() == "covariance";
    if (shape.rows == 1 || width <= 1 || (matrix && shape.rows == width)) return absl::OkStatus();
    return Wrong("is ", shape.rows, " lists of ", width, ", but must be ",
                 matrix ? "square or flat" : "a flat list");
  }

  // Calls `read` with each key that has a value, before that.
  template <class Map, class Read>
  absl::Status ReadKeys(const Map& map, const Read& read) {
    return ReadObject([&](const std::string& key) -> absl::Status {
      if (map.contains(key)) return Wrong("has the key ", Quote(key), " twice");
      if (map.size() == kMapEntries) return TooManyKeys(Path());
      return TakeNull() ? absl::OkStatus() : read(key);
    });
  }

  template <class Convert, class Map>
  absl::Status ReadMap(const char* expected, const Convert& convert, Map& map) {
    return ReadKeys(map, [&](const std::string& key) -> absl::Status {
      RETURN_IF_ERROR(ReadScalar(expected, scalar_));
      auto value = convert(scalar_);
      if (!value) {
        return Wrong("has ", Quote(scalar_.text), " for ", Quote(key), "; give ", expected,
                     scalar_.quoted ? "" : ", or leave the key out");
      }
      map[key] = *std::move(value);
      return absl::OkStatus();
    });
  }

  // A list may stand for the message that holds it.
  absl::Status ReadLists(v1::NamedFeatures& named) {
    return ReadKeys(named.lists(), [&](const std::string& key) -> absl::Status {
      v1::NamedFeatures::List& list = (*named.mutable_lists())[key];
      if (tokens_.Peek() == '{') return ReadMessage(list);
      std::optional<std::size_t> rows;
      return ReadField(*v1::NamedFeatures::List::descriptor()->field(0), list, rows);
    });
  }

  // After the bracket that opens a list at this depth.
  absl::Status ReadList(const FieldDescriptor& field, Message& message, std::size_t depth,
                        ListShape& shape) {
    if (depth > kListDepth) return Wrong("has lists nested more than ", kListDepth, " deep");
    const bool innermost = tokens_.Peek() != '[';
    if (innermost && shape.depth == 0) shape.depth = depth;
    std::size_t length = 0;
    RETURN_IF_ERROR(ReadEntries(']', [&]() -> absl::Status {
      ++length;
      // How JavaScript writes NaN. Protobuf would move every later value up a place.
      if (TakeNull()) {
        return Wrong("has null in a list, at byte ", tokens_.position() - 3,
                     "; give a value or leave the row out");
      }
      if (tokens_.Take('[') == innermost) return Wrong("is ragged: it mixes lists and values");
      return innermost ? ReadValue(field, message) : ReadList(field, message, depth + 1, shape);
    }));
    std::optional<std::size_t>& usual = shape.lengths[depth - 1];
    if (usual && usual != length) {
      return Wrong("is ragged: one list has ", *usual, " entries and another ", length);
    }
    if (innermost && shape.depth != depth) return Wrong("is ragged: its lists differ in depth");
    usual = length;
    if (innermost) ++shape.rows;
    return absl::OkStatus();
  }

  absl::Status ReadValue(const FieldDescriptor& field, Message& message) {
    const Reflection& reflection = *message.GetReflection();
    if (field.is_repeated()) RETURN_IF_ERROR(CountEntry(field));
    if (field.message_type() != nullptr) {
      return ReadMessage(field.is_repeated() ? *reflection.AddMessage(&message, &field)
                                             : *reflection.MutableMessage(&message, &field));
    }
    RETURN_IF_ERROR(ReadScalar("a single value", scalar_));
    if (Store(scalar_, field, message)) return absl::OkStatus();
    return Wrong("has ", scalar_.quoted ? "the string " : "the value ", Quote(scalar_.text),
                 ", which does not fit its type, ",
                 field.enum_type() != nullptr ? field.enum_type()->name() : field.type_name());
  }

  // Doubles take at most four times their text, and messages have been counted.
  absl::Status CountEntry(const FieldDescriptor& field) {
    const FieldDescriptor::CppType type = field.cpp_type();
    if (type == FieldDescriptor::CPPTYPE_STRING && ++strings_ > kListEntries) {
      return TooManyEntries("strings");
    }
    if (type == FieldDescriptor::CPPTYPE_INT64 && ++integers_ > kListEntries) {
      return TooManyEntries("integers");
    }
    return absl::OkStatus();
  }

  JsonTokens tokens_;
  const std::string preface_;
  std::vector<const FieldDescriptor*> path_;
  // Kept for its memory.
  Scalar scalar_;
  std::size_t strings_ = 0;
  std::size_t integers_ = 0;
};

// Messages take so much to hold that they are counted before any is made.
absl::Status CheckListedObjects(std::string_view text) {
  if (text.size() <= 2 * kListEntries) return absl::OkStatus();
  std::size_t count = 0;
  char previous = 0;
  for (JsonTokens tokens(text); !tokens.AtEnd(); tokens.Skip()) {
    const char before = std::exchange(previous, tokens.Peek());
    if (previous == '{' && (before == '[' || before == ',') && ++count > kListEntries) {
      return TooManyEntries("messages");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadJson(std::string_view text, const char* what, Message& message) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  if (text.starts_with(kMark)) text.remove_prefix(kMark.size());
  message.Clear();
  if (text.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(CheckListedObjects(text));
  return JsonReader(text,
                    absl::StrCat(what, " is not a ", message.GetDescriptor()->name(), " in JSON: "))
      .Run(message);
}

std::size_t HeldBytesOfJson(std::string_view text) {
  const auto count = [text](char mark) {
    return static_cast<std::size_t>(std::ranges::count(text, mark));
  };
  return text.size() + count('{') * kHeldMessageBytes + count(',') * kHeldNumberBytes +
         (count(':') + (count('"') + count('\'')) / 2) * kHeldStringBytes;
}

}  // namespace priorstream::server
