#include "priorstream/client.h"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "channel.h"
#include "exchange.h"
#include "priorstream/limits.h"
#include "redirects.h"

namespace priorstream {
namespace client {
namespace {

// A model holds its producers' positions, so these two start its numbers afresh.
bool StartsOrEndsModel(const v1::Request& request) {
  return request.has_create_model() || request.has_delete_model();
}

void Fail(const v1::Request& request, const absl::Status& status, v1::Reply& reply) {
  reply.Clear();
  reply.set_id(request.id());
  SetError(status, reply);
}

std::uint64_t PositionIn(const v1::StatsReply& stats, const std::string& name) {
  for (const auto& model : stats.models()) {
    for (const auto& producer : model.producers()) {
      if (producer.name() == name) return producer.sequence();
    }
  }
  return 0;
}

class SocketClient final : public Client {
 public:
  SocketClient(std::string name, Address address, std::unique_ptr<Tls> tls, ClientOptions options)
      : name_(std::move(name)),
        options_(std::move(options)),
        channel_(std::move(address), std::move(tls)) {}

  absl::Status Open() {
    absl::Status status = channel_.Open(DeadlineFromNow(options_));
    if (status.ok()) return status;
    if (absl::IsFailedPrecondition(status)) {
      return {status.code(), absl::StrCat("cannot connect to ", name_, ": ", status.message())};
    }
    return absl::UnavailableError(absl::StrCat("cannot connect to ", name_, ": ", status.message(),
                                               "; check that `priorstream serve` listens there"));
  }

  void CallMany(std::span<const v1::Request> requests, std::span<v1::Reply> replies) override {
    const std::scoped_lock lock(mutex_);
    absl::Status status = CompleteUnsettled();
    std::size_t done = 0;
    while (status.ok() && done < requests.size()) {
      const auto run = NextRun(requests.subspan(done));
      status = LearnPositions(run);
      if (!status.ok()) break;
      done += Send(run, replies.subspan(done, run.size()), status);
    }
    for (; done < requests.size(); ++done) Fail(requests[done], NotSent(status), replies[done]);
  }

 private:
  // A numbered change that the server may or may not have applied.
  struct Unsettled {
    v1::Request request;
    std::uint64_t sequence;
  };

  bool Numbers(const v1::Request& request) const {
    return !options_.producer.empty() && request.producer().empty() && IsChange(request) &&
           !StartsOrEndsModel(request);
  }

  // The leading requests that can be numbered before any of them is answered.
  std::span<const v1::Request> NextRun(std::span<const v1::Request> requests) const {
    if (options_.producer.empty()) return requests;
    const auto last = std::ranges::find_if(requests, StartsOrEndsModel);
    return {requests.begin(), last == requests.end() ? last : last + 1};
  }

  // Asks for the positions that are not known. If Stats refuses a model, as one
  // that does not exist, that refusal answers its changes, and no number is spent.
  absl::Status LearnPositions(std::span<const v1::Request> requests) {
    refusals_.clear();
    for (const v1::Request& request : requests) {
      const std::string& model = ModelOf(request);
      if (!Numbers(request) || positions_.contains(model) || refusals_.contains(model)) continue;
      v1::Request question;
      question.mutable_stats()->set_model(model);
      v1::Reply reply;
      Outgoing outgoing{&question, &reply};
      RETURN_IF_ERROR(Exchange(channel_, options_, {&outgoing, 1}));
      if (reply.code() == 0) {
        positions_[model] = PositionIn(reply.stats(), options_.producer);
      } else {
        refusals_[model] = StatusOf(reply);
      }
    }
    return absl::OkStatus();
  }

  // Checked before numbering, so that a request that cannot be sent leaves no gap.
  absl::Status CheckSendable(const v1::Request& request) const {
    if (!unsettled_.empty() && Numbers(request)) return held_up_;
    const auto refusal = refusals_.find(ModelOf(request));
    if (refusal != refusals_.end() && Numbers(request)) return refusal->second;
    constexpr std::size_t kEnvelopeBytes = 32;
    const std::size_t size =
        request.ByteSizeLong() + options_.token.size() + options_.producer.size() + kEnvelopeBytes;
    if (size <= limits::kFrameBytes) return absl::OkStatus();
    return absl::InvalidArgumentError(
        absl::StrCat("a request of ", size, " bytes is above the frame limit of ",
                     limits::kFrameBytes, "; put fewer rows in one request"));
  }

  // Returns how many replies it filled in. Sets `status` if there is no going on.
  std::size_t Send(std::span<const v1::Request> requests, std::span<v1::Reply> replies,
                   absl::Status& status) {
    std::vector<Outgoing> batch;
    batch.reserve(requests.size());
    for (std::size_t i = 0; i < requests.size(); ++i) {
      const v1::Request& request = requests[i];
      if (const absl::Status sendable = CheckSendable(request); !sendable.ok()) {
        Fail(request, sendable, replies[i]);
        continue;
      }
      batch.push_back(
          {&request, &replies[i], Numbers(request) ? ++positions_[ModelOf(request)] : 0});
    }
    status = Exchange(channel_, options_, batch);
    for (const Outgoing& outgoing : batch) {
      // The server could not read this one, as for text that is not UTF-8, and ran
      // none after it. Those are numbered afresh, so that it fails alone.
      if (!outgoing.answered && absl::IsInvalidArgument(status)) {
        Fail(*outgoing.request, std::exchange(status, {}), *outgoing.reply);
        positions_.clear();
        return static_cast<std::size_t>(outgoing.request - requests.data()) + 1;
      }
      Conclude(outgoing, status);
    }
    return requests.size();
  }

