#include "server/gateway.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "server/access.h"
#include "server/log.h"

namespace priorstream::server {
namespace {

// Whether the operator, and not the caller, has something to put right.
bool IsFault(const absl::Status& status) {
  return absl::IsInternal(status) || absl::IsDataLoss(status) || absl::IsUnavailable(status) ||
         absl::IsResourceExhausted(status) || absl::IsUnknown(status);
}

}  // namespace

absl::Status Gateway::Prepare(v1::Request& request) const {
  request.clear_token();
  if (request.has_backup()) {
    ASSIGN_OR_RETURN(*request.mutable_backup()->mutable_directory(),
                     ConfineBackup(options_, request.backup().directory()));
  }
  return absl::OkStatus();
}

void Gateway::Run(std::span<const v1::Request> requests, std::span<v1::Reply> replies,
                  Clock::time_point arrival) {
  if (requests.empty()) return;
  service_.CallMany(requests, replies);
  const std::chrono::duration<double> elapsed = Clock::now() - arrival;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    metrics_.CountRequest(requests[i].verb_case(), replies[i].code(), elapsed.count());
    LogOutcome(requests[i], replies[i]);
  }
}

void Gateway::CountRefusal(v1::Request::VerbCase verb, const absl::Status& status) {
  metrics_.CountRequest(verb, status.raw_code(), 0);
  if (Logs(Level::kDebug)) Log(Level::kDebug, "refused a request: " + status.ToString());
}

void Gateway::LogOutcome(const v1::Request& request, const v1::Reply& reply) {
  if (reply.code() != 0) {
    const absl::Status status = StatusOf(reply);
    Level level = Level::kDebug;
    // A full disk fails every request of a stream: one line a second tells it.
    if (const auto now = Clock::now(); IsFault(status) && now >= next_fault_line_.load()) {
      next_fault_line_ = now + std::chrono::seconds(1);
      level = Level::kError;
    }
    if (Logs(level)) Log(level, "a request failed: " + status.ToString());
  } else if (reply.create_model().created()) {
    Log(Level::kInfo, "created model " + Quote(ModelOf(request)));
  } else if (reply.has_delete_model()) {
    Log(Level::kInfo, "deleted model " + Quote(ModelOf(request)));
  } else if (reply.has_backup()) {
    Log(Level::kInfo, "made the backup " + Quote(request.backup().directory()));
  }
}

}  // namespace priorstream::server
