#include "server/openapi.h"

#include <map>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "server/access.h"
#include "server/json.h"
#include "server/schema.h"
#include "server/verbs.h"

namespace priorstream::server {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

// $0 is the verbs' paths, and $1 their messages.
constexpr char kOutline[] = R"json({"openapi":"3.1.0",
"info":{"title":"priorstream","version":"v1",
"description":"An online learning engine. Each verb is a POST of its request in protobuf's JSON. An empty `model` means \"default\". Replies have the form that is given here. Requests may also name fields as the .proto files do, give 64-bit integers and enums as numbers, and give `features`, `shared` and `losses` as lists of rows. An unknown field is refused."},
"security":[{"token":[]},{}],
"paths":{
$0,
"/healthz":{"get":{"operationId":"Health","tags":["server"],"description":"Whether the process answers.","security":[],"responses":{"200":{"$$ref":"#/components/responses/Text"}}}},
"/readyz":{"get":{"operationId":"Ready","tags":["server"],"description":"Whether changes are being taken.","security":[],"responses":{"200":{"$$ref":"#/components/responses/Text"},"503":{"$$ref":"#/components/responses/Text"}}}},
"/metrics":{"get":{"operationId":"Metrics","tags":["server"],"description":"In Prometheus's text format.","responses":{"200":{"$$ref":"#/components/responses/Text"},"4XX":{"$$ref":"#/components/responses/Error"},"5XX":{"$$ref":"#/components/responses/Error"}}}},
"/openapi.json":{"get":{"operationId":"OpenApi","tags":["server"],"description":"This document.","security":[],"responses":{"200":{"description":"OpenAPI 3.1.","content":{"application/json":{"schema":{"type":"object"}}}},"4XX":{"$$ref":"#/components/responses/Error"}}}}},
"components":{
"securitySchemes":{"token":{"type":"http","scheme":"bearer","description":"For a server that asks for one. The read-only token admits to the verbs tagged `read`."}},
"parameters":{
"Producer":{"name":"Priorstream-Producer","in":"header","description":"With a producer and a sequence number, a change counts once however often it is sent.","schema":{"type":"string","pattern":"^[ -~]*$$"}},
"Sequence":{"name":"Priorstream-Sequence","in":"header","description":"1, 2, ... for each model and producer.","schema":{"type":"integer","format":"int64","minimum":1}}},
"headers":{"Duplicate":{"description":"The sequence number had been used: nothing was applied again, and the body is {}.","schema":{"type":"string","enum":["true"]}}},
"responses":{
"Text":{"description":"Plain text.","content":{"text/plain":{"schema":{"type":"string"}}}},
"Error":{"description":"The request was refused, or failed.","content":{"application/json":{"schema":{"$$ref":"#/components/schemas/Error"}}}}},
"schemas":{
"Double":{"description":"A number, or the name of a value that JSON lacks.","anyOf":[{"type":"number","format":"double"},{"type":"string","enum":["NaN","Infinity","-Infinity"]}]},
"Error":{"type":"object","required":["code","message"],"properties":{"code":{"type":"integer","format":"int32","description":"A canonical status code, as in gRPC."},"message":{"type":"string"},"owner":{"$$ref":"#/components/schemas/Owner","description":"With status 421, from a worker that does not hold the task."}}},
$1}}}
)json";

// $0 is the verb, $1 its tag and $2 its description. $3 and $4 are what a change has besides.
constexpr char kVerbPath[] =
    R"json("/v1/$0":{"post":{"operationId":"$0","tags":["$1"]$2$3,"requestBody":{"required":true,"content":{"application/json":{"schema":{"$$ref":"#/components/schemas/$0Request"}}}},"responses":{"200":{"description":"The verb's reply."$4,"content":{"application/json":{"schema":{"$$ref":"#/components/schemas/$0Reply"}}}},"4XX":{"$$ref":"#/components/responses/Error"},"5XX":{"$$ref":"#/components/responses/Error"}}}})json";
constexpr char kProducerParameters[] =
    R"(,"parameters":[{"$ref":"#/components/parameters/Producer"},{"$ref":"#/components/parameters/Sequence"}])";
constexpr char kDuplicateHeader[] =
    R"(,"headers":{"Priorstream-Duplicate":{"$ref":"#/components/headers/Duplicate"}})";

template <class Described>
std::string CommentOn(const Described& described) {
  google::protobuf::SourceLocation location;
  described.GetSourceLocation(&location);
  std::string text = absl::StrReplaceAll(location.leading_comments, {{"\n", " "}});
  absl::RemoveExtraAsciiWhitespace(&text);
  return text;
}

// A member to follow others, or nothing.
std::string DescriptionMember(const std::string& text) {
  const std::string stripped(absl::StripAsciiWhitespace(text));
  return stripped.empty() ? "" : R"(,"description":)" + WriteJsonString(stripped);
}

