#include "capi/serialised.h"

#include <algorithm>
#include <new>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/prescan.h"
#include "api/reuse.h"
#include "api/status_macros.h"
#include "priorstream/limits.h"

namespace priorstream::capi {
namespace {

// So many share a sync, and are held as messages at once.
constexpr std::size_t kBatchRequests = 4096;

absl::Status Parse(std::string_view bytes, v1::Request& request) {
  if (bytes.size() > limits::kFrameBytes) {
    return absl::InvalidArgumentError(absl::StrCat("the request takes ", bytes.size(),
                                                   " bytes, and the limit is ", limits::kFrameBytes,
                                                   "; send fewer rows at once"));
  }
  ASSIGN_OR_RETURN(const Scanned scanned, ScanRequest(bytes));
  if (!ParseReusing(bytes, request)) {
    return absl::InvalidArgumentError(
        "the bytes are not a serialised priorstream.v1.Request, or hold text that is not UTF-8");
  }
  // Neither may be stored.
  if (scanned.has_unknown_fields) request.DiscardUnknownFields();
  request.clear_token();
  return absl::OkStatus();
}

void RunParsed(Service& service, std::span<const v1::Request> requests,
               std::span<v1::Reply> replies) {
  try {
    service.CallMany(requests, replies);
  } catch (const std::exception& thrown) {
    for (std::size_t i = 0; i < requests.size(); ++i) {
      replies[i].set_id(requests[i].id());
      SetError(StatusOfThrown(thrown), replies[i]);
    }
  }
  for (v1::Reply& reply : replies) {
    if (const std::size_t size = reply.ByteSizeLong(); size > limits::kFrameBytes) {
      SetError(absl::OutOfRangeError(absl::StrCat("the request was run, but its reply of ", size,
                                                  " bytes is above the limit of ",
                                                  limits::kFrameBytes, "; ask for less")),
               reply);
    }
  }
}

}  // namespace

void CallSerialised(Service& service, std::span<const std::string_view> requests,
                    const std::function<void(const v1::Reply&)>& on_reply) {
  std::vector<v1::Request> parsed(std::min(requests.size(), kBatchRequests));
  std::vector<v1::Reply> replies(parsed.size());
  std::size_t waiting = 0;
  const auto flush = [&] {
    RunParsed(service, std::span(parsed).first(waiting), std::span(replies).first(waiting));
    for (std::size_t i = 0; i < waiting; ++i) on_reply(replies[i]);
    waiting = 0;
  };
  for (const std::string_view bytes : requests) {
    if (const absl::Status status = Parse(bytes, parsed[waiting]); !status.ok()) {
      parsed[waiting].Clear();
      flush();
      v1::Reply refusal;
      if (const auto envelope = ReadCredentials(bytes.substr(0, limits::kFrameBytes))) {
        refusal.set_id(envelope->id);
      }
      SetError(status, refusal);
      on_reply(refusal);
    } else if (++waiting == kBatchRequests) {
      flush();
    }
  }
  flush();
}

absl::Status StatusOfThrown(const std::exception& thrown) {
  const bool memory = dynamic_cast<const std::bad_alloc*>(&thrown) != nullptr;
  return {memory ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kInternal,
          absl::StrCat(memory ? "out of memory" : thrown.what(),
                       "; a change in this call may or may not have been applied")};
}

}  // namespace priorstream::capi
