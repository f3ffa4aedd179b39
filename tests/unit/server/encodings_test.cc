// What is read from JSON and from frames, what is refused, and the JSON that is written.
#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "api/parse_limits.h"
#include "api/prescan.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/util/message_differencer.h"
#include "server/frame_batch.h"
#include "server/json.h"
#include "unit/server/fixture.h"

namespace priorstream::server {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::util::MessageDifferencer;
using Cases = std::vector<std::pair<std::string, std::string>>;

std::string Repeated(const std::string& text, std::size_t times) {
  std::string all = text;
  while (all.size() < text.size() * times) all += all;
  return all.substr(0, text.size() * times);
}

std::string JsonRefusal(const std::string& json) {
  v1::Request request;
  return std::string(ReadJson(json, "the body", request).message());
}

std::string InRows(const std::string& json) { return R"({"observe":{"rows":{)" + json + "}}}"; }

TEST(Json, IsReadAsProtobufReadsIt) {
  for (const std::string& json :
       Strings{R"({"observe": {"model": null, "task": "[null, \"\\\/\u00e9\ud83d\ude00\u0000\-"}})",
               R"({observe: {'task': 'it\'s', want_posterior: "true", quantiles: [0.5,],},})",
               R"({"id": "18446744073709551615", "sequence": 1e3, "bookmark": "-_8", "stats": {}})",
               R"({"bookmark": "+/8=", "observe": null, "rank": {"policy": "POLICY_THOMPSON"}})",
               R"({"rank": {"policy": 7, "level": 0, "k": "3"}})", R"({"rank": {"policy": "1"}})",
               R"({"setPrior": {"prior": {"components": {"covariance": [[1, 0], [0, 1]]}}}})",
               InRows(R"("labels": 4, "items": "a", "named": {"numbers": {"": 1, "a": "2"}})"),
               InRows(R"("labels": [[1], [2]], "weights": [[1, 2]], "offsets": [[], []])"),
               InRows(R"("labels": [1e-999, 1E+2, -0, 1., 123456789012345678901234, "-Infinity"])"),
               InRows(R"("times": [1.7e15, "-9223372036854775808", 9007199254740993])")}) {
    v1::Request theirs;
    v1::Request ours;
    const bool valid = google::protobuf::util::JsonStringToMessage(json, &theirs).ok();
    const absl::Status status = ReadJson(json, "the body", ours);
    ASSERT_TRUE(valid) << json;
    EXPECT_TRUE(status.ok()) << status;
    EXPECT_TRUE(MessageDifferencer::Equals(ours, theirs)) << json;
  }
}

TEST(Json, RowsGivenOneByOneAreCounted) {
  for (const auto& [json, text] :
       Cases{{R"("features": [[1, 2, 3], [4, 5, 6]])", "count: 2 features: [1, 2, 3, 4, 5, 6]"},
             {R"("features": [[1, 2]], "count": 2)", "count: 2 features: [1, 2]"},
             {R"("named": [{"numbers": {"a": null}, "categories": {"b": null}}])", "named {}"},
             {R"("losses": [[[1], [2]]], "count": 2)", "count: 2 losses: [1, 2]"},
             {R"("features": [1, 2])", "features: [1, 2]"}}) {
    v1::Rows rows;
    EXPECT_TRUE(ReadJson("{" + json + "}", "the body", rows).ok()) << json;
    EXPECT_TRUE(MessageDifferencer::Equals(rows, FromText<v1::Rows>(text))) << json;
  }
}

TEST(Json, WithNoOneMeaningIsRefusedByName) {
  for (const auto& [json, named] :
       Cases{{InRows(R"("features": [[1], [2, 3, 4]])"), "rows.features is ragged"},
             {InRows(R"("features": [[1, 2], []])"), "ragged"},
             {InRows(R"("features": [[], [1, 2]])"), "ragged"},
             {InRows(R"("features": [1, [2]])"), "ragged"},
             {InRows(R"("features": [[1], 2])"), "ragged"},
             {InRows(R"("features": [[1], [[2]]])"), "ragged"},
             {InRows(R"("features": [[[1]], [2]])"), "ragged"},
             {InRows(R"("features": [[1], [2]], "count": 1)"), "count = 1"},
             {InRows(R"("labels": [[1, 2], [3, 4]])"), "labels is 2 lists of 2"},
             {R"({"setPrior":{"prior":{"components":[{"covariance":[[1,0,0],[0,1,0]]}]}}})",
              "square"},
             {InRows(R"("labels": [null])"), "null"},
             {InRows("\"items\": [\"\\\\\",\n null]"), "null"},
             {InRows(R"("named": [{}, null])"), "null"},
             {InRows(R"("labels": [1], "labels": [2])"), R"("labels" twice)"},
             {InRows(R"("labels": null, "l\u0061bels": [2])"), R"("labels" twice)"},
             {R"({"observe": {"wantPosterior": true, want_posterior: false}})", "twice"},
             {R"({"deleteModel": {"model": "other", "model": ""}})", R"("model" twice)"},
             {InRows(R"("named": [{"numbers": {"a": 1, "\u0061": 2}}])"), R"("a" twice)"},
             {R"({"stats": {}, "refit": {}})", "both stats and refit"},
             {R"({"observe": [{"task": "a"}, {"task": "b"}]})", "needs an object"},
             {R"({"observe": {"task": ["a"]}})", "task needs a single value"},
             {R"({"observe": {"task": 12}})", "string"},
             {R"({"observe": {"task": "caf\xe9"}})", "escape"},
             {R"({"observe": {"task": "\ud83d"}})", "escape"},
             {InRows(R"("labels": ["1\u0000,5"])"), "double"},
             {InRows(R"("labels": [010])"), "double"},
             {InRows(R"("labels": [1e999])"), "double"},
             {InRows(R"("labels": [1 2])"), "comma"},
             {InRows(R"("times": [1.5])"), "int64"},
             {InRows(R"("times": [-9223372036854775809])"), "int64"},
             {InRows(R"("count": 4294967296)"), "uint32"},
             {R"({"rank": {"policy": "BEST"}})", "Policy"},
             {R"({"bookmark": "AQ_"})", "bytes"},
             {"null", "needs an object"},
             {" ", "cut short"},
             {std::string("{}\0", 3), "nothing more"}}) {
    EXPECT_TRUE(Has(JsonRefusal(json), named)) << json << ": " << JsonRefusal(json);
  }
}

