#include "exchange.h"

#include <algorithm>
#include <deque>
#include <string>
#include <thread>

#include "absl/strings/str_cat.h"
#include "api/frame.h"
#include "api/messages.h"
#include "api/status_macros.h"

namespace priorstream::client {
namespace {

// Small, so that the server starts on the first requests while later ones are
// being serialised.
constexpr std::size_t kSendBytes = std::size_t{128} << 10;
constexpr auto kFirstPause = std::chrono::milliseconds(5);
constexpr auto kLongestPause = std::chrono::milliseconds(500);

bool SafeToSend(const Outgoing& outgoing) {
  const v1::Request& request = *outgoing.request;
  if (outgoing.sends == 0) return true;
  if (!IsChange(request)) return !request.has_backup();
  return outgoing.sequence != 0 || (!request.producer().empty() && request.sequence() != 0);
}

absl::Status NotAServer() {
  return absl::DataLossError(
      "what came back is not a reply; check that this is a priorstream server's --listen address");
}

// Sends a batch over one connection. On the wire a request's id is its position,
// from 1, which leaves id 0 to the server's refusals of the connection itself.
class Attempt {
 public:
  Attempt(Channel& channel, const ClientOptions& options, std::span<Outgoing> batch)
      : channel_(channel), options_(options), batch_(batch) {
    envelope_.set_token(options.token);
  }

  // Each reply moves the deadline on.
  absl::Status Run(Clock::time_point& deadline) {
    if (!channel_.is_open()) RETURN_IF_ERROR(channel_.Open(deadline));
    while (answered_ < batch_.size()) {
      if (written_ == bytes_.size()) RETURN_IF_ERROR(Serialise());
      ASSIGN_OR_RETURN(const std::size_t count,
                       channel_.Transfer(std::string_view(bytes_).substr(written_), deadline));
      written_ += count;
      for (; !ends_.empty() && ends_.front() <= written_; ends_.pop_front()) {
        ++batch_[sent_++].sends;
      }
      const std::size_t before = answered_;
      const absl::Status status = TakeReplies();
      if (answered_ > before) deadline = DeadlineFromNow(options_);
      RETURN_IF_ERROR(status);
    }
    return absl::OkStatus();
  }

  std::size_t answered() const { return answered_; }

 private:
  absl::Status Serialise() {
    bytes_.clear();
    written_ = 0;
    for (std::size_t i = sent_; i < batch_.size() && bytes_.size() < kSendBytes; ++i) {
      envelope_.set_id(i + 1);
      envelope_.set_sequence(batch_[i].sequence);
      envelope_.set_producer(batch_[i].sequence != 0 ? options_.producer : std::string());
      envelope_.SerializeToString(&overrides_);
      RETURN_IF_ERROR(AppendFrame(*batch_[i].request, bytes_, overrides_));
      ends_.push_back(bytes_.size());
    }
    return absl::OkStatus();
  }

  absl::Status TakeReplies() {
    while (answered_ < batch_.size()) {
      const auto next = channel_.NextMessage();
      if (!next.ok()) return NotAServer();
      const std::optional<std::string_view>& message = *next;
      if (!message) break;
      Outgoing& outgoing = batch_[answered_];
      v1::Reply& reply = *outgoing.reply;
      if (!reply.ParseFromArray(message->data(), static_cast<int>(message->size()))) {
        return NotAServer();
      }
      if (reply.id() == 0 && reply.code() != 0) return Refused(reply);
      if (reply.id() != answered_ + 1) return NotAServer();
      if (reply.code() == static_cast<int>(absl::StatusCode::kUnauthenticated)) {
        return Refused(reply);
      }
      reply.set_id(outgoing.request->id());
      outgoing.answered = true;
      ++answered_;
    }
    return absl::OkStatus();
  }

  // The server has run nothing since its last reply.
  absl::Status Refused(const v1::Reply& reply) {
    for (std::size_t i = answered_; i < sent_; ++i) --batch_[i].sends;
    return StatusOf(reply);
  }

  Channel& channel_;
  const ClientOptions& options_;
  std::span<Outgoing> batch_;
  std::size_t sent_ = 0;
  std::size_t answered_ = 0;
  v1::Request envelope_;
  std::string overrides_;
  // Frames being sent, how much of them is written, and where the unsent ones end.
  std::string bytes_;
  std::size_t written_ = 0;
  std::deque<std::size_t> ends_;
};

}  // namespace

Clock::time_point DeadlineFromNow(const ClientOptions& options) {
  constexpr std::chrono::milliseconds kForever = std::chrono::years(100);
  return Clock::now() +
         (options.deadline.count() == 0 ? kForever : std::min(options.deadline, kForever));
}

absl::Status Exchange(Channel& channel, const ClientOptions& options, std::span<Outgoing> batch) {
  channel.CloseIfAbandoned();
  Clock::time_point deadline = DeadlineFromNow(options);
  for (auto pause = kFirstPause; !batch.empty(); pause = std::min(2 * pause, kLongestPause)) {
    Attempt attempt(channel, options, batch);
    absl::Status status = attempt.Run(deadline);
    if (status.ok()) break;
    channel.Close();
    batch = batch.subspan(attempt.answered());
    if (attempt.answered() > 0) pause = kFirstPause;
    const bool broke = absl::IsUnavailable(status);
    if (!broke && !absl::IsDeadlineExceeded(status)) return status;
    if (broke && !std::ranges::all_of(batch, SafeToSend)) {
      return absl::AbortedError(absl::StrCat(
          status.message(), ", and only a change with a producer and a sequence can be resent"));
    }
    if (broke) std::this_thread::sleep_until(std::min(deadline, Clock::now() + pause));
    if (Clock::now() >= deadline) {
      return absl::DeadlineExceededError(absl::StrCat("the deadline of ", options.deadline.count(),
                                                      " ms passed: ", status.message()));
    }
  }
  return absl::OkStatus();
}

}  // namespace priorstream::client
