// The JSON reader and writer, against protobuf's own.

#include <algorithm>
#include <iterator>

#include "api/prescan.h"
#include "fuzz/fuzzer.h"
#include "google/protobuf/stubs/logging.h"
#include "google/protobuf/util/json_util.h"
#include "google/protobuf/util/message_differencer.h"
#include "server/json.h"
#include "support/workload.h"

namespace priorstream::fuzz {
namespace {

namespace util = google::protobuf::util;

// Nested rows also give a count, which protobuf leaves out.
bool Same(const v1::Request& ours, const v1::Request& theirs, bool with_counts) {
  util::DefaultFieldComparator comparator;
  comparator.set_treat_nan_as_equal(true);
  util::MessageDifferencer differencer;
  differencer.set_field_comparator(&comparator);
  if (!with_counts) differencer.IgnoreField(v1::Rows::descriptor()->FindFieldByName("count"));
  return differencer.Compare(ours, theirs);
}

bool MayNest(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  std::string dense;
  std::ranges::remove_copy_if(text, std::back_inserter(dense), is_space);
  return dense.find("[[") != std::string::npos;
}

}  // namespace

void TryInput(std::string_view input) {
  const google::protobuf::LogSilencer silence;
  v1::Request ours;
  if (const absl::Status status = server::ReadJson(input, "the input", ours); !status.ok()) {
    Require(absl::IsInvalidArgument(status), "a refusal blames the input");
    Require(std::ranges::all_of(status.message(), [](char c) { return c >= ' ' && c <= '~'; }),
            "a refusal is one printable line");
    return;
  }
  if (input.starts_with("\xEF\xBB\xBF")) input.remove_prefix(3);
  v1::Request theirs;
  Require(input.empty() || util::JsonStringToMessage({input.data(), input.size()}, &theirs).ok(),
          "protobuf takes what we take: " + std::string(input));
  Require(Same(ours, theirs, !MayNest(input)), "protobuf reads the same request");
  Require(CheckEntries(ours.SerializeAsString()).ok(), "it could be sent as a frame");

  const std::string written = server::WriteJson(ours).value();
  v1::Request again;
  Require(server::ReadJson(written, "the output", again).ok() && Same(ours, again, true),
          "we read back what we write");
  Require(util::JsonStringToMessage(written, &again).ok() && Same(ours, again, true),
          "protobuf reads back what we write");
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds = {
      R"({"observe":{"task":"a","rows":{"features":[[1,2],[3,4]],"labels":[[1],[2]]}}})",
      R"({id:7,bookmark:'AQ-_',rank:{'task':'\u00e9\ud83d\ude00\n',policy:2,level:"0.5",},})",
      R"({"predict":{"want_posterior":"true","rows":{"times":[1.7e15,"-3"],"labels":"NaN"}}})",
      R"({"observe":{"model":null,"attributes":{"numbers":{"a":-0.1,"b":1e-7},"categories":{"c":""}}}})",
      R"({"retract":{"task":"a","rows":{"features":[[1,2]],"labels":[1],"times":["5"]}}})",
      R"({"recommend":{"task":"a","k":3,"allow":{},"exclude":["x"],"time":"5","wantParts":true}})",
      R"({"updateItems":{"items":[{"item":"x","retired":false,"features":{"numbers":{"a":1}}},{}]}})",
      R"({"listItems":{"items":["x","y"],"start":"1","limit":1,"want_embeddings":true}})",
      R"({"setPrior":{"mode":"MODE_ADD","prior":{"components":{"covariance":[[1,0],[0,1]]}}}})"};
  for (const test::Workload& workload : test::AllWorkloads()) {
    for (const v1::Request& request : workload.Range(0, 2)) {
      Require(util::MessageToJsonString(request, &seeds.emplace_back()).ok(), "a seed is written");
      v1::Request read;
      Require(server::ReadJson(seeds.back(), "a seed", read).ok(), "we take what protobuf writes");
    }
  }
  return seeds;
}

}  // namespace priorstream::fuzz
