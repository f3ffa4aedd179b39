// The scan of a serialised request, against what protobuf's parser makes of it.

#include "api/prescan.h"
#include "fuzz/fuzzer.h"
#include "google/protobuf/stubs/logging.h"
#include "support/workload.h"

namespace priorstream::fuzz {

void TryInput(std::string_view input) {
  const google::protobuf::LogSilencer silence;
  const absl::StatusOr<Scanned> scanned = ScanRequest(input);
  const std::optional<Credentials> credentials = ReadCredentials(input);
  v1::Request request;
  if (!request.ParseFromArray(input.data(), static_cast<int>(input.size()))) return;
  Require(credentials && credentials->id == request.id() && credentials->token == request.token(),
          "protobuf reads the same credentials");

  const std::size_t with_unknown = request.ByteSizeLong();
  request.DiscardUnknownFields();
  Require(CheckEntries(request.SerializeAsString()).ok(), "we take what protobuf writes");
  if (!scanned.ok()) return;
  Require(scanned->has_unknown_fields || request.ByteSizeLong() == with_unknown,
          "nothing is set aside unnoticed");
  Require(
      !scanned->has_unknown_fields || !(request.has_delete_model() || request.has_forget_task()),
      "nothing is destroyed by a request that is not understood");
  Require(request.SpaceUsedLong() <= 1024 + 4 * scanned->held_bytes,
          "the estimate is of the parsed request's order");
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds = {
      test::ParseRequest("id: 1 token: 't' delete_model { model: 'other' }").SerializeAsString(),
      test::ParseRequest("recommend { allow { items: ['a', 'b'] } exclude: 'a' time: 5 }")
          .SerializeAsString(),
      test::ParseRequest("update_items { items { item: 'a' retired: false } items { item: 'b' "
                         "features { numbers { key: 'x' value: 1 } } } }")
          .SerializeAsString()};
  for (const test::Workload& workload : test::AllWorkloads()) {
    for (const v1::Request& request : workload.Range(0, 2)) {
      seeds.push_back(request.SerializeAsString());
    }
  }
  return seeds;
}

}  // namespace priorstream::fuzz
