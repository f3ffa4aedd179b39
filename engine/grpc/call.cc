#include "grpc/call.h"

#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/frame.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "priorstream/limits.h"
#include "server/producer_headers.h"
#include "server/stop_grace.h"

namespace priorstream::rpc {
namespace {

using std::chrono::milliseconds;

// gRPC does not tell how far a message has gone, so each of these has one stall timeout.
constexpr std::size_t kBytesPerStall = std::size_t{4} << 20;
constexpr auto kWatchPeriod = std::chrono::seconds(1);

// Clients drop a status whose metadata, in which a byte may take three, is above 8 KiB.
grpc::Status ToGrpc(const absl::Status& status) {
  constexpr std::size_t kMostBytes = 2000;
  std::string message(status.message());
  if (message.size() > kMostBytes) {
    std::size_t end = kMostBytes;
    while (end > 0 && (message[end] & 0xC0) == 0x80) --end;
    message = message.substr(0, end) + "...";
  }
  return {static_cast<grpc::StatusCode>(status.code()), message};
}

grpc::ByteBuffer BufferOf(std::string_view message) {
  const grpc::Slice slice(message.data(), message.size());
  return {&slice, 1};
}

absl::Status Stopping() {
  return absl::UnavailableError("the server is stopping; a request without a reply was not run");
}

}  // namespace

void Call::Listen(Switchboard& board) {
  auto* call = new Call(board);
  // It comes only if the call begins, and is counted then.
  call->context_.AsyncNotifyWhenDone(&call->over_);
  board.service.RequestCall(&call->context_, &call->stream_, &board.queue, &board.queue,
                            call->Await(call->begun_));
  board.listening = true;
}

void* Call::Await(Event& event) {
  ++awaited_;
  return &event;
}

void Call::Handle(void (Call::*handler)(bool), bool ok) {
  try {
    (this->*handler)(ok);
    if (!ended_) Advance();
  } catch (const std::exception& error) {
    Drop("failed", absl::StrCat("the server failed while serving it: ", error.what()));
  }
  Hold();
  if (--awaited_ > 0) return;
  board_.calls.erase(this);
  delete this;
}

void Call::OnBegun(bool ok) {
  board_.listening = false;
  ended_ = !ok;
  if (!ok) return;
  Await(over_);
  Listen(board_);
  board_.calls.insert(this);
  since_ = Clock::now();
  const absl::Status status = Admit();
  admitted_ = status.ok();
  if (admitted_) return;
  board_.gateway.CountRefusal(v1::Request::VERB_NOT_SET, status);
  StopReading(status);
}

absl::Status Call::Admit() {
  method_ = FindMethod(context_.method());
  if (method_ == nullptr) {
    return absl::UnimplementedError("there is no method " + Quote(context_.method()));
  }
  if (board_.stopping_since) return Stopping();
  if (method_->kind != Method::Kind::kVerbs) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string authorization, Header("authorization"));
  access_ = server::AccessOf(board_.gateway.options(), server::BearerToken(authorization));
  if (access_ == server::Access::kNone) {
    return absl::UnauthenticatedError(
        "the token is missing or wrong; send the metadata authorization: Bearer TOKEN");
  }
  ASSIGN_OR_RETURN(const std::string producer, Header("priorstream-producer"));
  ASSIGN_OR_RETURN(const std::string sequence, Header("priorstream-sequence"));
  if (producer.empty() && sequence.empty()) return absl::OkStatus();
  if (!method_->is_bare()) {
    return absl::InvalidArgumentError(
        "this method takes no producer or sequence in its metadata; put them in each Request of "
        "Call or CallStream");
  }
  v1::Request envelope;
  RETURN_IF_ERROR(server::ReadProducer(producer, sequence, envelope));
  envelope_ = envelope.SerializeAsString();
  return absl::OkStatus();
}

absl::StatusOr<std::string> Call::Header(const char* name) const {
  const auto [first, end] = context_.client_metadata().equal_range(name);
  if (first == end) return "";
  for (auto other = first; other != end; ++other) {
    if (other->second == first->second) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("the metadata ", name, " is given twice, with different values"));
  }
  return std::string(first->second.data(), first->second.size());
}

