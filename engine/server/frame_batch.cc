#include "server/frame_batch.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/frame.h"
#include "api/messages.h"
#include "api/prescan.h"
#include "api/reuse.h"
#include "priorstream/limits.h"
#include "server/access.h"
#include "server/reply_size.h"

namespace priorstream::server {
namespace {

constexpr std::size_t kBatchRequests = 4096;

void AppendReply(v1::Reply& reply, std::string& out) {
  if (AppendFrame(reply, out).ok()) return;
  SetError(absl::OutOfRangeError(absl::StrCat(
               "the request was run, but its reply of ", reply.ByteSizeLong(),
               " bytes is above the frame limit of ", limits::kFrameBytes, "; ask for less")),
           reply);
  AppendFrame(reply, out).IgnoreError();
}

class Batch {
 public:
  Batch(Gateway& gateway, Clock::time_point arrival, std::optional<Access> access)
      : gateway_(gateway), arrival_(arrival), access_(access) {}

  enum class Outcome : std::uint8_t { kTaken, kNoRoom, kMalformed };

  Outcome Add(std::string_view message) {
    const std::optional<Credentials> credentials = ReadCredentials(message);
    if (!credentials) return Outcome::kMalformed;
    const Access access = access_ ? *access_ : AccessOf(gateway_.options(), credentials->token);
    if (access == Access::kNone) {
      return Refuse(credentials->id, v1::Request::VERB_NOT_SET,
                    absl::UnauthenticatedError(
                        "the token is missing or wrong; put the server's in every request, or give "
                        "the command --token-file or $PRIORSTREAM_TOKEN"));
    }
    const absl::StatusOr<Scanned> scanned = ScanRequest(message);
    if (!scanned.ok()) return Refuse(credentials->id, v1::Request::VERB_NOT_SET, scanned.status());
    held_bytes_ += scanned->held_bytes;
    if (!FindRoom(gateway_.request_room(), parsed_, held_bytes_)) return Outcome::kNoRoom;

    const std::size_t place = waiting_;
    messages_.Expect(place, scanned->held_bytes);
    v1::Request& request = messages_.requests[place];
    if (!ParseReusing(message, request)) {
      request.Clear();
      return Outcome::kMalformed;
    }
    // They would be stored, and a later release would replay them with a meaning.
    if (scanned->has_unknown_fields) request.DiscardUnknownFields();
    result_.admitted = true;
    if (const absl::Status status = gateway_.Prepare(request, access); !status.ok()) {
      return Refuse(request.id(), request.verb_case(), status);
    }
    reply_room_ += RoomForReply(request, sizeof(double));
    if (!FindRoom(gateway_.reply_room(), result_.room, reply_room_, IsLikelyLittle(request))) {
      return Outcome::kNoRoom;
    }
    const std::size_t reply_bytes = ReplyBytes(request);
    reply_bytes_ += reply_bytes;
    messages_.Expect(place, scanned->held_bytes + reply_bytes);
    const bool plain = request.has_observe() && request.observe().rows().named().empty() &&
                       !request.observe().has_queries();
    if (!plain) messages_.replies[place].Clear();
    ++waiting_;
    ++count_;
    return Outcome::kTaken;
  }

  bool Full(std::size_t reply_bytes) const {
    return count_ >= kBatchRequests || reply_bytes_ >= reply_bytes;
  }

  BatchResult Finish() {
    Flush();
    gateway_.spare().Return(std::move(messages_));
    result_.room.Shrink(result_.replies.size());
    return std::move(result_);
  }

 private:
  // Only the first request waits. A later one that finds no room starts the next batch.
  bool FindRoom(Room& room, Room::Lease& lease, std::size_t bytes,
                bool likely_little = false) const {
    if (count_ > 0) return room.TryGrow(lease, bytes, arrival_);
    lease = room.Await(bytes, arrival_, likely_little);
    return true;
  }

  Outcome Refuse(std::uint64_t id, v1::Request::VerbCase verb, const absl::Status& status) {
    ++count_;
    Flush();
    gateway_.CountRefusal(verb, status);
    v1::Reply reply;
    reply.set_id(id);
    SetError(status, reply);
    AppendReply(reply, result_.replies);
    return Outcome::kTaken;
  }

  void Flush() {
    const std::span replies = std::span(messages_.replies).first(waiting_);
    gateway_.Run(std::span(messages_.requests).first(waiting_), replies, arrival_);
    for (v1::Reply& reply : replies) AppendReply(reply, result_.replies);
    waiting_ = 0;
  }

  Gateway& gateway_;
  Clock::time_point arrival_;
  std::optional<Access> access_;
  Room::Lease parsed_;
  // The first `waiting_` are to be run.
  Messages messages_ = gateway_.spare().Take();
  std::size_t waiting_ = 0;
  std::size_t count_ = 0;
  std::size_t held_bytes_ = 0;
  std::size_t reply_bytes_ = 0;
  std::size_t reply_room_ = 0;
  BatchResult result_;
};

}  // namespace

BatchResult RunFrames(Gateway& gateway, std::string_view frames, std::size_t reply_bytes,
                      Clock::time_point arrival, std::optional<Access> access) {
  Batch batch(gateway, arrival, access);
  std::string_view rest = frames;
  using Outcome = Batch::Outcome;
  Outcome outcome = Outcome::kTaken;
  while (outcome == Outcome::kTaken && !rest.empty() && !batch.Full(reply_bytes)) {
    std::string_view after = rest;
    const auto message = TakeFrame(after).value_or(std::nullopt);
    outcome = message ? batch.Add(*message) : Outcome::kMalformed;
    if (outcome != Outcome::kNoRoom) rest = after;
  }
  BatchResult result = batch.Finish();
  result.consumed = frames.size() - rest.size();
  if (outcome == Outcome::kMalformed) {
    result.malformed = absl::InvalidArgumentError(
        "a frame does not hold a priorstream.v1.Request; send each one after its length as a "
        "varint, with its strings in UTF-8");
  }
  return result;
}

std::string RefusalFrame(const absl::Status& status) {
  v1::Reply reply;
  SetError(status, reply);
  std::string frame;
  AppendReply(reply, frame);
  return frame;
}

}  // namespace priorstream::server
