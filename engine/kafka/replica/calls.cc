#include "kafka/replica/calls.h"

#include <array>
#include <chrono>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"

namespace priorstream::kafka::replica {
namespace {

// A ticket travels as a message's opaque pointer.
void* AsPointer(std::uint64_t ticket) {
  return reinterpret_cast<void*>(ticket);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

void Disarm(v1::Request& request) {
  std::string model = ModelOf(request);
  request.clear_verb();
  request.mutable_forget_task()->set_model(std::move(model));
}

Calls::Calls(const Topic& input)
    : input_(input), prefix_(absl::StrCat(absl::Hex(RandomId()), ".")) {}

absl::StatusOr<std::unique_ptr<Calls>> Calls::Make(const Cluster& cluster, const Topic& input) {
  std::unique_ptr<Calls> calls(new Calls(input));
  Client::Setup setup{RD_KAFKA_PRODUCER,
                      {{"linger.ms", "1"},
                       {"message.timeout.ms", "10000"},
                       {"queue.buffering.max.messages", "10000000"},
                       {"batch.size", absl::StrCat(std::min<std::size_t>(input.room, 1e6))}},
                      {{"enable.idempotence", "true"},
                       {"transactional.id", ""},
                       {"delivery.report.only.error", "true"},
                       {"message.max.bytes", absl::StrCat(32 << 20)}}};
  setup.on_delivery = [self = calls.get()](const rd_kafka_message_t& message) {
    self->Fail(reinterpret_cast<std::uint64_t>(message._private),
               Failure(message.err, "write to topic " + Quote(self->input_.name)),
               rd_kafka_message_status(&message) != RD_KAFKA_MSG_STATUS_NOT_PERSISTED);
  };
  ASSIGN_OR_RETURN(calls->client_, Client::Make(cluster, std::move(setup)));
  return calls;
}

void Calls::Run(std::span<const v1::Request> requests, std::span<v1::Reply> replies) {
  constexpr auto kPatience = std::chrono::seconds(30);
  Caller caller{{}, requests.size()};
  std::unique_lock lock(mutex_);
  const std::uint64_t first = std::exchange(next_ticket_, next_ticket_ + requests.size());
  for (std::size_t i = 0; i < requests.size(); ++i) {
    waiting_.emplace_hint(waiting_.end(), first + i, Waiting{&requests[i], &replies[i], &caller});
  }
  absl::Status status =
      closed_ ? absl::UnavailableError("this worker is stopping") : absl::Status();
  lock.unlock();
  // None overtakes one that was not written.
  for (std::size_t i = 0; i < requests.size(); ++i) {
    if (status.ok()) status = Send(requests[i], first + i);
    if (!status.ok()) Fail(first + i, status, false);
  }
  lock.lock();
  caller.answered.wait_for(lock, kPatience, [&] { return caller.left == 0 || closed_; });
  if (caller.left == 0) return;
  status = absl::UnavailableError(closed_ ? "this worker is stopping"
                                          : "this worker has not read the change back in time");
  lock.unlock();
  for (std::size_t i = 0; i < requests.size(); ++i) Fail(first + i, status, true);
}

absl::Status Calls::Send(const v1::Request& request, std::uint64_t ticket) {
  constexpr std::size_t kHeaderRoom = 128;
  const std::string call = absl::StrCat(prefix_, ticket);
  Owned<rd_kafka_headers_t, rd_kafka_headers_destroy> headers(rd_kafka_headers_new(2));
  rd_kafka_header_add(headers.get(), kCallHeader, -1, call.data(), std::ssize(call));
  std::string_view key = KeyOf(request);
  std::string value = request.SerializeAsString();
  if (key.size() + value.size() + kHeaderRoom > input_.room) {
    const std::string why = absl::StrCat(
        "a request of ", value.size(), " bytes does not fit topic ", Quote(input_.name),
        "; send less at a time, or raise its max.message.bytes and restart the workers");
    rd_kafka_header_add(headers.get(), kRefusalHeader, -1, why.data(), std::ssize(why));
    v1::Request disarmed = request;
    Disarm(disarmed);
    key = "";
    value = disarmed.SerializeAsString();
  }
  const rd_kafka_resp_err_t code = rd_kafka_producev(
      client_->get(), RD_KAFKA_V_TOPIC(input_.name.c_str()), RD_KAFKA_V_PARTITION(0),
      RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY(key.data(), key.size()),
      RD_KAFKA_V_VALUE(value.data(), value.size()), RD_KAFKA_V_HEADERS(headers.get()),
      RD_KAFKA_V_OPAQUE(AsPointer(ticket)), RD_KAFKA_V_END);
  if (std::array<char, 512> why{}; code == RD_KAFKA_RESP_ERR__FATAL) {
    rd_kafka_fatal_error(client_->get(), why.data(), why.size());
    return absl::FailedPreconditionError(
        absl::StrCat("this worker takes no changes until it is restarted: ", why.data()));
  }
  if (code != 0) return Failure(code, "write to topic " + Quote(input_.name));
  std::ignore = headers.release();  // The message has taken them.
  return absl::OkStatus();
}

void Calls::Answer(std::string_view call, const v1::Reply& reply) {
  std::uint64_t ticket = 0;
  if (!call.starts_with(prefix_) ||
      !absl::SimpleAtoi(std::string(call.substr(prefix_.size())), &ticket)) {
    return;
  }
  const std::lock_guard lock(mutex_);
  const auto waiting = waiting_.find(ticket);
  if (waiting == waiting_.end()) return;
  *waiting->second.reply = reply;
  Release(waiting);
}

// Unavailable tells a caller to send it again, which is safe only if it cannot count twice.
void Calls::Fail(std::uint64_t ticket, const absl::Status& status, bool maybe_written) {
  const std::lock_guard lock(mutex_);
  const auto waiting = waiting_.find(ticket);
  if (waiting == waiting_.end()) return;
  v1::Reply& reply = *waiting->second.reply;
  reply.Clear();
  SetError(status, reply);
  if (maybe_written && waiting->second.request->producer().empty()) {
    SetError(absl::DeadlineExceededError(absl::StrCat(
                 status.message(),
                 ". It may yet be applied; only with a producer can it safely be sent again")),
             reply);
  }
  Release(waiting);
}

void Calls::Release(Tickets::iterator waiting) {
  const auto [request, reply, caller] = waiting->second;
  reply->set_id(request->id());
  waiting_.erase(waiting);
  if (--caller->left == 0) caller->answered.notify_one();
}

void Calls::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (const auto& [ticket, waiting] : waiting_) waiting.caller->answered.notify_one();
}

}  // namespace priorstream::kafka::replica