void Call::Advance() {
  Dispatch();
  Write();
  if (ended_) return;
  if (!ending_) return Read();
  const bool watching = ending_->ok() && IsWatch();
  if (AnsweredAll() && output_.empty() && !watching) Finish();
}

// A message's size is known only once it has come. So while the budget is spent, the calls together
// go on as one connection would.
void Call::Read() {
  Hold();
  const std::size_t per_peer = board_.gateway.options().max_peer_bytes;
  if (reading_ || held_bytes_ >= per_peer) return;
  if (board_.budget.spent() && board_.held_bytes >= per_peer &&
      method_->kind != Method::Kind::kHealth) {
    return Wait();
  }
  reading_ = true;
  if (!writing_) since_ = Clock::now();
  stream_.Read(&incoming_, Await(read_));
}

void Call::OnRead(bool ok) {
  reading_ = false;
  if (ending_ || ended_) return;
  if (!ok) {
    return StopReading(method_->many_requests
                           ? absl::OkStatus()
                           : absl::InvalidArgumentError("the call has no request"));
  }
  std::vector<grpc::Slice> slices;
  if (!incoming_.Dump(&slices).ok()) {
    return StopReading(absl::InvalidArgumentError("a message cannot be read"));
  }
  if (incoming_.Length() + envelope_.size() + kWrappingBytes > limits::kFrameBytes) {
    return StopReading(absl::ResourceExhaustedError(
        absl::StrCat("with its envelope, a message is above the limit of ", limits::kFrameBytes,
                     " bytes; put fewer rows in one request")));
  }
  if (input_.empty()) input_arrival_ = Clock::now();
  AppendFrameHead(*method_, ++received_, envelope_, incoming_.Length(), input_);
  input_.reserve(input_.size() + incoming_.Length());
  for (const grpc::Slice& slice : slices) {
    input_.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
  }
  incoming_.Clear();
  if (IsWatch()) watched_ = input_;
  if (!method_->many_requests) StopReading(absl::OkStatus());
}

void Call::Dispatch() {
  const server::ServerOptions& options = board_.gateway.options();
  const bool spent = board_.budget.spent();
  if (running_ || AnsweredAll() || output_bytes_ >= options.max_peer_bytes) return;
  if (!output_.empty() && spent) return;
  // A connection has many calls, so its limit alone would not bound the threads.
  if (board_.jobs >= options.max_connections) return Wait();
  if (batch_.empty()) {
    batch_.swap(input_);
    batch_arrival_ = input_arrival_;
  }
  auto work = [this, room = spent ? server::Budget::kAlwaysAllowed : limits::kFrameBytes] {
    try {
      result_ = RunMethod(*method_, board_.gateway, access_,
                          std::string_view(batch_).substr(batch_done_), room, batch_arrival_);
    } catch (const std::exception&) {
      thrown_ = std::current_exception();
    }
  };
  auto announce = [this] { run_alarm_.Set(&board_.queue, gpr_time_0(GPR_CLOCK_MONOTONIC), &run_); };
  board_.workers.Submit({work, announce});
  Await(run_);
  running_ = true;
  ++board_.jobs;
}

void Call::OnRun(bool) {
  running_ = false;
  --board_.jobs;
  board_.freed = true;
  server::BatchResult result = std::move(result_);
  if (thrown_) std::rethrow_exception(thrown_);
  if (ended_) return;
  if (!writing_) since_ = Clock::now();
  batch_done_ += result.consumed;
  if (!result.malformed.ok()) {
    input_.clear();
    batch_done_ = batch_.size();
    ending_ = result.malformed;
  }
  if (batch_done_ == batch_.size()) {
    std::string().swap(batch_);
    batch_done_ = 0;
  }
  if (IsWatch() && std::exchange(last_answer_, result.replies) == result.replies) return;
  if (result.replies.empty()) return;
  output_bytes_ += result.replies.size();
  output_.push_back({std::move(result.replies), std::move(result.room)});
}

void Call::Write() {
  if (writing_ || output_.empty()) return;
  Output& output = output_.front();
  std::string_view rest = std::string_view(output.frames).substr(output.written);
  const std::string_view message = **TakeFrame(rest);
  output.written = output.frames.size() - rest.size();
  writing_bytes_ = message.size();
  if (!method_->many_replies) return WriteOnly(message);
  grpc::WriteOptions options;
  // A batch's replies leave together. The first write carries the metadata, and would never
  // complete if it were held back.
  if (std::exchange(has_written_, true) && !rest.empty()) options.set_buffer_hint();
  const grpc::ByteBuffer buffer = BufferOf(message);
  writing_ = true;
  stream_.Write(buffer, options, Await(written_));
}

