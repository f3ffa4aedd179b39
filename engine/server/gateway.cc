#include "server/gateway.h"

#include <algorithm>
#include <exception>
#include <new>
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

absl::Status StatusOfException(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    return absl::ResourceExhaustedError("the server ran out of memory; ask for less at a time");
  }
  return absl::InternalError("the server failed: " + Quote(error.what()));
}

}  // namespace

absl::Status Gateway::Prepare(v1::Request& request, Access access) const {
  RETURN_IF_ERROR(CheckVerb(access, request.verb_case()));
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
  try {
    service_.CallMany(requests, replies);
  } catch (const std::exception& error) {
    if (std::ranges::any_of(requests, IsChange)) throw;
    for (std::size_t i = 0; i < requests.size(); ++i) {
      replies[i].Clear();
      replies[i].set_id(requests[i].id());
      SetError(StatusOfException(error), replies[i]);
    }
  }
  CountRows(requests, replies);
  const std::chrono::duration<double> elapsed = Clock::now() - arrival;
  for (std::size_t i = 0, counted = 0; i < requests.size();) {
    const v1::Request::VerbCase verb = requests[i].verb_case();
    const int code = replies[i].code();
    LogOutcome(requests[i], replies[i]);
    if (++i < requests.size() && requests[i].verb_case() == verb && replies[i].code() == code)
      continue;
    metrics_.CountRequests(verb, code, elapsed.count(), i - std::exchange(counted, i));
  }
}

void Gateway::CountRows(std::span<const v1::Request> requests, std::span<const v1::Reply> replies) {
  RowCounts& counts = metrics_.rows();
  std::uint64_t rows = 0;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const std::string& model = ModelOf(requests[i]);
    const v1::Reply& reply = replies[i];
    if (reply.code() == 0 && !reply.duplicate()) {
      if (reply.has_create_model()) counts.Created(model);
      if (reply.has_delete_model()) counts.Deleted(model);
      if (reply.has_observe()) {
        // A row of weight 0 is only predicted.
        rows += reply.observe().predictions().loss_size() -
                std::ranges::count(requests[i].observe().rows().weights(), 0.0);
      }
    }
    const bool run_ends = i + 1 == requests.size() || ModelOf(requests[i + 1]) != model;
    if (run_ends && rows > 0) counts.Add(model, std::exchange(rows, 0));
  }
}

void Gateway::CountRefusal(v1::Request::VerbCase verb, const absl::Status& status) {
  metrics_.CountRequests(verb, status.raw_code(), 0, 1);
  if (Logs(Level::kDebug)) Log(Level::kDebug, "refused a request: " + status.ToString());
}

void Gateway::ReportDrop(const std::string& name, const std::string& reason,
                         const std::string& detail) {
  metrics_.CountDrop(reason);
  Level level = Level::kDebug;
  // Peers must not be able to fill the log.
  if (const auto now = Clock::now(); reason != "idle" && now >= next_drop_line_.load()) {
    next_drop_line_ = now + std::chrono::seconds(1);
    level = reason == "failed" ? Level::kError : Level::kWarning;
  }
  Log(level, absl::StrCat("dropped ", name, ": ", detail));
}

bool Gateway::Ready() {
  const absl::StatusOr<v1::StatsReply> stats = Stats();
  return stats.ok() && stats->write_failure().empty();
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