  void Conclude(const Outgoing& outgoing, const absl::Status& failure) {
    const v1::Request& request = *outgoing.request;
    v1::Reply& reply = *outgoing.reply;
    const bool numbered = outgoing.sequence != 0;
    if (!outgoing.answered) {
      Fail(request, outgoing.sends == 0 ? NotSent(failure) : InDoubt(failure, outgoing), reply);
      if (numbered && outgoing.sends > 0) unsettled_.push_back({request, outgoing.sequence});
    } else if (numbered && reply.duplicate() && outgoing.sends == 1) {
      Fail(request,
           absl::FailedPreconditionError(absl::StrCat(
               "not applied: another client used sequence ", outgoing.sequence, " of producer ",
               Quote(options_.producer), "; give each client a name of its own")),
           reply);
    }
    // Whether a failed request used up its number is for the server to say.
    if ((numbered && reply.code() != 0) || StartsOrEndsModel(request)) {
      positions_.erase(ModelOf(request));
    }
  }

  // A request in doubt may still be queued on the server. If its number went to
  // another, either of the two could be the one to be dropped as a duplicate.
  absl::Status CompleteUnsettled() {
    if (unsettled_.empty()) return absl::OkStatus();
    std::vector<v1::Reply> replies(unsettled_.size());
    std::vector<Outgoing> batch;
    batch.reserve(unsettled_.size());
    for (const Unsettled& change : unsettled_) {
      batch.push_back({&change.request, &replies[batch.size()], change.sequence});
    }
    absl::Status status = Exchange(channel_, options_, batch);
    if (absl::IsInvalidArgument(status)) {
      // One cannot be read, so neither it nor those after it can ever be applied.
      unsettled_.clear();
      positions_.clear();
      return absl::FailedPreconditionError(
          absl::StrCat("changes left over from an earlier call were dropped: ", status.message()));
    }
    for (const Outgoing& outgoing : batch) {
      if (!outgoing.answered) break;
      // A server that cannot store a change leaves its number unused.
      held_up_ = StatusOf(*outgoing.reply);
      if (absl::IsUnavailable(held_up_)) break;
      if (!held_up_.ok() && status.ok()) {
        status = absl::FailedPreconditionError(absl::StrCat(
            "a change left over from an earlier call was refused: ", held_up_.message()));
      }
      positions_.erase(ModelOf(*outgoing.request));
      unsettled_.pop_front();
    }
    return status;
  }

  absl::Status NotSent(const absl::Status& failure) const {
    const bool unreachable = absl::IsDeadlineExceeded(failure) || absl::IsAborted(failure);
    return {unreachable ? absl::StatusCode::kUnavailable : failure.code(),
            absl::StrCat(name_, ": ", failure.message(), "; the request was not run")};
  }

  absl::Status InDoubt(const absl::Status& failure, const Outgoing& outgoing) const {
    std::string message = absl::StrCat(name_, ": ", failure.message());
    if (outgoing.sequence != 0) {
      message += "; the next call completes this change, so do not send it again";
    } else if (IsChange(*outgoing.request)) {
      message += "; this change may or may not have been applied";
    }
    return {absl::IsDeadlineExceeded(failure) ? failure.code() : absl::StatusCode::kAborted,
            message};
  }

  const std::string name_;
  const ClientOptions options_;
  std::mutex mutex_;
  Channel channel_;
  // The last sequence number given out for each model, where it is known.
  std::map<std::string, std::uint64_t> positions_;
  std::map<std::string, absl::Status> refusals_;
  std::deque<Unsettled> unsettled_;
  // Why the server would not take the first of those. Reads go on meanwhile.
  absl::Status held_up_;
};

absl::StatusOr<std::unique_ptr<Client>> ConnectTo(const std::string& address,
                                                  const ClientOptions& options) {
  ASSIGN_OR_RETURN(Address parsed, ParseAddress(address));
  std::unique_ptr<Tls> tls;
  if (parsed.tls || !options.tls_ca.empty()) {
    if (!parsed.path.empty()) {
      return absl::InvalidArgumentError("a Unix socket has no TLS, so it takes no CA file");
    }
    ASSIGN_OR_RETURN(tls, Tls::Make(parsed.host, options.tls_ca));
  }
  auto client = std::make_unique<SocketClient>(address, std::move(parsed), std::move(tls), options);
  RETURN_IF_ERROR(client->Open());
  return client;
}

}  // namespace
}  // namespace client

absl::StatusOr<std::unique_ptr<Client>> Client::Connect(const std::string& address,
                                                        const ClientOptions& options) {
  if (options.deadline.count() < 0) {
    return absl::InvalidArgumentError(absl::StrCat("deadline = ", options.deadline.count(),
                                                   " ms is negative; use 0 for no limit"));
  }
  ASSIGN_OR_RETURN(auto first, client::ConnectTo(address, options));
  // Whatever address a worker names, the token never leaves TLS.
  const auto dial = [tls = address.starts_with(kTlsScheme)](const std::string& owner,
                                                            const ClientOptions& settings) {
    const bool plain = tls && !owner.starts_with(kTlsScheme);
    return client::ConnectTo(plain ? kTlsScheme + owner : owner, settings);
  };
  return client::FollowRedirects(std::move(first), options, dial);
}

}  // namespace priorstream
