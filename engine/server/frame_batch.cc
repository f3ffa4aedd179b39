#include "server/frame_batch.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/frame.h"
#include "api/messages.h"
#include "api/reuse.h"
#include "priorstream/limits.h"
#include "server/access.h"
#include "server/prescan.h"

namespace priorstream::server {
namespace {

constexpr std::size_t kBatchRequests = 4096;

std::size_t PredictionBytes(const v1::Rows& rows, int quantiles) {
  const auto count = std::max<std::size_t>(
      rows.count(), std::max({rows.labels_size(), rows.named_size(), rows.items_size(),
                              rows.weights_size(), rows.offsets_size(), rows.times_size()}));
  const std::size_t at_most = count > 0 ? count : rows.features_size() + rows.losses_size();
  return at_most * (4 + static_cast<std::size_t>(quantiles)) * sizeof(double);
}

// Roughly the most that the reply can take. A short request can have a long
// reply, so a batch is bounded by this and not only by its own size.
std::size_t ReplyBytes(const v1::Request& request) {
  constexpr std::size_t kMatrix = sizeof(double) * limits::kFeatures * limits::kFeatures;
  const v1::ObserveRequest& observe = request.observe();
  const v1::PredictRequest& predict = request.predict();
  switch (request.verb_case()) {
    case v1::Request::kObserve:
      return PredictionBytes(observe.rows(), observe.quantiles_size()) +
             PredictionBytes(observe.queries(), observe.quantiles_size()) +
             (observe.want_posterior() ? kMatrix : 0);
    case v1::Request::kPredict:
      return PredictionBytes(predict.rows(), predict.quantiles_size()) +
             (predict.want_posterior() ? kMatrix : 0);
    case v1::Request::kRank:
      return PredictionBytes(request.rank().candidates(), 0);
    case v1::Request::kForgetTask:
      return 0;
    case v1::Request::kGetPrior:
      return limits::kComponents * kMatrix;
    default:
      return 2 * kMatrix;
  }
}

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
  Batch(Gateway& gateway, Clock::time_point arrival) : gateway_(gateway), arrival_(arrival) {}

  // Returns false if the message is not a request.
  bool Add(std::string_view message) {
    ++count_;
    const std::optional<Credentials> credentials = ReadCredentials(message);
    if (!credentials) return false;
    const absl::Status admission =
        TokenAdmits(gateway_.options(), credentials->token)
            ? CheckEntries(message)
            : absl::UnauthenticatedError(
                  "the token is missing or wrong; put the server's in every request");
    if (!admission.ok()) {
      Refuse(credentials->id, v1::Request::VERB_NOT_SET, admission);
      return true;
    }
    const std::size_t place = waiting_;
    messages_.Expect(place, message.size());
    v1::Request& request = messages_.requests[place];
    if (!ParseReusing(message, request)) {
      request.Clear();
      return false;
    }
    result_.admitted = true;
    if (const absl::Status status = gateway_.Prepare(request); !status.ok()) {
      Refuse(request.id(), request.verb_case(), status);
      return true;
    }
    const std::size_t reply_bytes = ReplyBytes(request);
    reply_bytes_ += reply_bytes;
    // Names and items take far more to hold than to send.
    const bool plain = request.has_observe() && request.observe().rows().named().empty() &&
                       request.observe().rows().items().empty() && !request.observe().has_queries();
    messages_.Expect(place, (plain ? 1 : 64) * message.size() + reply_bytes);
    if (!plain) messages_.replies[place].Clear();
    ++waiting_;
    return true;
  }

  bool Full(std::size_t reply_bytes) const {
    return count_ >= kBatchRequests || reply_bytes_ >= reply_bytes;
  }

  BatchResult Finish() {
    Flush();
    gateway_.spare().Return(std::move(messages_));
    return std::move(result_);
  }

 private:
  void Refuse(std::uint64_t id, v1::Request::VerbCase verb, const absl::Status& status) {
    Flush();
    gateway_.CountRefusal(verb, status);
    v1::Reply reply;
    reply.set_id(id);
    SetError(status, reply);
    AppendReply(reply, result_.replies);
  }

  void Flush() {
    const std::span replies = std::span(messages_.replies).first(waiting_);
    gateway_.Run(std::span(messages_.requests).first(waiting_), replies, arrival_);
    for (v1::Reply& reply : replies) AppendReply(reply, result_.replies);
    waiting_ = 0;
  }

  Gateway& gateway_;
  Clock::time_point arrival_;
  // The first `waiting_` are to be run.
  Messages messages_ = gateway_.spare().Take();
  std::size_t waiting_ = 0;
  std::size_t count_ = 0;
  std::size_t reply_bytes_ = 0;
  BatchResult result_;
};

}  // namespace

BatchResult RunFrames(Gateway& gateway, std::string_view frames, std::size_t reply_bytes,
                      Clock::time_point arrival) {
  Batch batch(gateway, arrival);
  std::string_view rest = frames;
  bool well_formed = true;
  while (well_formed && !rest.empty() && !batch.Full(reply_bytes)) {
    const auto message = TakeFrame(rest).value_or(std::nullopt);
    well_formed = message && batch.Add(*message);
  }
  BatchResult result = batch.Finish();
  result.consumed = frames.size() - rest.size();
  if (!well_formed) {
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