// The schemas of some messages, and of all that they hold.
class Schemas {
 public:
  // These return an object's members, without its braces.
  template <class Type>
  std::string Refer(const Type& type) {
    const std::string name(type.full_name().substr(type.file()->package().size() + 1));
    if (!schemas_.contains(name)) {
      std::string members = Define(type);
      schemas_[name] = absl::StrCat("\"", name, "\":{", members, "}");
    }
    return absl::StrCat(R"("$ref":"#/components/schemas/)", name, "\"");
  }

  std::string Members() const {
    return absl::StrJoin(schemas_, ",\n",
                         [](std::string* out, const auto& entry) { *out += entry.second; });
  }

 private:
  static std::string Define(const google::protobuf::EnumDescriptor& type) {
    std::vector<std::string> names;
    std::string text = CommentOn(type);
    for (int i = 0; i < type.value_count(); ++i) {
      names.emplace_back(type.value(i)->name());
      const std::string comment = CommentOn(*type.value(i));
      if (!comment.empty()) absl::StrAppend(&text, "\n\n", names.back(), ": ", comment);
    }
    return absl::StrCat(R"("type":"string","enum":[")", absl::StrJoin(names, R"(",")"), "\"]",
                        DescriptionMember(text));
  }

  std::string Define(const Descriptor& type) {
    std::vector<std::string> properties;
    for (int i = 0; i < type.field_count(); ++i) {
      const FieldDescriptor& field = *type.field(i);
      properties.push_back(absl::StrCat("\"", field.json_name(), "\":{", OfField(field),
                                        DescriptionMember(CommentOn(field)), "}"));
    }
    std::string text = CommentOn(type);
    for (int i = 0; i < type.real_oneof_decl_count(); ++i) {
      const auto& oneof = *type.oneof_decl(i);
      absl::StrAppend(&text, "\n\nAt most one of");
      for (int k = 0; k < oneof.field_count(); ++k) {
        absl::StrAppend(&text, k == 0 ? " `" : ", `", oneof.field(k)->json_name(), "`");
      }
      absl::StrAppend(&text, ". ", CommentOn(oneof));
    }
    return absl::StrCat(R"("type":"object")", DescriptionMember(text), R"(,"properties":{)",
                        absl::StrJoin(properties, ","), "}");
  }

  std::string OfField(const FieldDescriptor& field) {
    if (field.is_map()) {
      return absl::StrCat(R"("type":"object","additionalProperties":{)",
                          OfValue(*field.message_type()->map_value()), "}");
    }
    if (!field.is_repeated()) return OfValue(field);
    return absl::StrCat(R"("type":"array","items":{)", OfValue(field), "}");
  }

  std::string OfValue(const FieldDescriptor& field) {
    switch (field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_DOUBLE:
      case FieldDescriptor::CPPTYPE_FLOAT:
        return R"("$ref":"#/components/schemas/Double")";
      case FieldDescriptor::CPPTYPE_INT32:
        return R"("type":"integer","format":"int32")";
      case FieldDescriptor::CPPTYPE_UINT32:
        return R"("type":"integer","format":"int64","minimum":0,"maximum":4294967295)";
      case FieldDescriptor::CPPTYPE_INT64:
        return R"("type":"string","format":"int64","pattern":"^-?[0-9]{1,19}$")";
      case FieldDescriptor::CPPTYPE_UINT64:
        return R"("type":"string","format":"uint64","pattern":"^[0-9]{1,20}$")";
      case FieldDescriptor::CPPTYPE_BOOL:
        return R"("type":"boolean")";
      case FieldDescriptor::CPPTYPE_ENUM:
        return Refer(*field.enum_type());
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return Refer(*field.message_type());
      case FieldDescriptor::CPPTYPE_STRING:
        break;
    }
    return field.type() == FieldDescriptor::TYPE_BYTES
               ? R"("type":"string","contentEncoding":"base64")"
               : R"("type":"string")";
  }

  std::map<std::string, std::string> schemas_;
};

std::string MakeOpenApiDocument() {
  const auto commented = [](const std::string& name) -> const Descriptor& {
    return *CommentedSchema().FindMessageTypeByName("priorstream.v1." + name);
  };
  Schemas schemas;
  schemas.Refer(commented("Owner"));
  std::vector<std::string> paths;
  for (const auto& [name, field] : Verbs()) {
    const Descriptor& request = commented(name + "Request");
    schemas.Refer(request);
    schemas.Refer(commented(name + "Reply"));
    const bool read = IsRead(static_cast<v1::Request::VerbCase>(field->number()));
    paths.push_back(absl::Substitute(
        kVerbPath, name, read ? "read" : "change", DescriptionMember(CommentOn(request)),
        read ? "" : kProducerParameters, read ? "" : kDuplicateHeader));
  }
  return absl::Substitute(kOutline, absl::StrJoin(paths, ",\n"), schemas.Members());
}

}  // namespace

const std::string& OpenApiDocument() {
  static const std::string document = MakeOpenApiDocument();
  return document;
}

}  // namespace priorstream::server