TEST(Json, PastItsBoundsIsRefusedSlow) {
  const auto nested = [](std::size_t depth) {
    return InRows("labels:" + std::string(depth, '[') + "1" + std::string(depth, ']'));
  };
  EXPECT_EQ(JsonRefusal(nested(kListDepth)), "");
  EXPECT_TRUE(Has(JsonRefusal(nested(kListDepth + 1)), "8 deep"));
  for (const auto& [column, entry] : Cases{{"named", "{},"}, {"items", "'',"}, {"times", "0,"}}) {
    const std::string json = InRows(column + ":[" + Repeated(entry, kListEntries + 1) + "]");
    EXPECT_TRUE(Has(JsonRefusal(json), "more than 2097152")) << column;
  }
  std::string keys;
  for (std::size_t i = 0; i <= kMapEntries; ++i) keys += "k" + std::to_string(i) + ":1,";
  EXPECT_TRUE(Has(JsonRefusal(InRows("named:{numbers:{" + keys + "}}")), "more than 65536"));
}

// Sets about half of the fields in and below `message`. A map gets one entry, having no order.
void FillAtRandom(google::protobuf::Message& message, std::mt19937_64& random) {
  const auto& to = *message.GetReflection();
  const std::array reals = {0.0,  -0.0,    0.1,    1e5,       1e15,
                            1e-5, 1.0 / 3, 5e-324, -HUGE_VAL, std::numeric_limits<double>::max()};
  const Strings texts = {"", "a", "<\"\\\r\x1b\x7f\u0085\u2028é😀", std::string(1, '\0')};
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    const bool many = field->is_repeated();
    for (auto count = random() % (many && !field->is_map() ? 4 : 2); count > 0; --count) {
      const std::uint64_t bits = random();
      const double real =
          bits % 2 == 0 ? reals[bits / 2 % reals.size()] : std::bit_cast<double>(bits);
      switch (field->cpp_type()) {
        case FieldDescriptor::CPPTYPE_DOUBLE:
          many ? to.AddDouble(&message, field, real) : to.SetDouble(&message, field, real);
          break;
        case FieldDescriptor::CPPTYPE_UINT32:
          many ? to.AddUInt32(&message, field, bits) : to.SetUInt32(&message, field, bits);
          break;
        case FieldDescriptor::CPPTYPE_STRING:
          many ? to.AddString(&message, field, texts[bits % 4])
               : to.SetString(&message, field, texts[bits % 4]);
          break;
        case FieldDescriptor::CPPTYPE_MESSAGE:
          FillAtRandom(many ? *to.AddMessage(&message, field) : *to.MutableMessage(&message, field),
                       random);
          break;
        case FieldDescriptor::CPPTYPE_INT32:
          to.SetInt32(&message, field, static_cast<std::int32_t>(bits));
          break;
        case FieldDescriptor::CPPTYPE_INT64:
          to.SetInt64(&message, field, static_cast<std::int64_t>(bits));
          break;
        case FieldDescriptor::CPPTYPE_UINT64:
          to.SetUInt64(&message, field, bits);
          break;
        case FieldDescriptor::CPPTYPE_ENUM:
          to.SetEnumValue(&message, field, static_cast<int>(bits % 4));
          break;
        default:
          to.SetBool(&message, field, true);
      }
    }
  }
}