void Call::WriteOnly(std::string_view message) {
  v1::Reply rest;
  if (method_->is_bare()) message = SplitReply(message, method_->verb, rest);
  if (rest.duplicate()) context_.AddTrailingMetadata("priorstream-duplicate", "true");
  if (rest.has_owner()) {
    context_.AddTrailingMetadata("priorstream-owner-bin", rest.owner().SerializeAsString());
  }
  if (rest.code() != 0) {
    ending_ = StatusOf(rest);
    return Finish();
  }
  const grpc::ByteBuffer buffer = BufferOf(message);
  // The room is kept for gRPC's copy.
  std::string().swap(output_.front().frames);
  writing_ = ended_ = true;
  stream_.WriteAndFinish(buffer, {}, grpc::Status::OK, Await(written_));
}

void Call::OnWritten(bool ok) {
  writing_ = false;
  if (!ok) ended_ = true;
  if (ended_) return;
  if (!board_.stopping_since) since_ = Clock::now();
  if (output_.front().written < output_.front().frames.size()) return;
  output_bytes_ -= output_.front().written;
  output_.pop_front();
}

void Call::Finish() {
  const grpc::Status status = ToGrpc(*ending_);
  ended_ = true;
  stream_.Finish(status, Await(finished_));
}

void Call::OnOver(bool) { ended_ = true; }

void Call::Wait() {
  if (waiting_) return;
  board_.waiting.push_back(this);
  waiting_ = true;
  ++awaited_;
}

void Call::Hold() {
  if (ended_) {
    std::string().swap(input_);
    if (!running_) std::string().swap(batch_);
    // Its own worker may be waiting for this room.
    if (!writing_) output_.clear();
    if (!writing_) output_bytes_ = 0;
  }
  const std::size_t now = input_.size() + batch_.size() + output_bytes_;
  const std::size_t before = std::exchange(held_bytes_, now);
  board_.budget.Replace(before, now);
  board_.held_bytes += now - before;
  if (now < before) board_.freed = true;
}

void Call::StopReading(absl::Status status) { ending_ = std::move(status); }

void Call::Drop(const std::string& reason, const std::string& detail) {
  ended_ = true;
  since_ = Clock::time_point::max();
  context_.TryCancel();
  board_.gateway.ReportDrop("a gRPC call of " + Quote(context_.method()), reason, detail);
}

void Call::Sweep(Clock::time_point now) {
  const server::ServerOptions& options = board_.gateway.options();
  const std::optional<Clock::time_point>& stopping = board_.stopping_since;
  const auto passed = [&](milliseconds limit) {
    return limit.count() > 0 && now - limit >= since_;
  };
  if (writing_) {
    milliseconds limit = options.stall_timeout * (1 + writing_bytes_ / kBytesPerStall);
    if (stopping) limit = server::WhileStopping(limit, now - *stopping >= server::kStopGrace);
    if (passed(limit)) {
      return Drop("stalled", absl::StrCat("it left replies unread for ", limit.count(), " ms"));
    }
  }
  if (ended_) return;
  const bool quiet = AnsweredAll() && output_.empty();
  const bool watching = ending_ && ending_->ok() && IsWatch();
  const milliseconds idle = access_ == server::Access::kNone && !options.token.empty()
                                ? options.stall_timeout
                                : options.idle_timeout;
  if (stopping && (!ending_ || watching)) {
    StopReading(Stopping());
  } else if (watching && quiet && passed(kWatchPeriod)) {
    input_ = watched_;
  } else if (reading_ && !ending_ && quiet && passed(idle)) {
    const std::string detail = absl::StrCat("it sent no whole request for ", idle.count(), " ms");
    board_.gateway.ReportDrop("a gRPC call of " + Quote(context_.method()), "idle", detail);
    StopReading(absl::UnavailableError("the server ended the call: " + detail));
  } else {
    return;
  }
  Wait();
}

}  // namespace priorstream::rpc