TEST(Json, IsWrittenAsProtobufWritesIt) {
  std::mt19937_64 random(1);
  google::protobuf::util::JsonPrintOptions options;
  options.always_print_primitive_fields = true;
  const auto* results = v1::Reply::descriptor()->FindOneofByName("result");
  for (int round = 0; round < 40 * results->field_count(); ++round) {
    v1::Reply reply;
    FillAtRandom(reply, random);
    const FieldDescriptor* result = results->field(round % results->field_count());
    reply.clear_result();
    FillAtRandom(*v1::Reply::GetReflection()->MutableMessage(&reply, result), random);
    std::string theirs;
    ASSERT_TRUE(google::protobuf::util::MessageToJsonString(reply, &theirs, options).ok());
    ASSERT_EQ(WriteJson(reply).value(), theirs);
  }
}

// A field with a length, whose number is below 16.
std::string Delimited(int number, const std::string& bytes) {
  std::string field(1, static_cast<char>(number << 3 | 2));
  EXPECT_TRUE(AppendFrame(v1::Rows(), field, bytes).ok());
  return field;
}

std::string Encoded(const std::string& text) { return FromText(text).SerializeAsString(); }
std::string WireRows(const std::string& bytes) { return Delimited(5, Delimited(3, bytes)); }
std::string WireRefusal(const std::string& bytes) {
  return std::string(CheckEntries(bytes).message());
}

// Number 15, with the value 1.
const char* const kUnknownField = "\x78\x01";

TEST(Frames, ThatWouldLoseAPartAreRefusedByName) {
  const std::string key = Delimited(1, Delimited(1, "a"));
  for (const auto& [bytes, named] :
       Cases{{"\x92\x01\x02\x08\x07", "delete_model.model has wire type 0"},
             {std::string("\x92\x01\x02") + kUnknownField, "numbered 15"},
             {Encoded("forget_task { task: 'a' }") + kUnknownField, "numbered 15"},
             {"\x82\x01\x06\x12\x04\x1a\x02" + Delimited(9, ""), "options.loss has a field"},
             {WireRows("\x1d\x01\x01\x01\x01"), "labels has wire type 5"},
             {WireRows("\x08\x81\x80\x80\x80\x10"), "count = 4294967297"},
             {WireRows("\x7b\x7c"), "group"},
             {Delimited(3, "1") + Encoded("refit {}"), "sequence has wire type 2"},
             {Encoded("stats { model: 'other' }") + Encoded("delete_model {}"), "both stats and"},
             {Encoded("observe { task: 'a' }") + Encoded("observe { task: 'b' }"),
              "task is given twice"},
             {Encoded("create_model { options { loss { poisson {} } } }") +
                  Encoded("create_model { options { loss { logistic {} } } }"),
              "both"},
             {WireRows(Delimited(6, key + key)), R"(key "a" twice)"},
             {Repeated(Delimited(5, Delimited(4, key)), 2), R"(key "a" twice)"}}) {
    EXPECT_TRUE(v1::Request().ParseFromString(bytes)) << named;
    EXPECT_TRUE(Has(WireRefusal(bytes), named)) << named << ": " << WireRefusal(bytes);
  }
}

TEST(Frames, MayComeInPartsAndOverrideTheirEnvelope) {
  const std::string row = "named { numbers { key: 'a' } categories { key: 'a' } } ";
  for (const std::string& bytes :
       {Encoded("id: 1 token: 'a' refit {}") + Encoded("id: 2 token: 'b'"),
        Encoded("observe { model: 'm' }") + Encoded("observe { task: 'a' }"),
        Encoded("observe { attributes { numbers { key: 'a' } } rows { " + row + row + "} }"),
        WireRows("\x19" + std::string(8, '\0') + "\x40\x01" + Delimited(8, "\x02\x03")),
        Encoded("predict {}") + kUnknownField, std::string(kUnknownField)}) {
    EXPECT_TRUE(v1::Request().ParseFromString(bytes));
    EXPECT_EQ(WireRefusal(bytes), "");
  }
}

TEST(Frames, LeaveTheirUnknownFieldsBehind) {
  FakeService service;
  const ServerOptions options;
  Gateway gateway(service, options);
  std::string frame;
  ASSERT_TRUE(AppendFrame(Observation("t"), frame, WireRows(kUnknownField)).ok());
  RunFrames(gateway, frame, 1 << 20, Clock::now());
  EXPECT_EQ(service.last().SerializeAsString(), Observation("t").SerializeAsString());
}

TEST(Frames, PastTheirBoundsAreRefusedUnparsedSlow) {
  for (const std::string& entry : {Delimited(6, ""), Delimited(7, ""), std::string("\x40\x01")}) {
    EXPECT_EQ(WireRefusal(WireRows(Repeated(entry, kListEntries))), "");
    EXPECT_TRUE(Has(WireRefusal(WireRows(Repeated(entry, kListEntries + 1))), "2097152"));
  }
  EXPECT_TRUE(
      Has(WireRefusal(WireRows(Delimited(8, std::string(kListEntries + 1, 1)))), "integers"));
  EXPECT_TRUE(Has(WireRefusal(WireRows(Repeated(kUnknownField, kUnknownFields + 1))), "65536"));
  EXPECT_TRUE(Has(WireRefusal(WireRows(Delimited(6, Repeated(Delimited(1, ""), kMapEntries + 1)))),
                  "65536"));
}

}  // namespace
}  // namespace priorstream::server
