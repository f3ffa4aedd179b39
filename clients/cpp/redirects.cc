#include "redirects.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "api/messages.h"
#include "exchange.h"

namespace priorstream::client {
namespace {

// After this an owner is taken for gone, and the first server is asked again.
constexpr std::chrono::milliseconds kOwnerDeadline = std::chrono::seconds(5);

bool IsRedirect(const v1::Reply& reply) {
  return reply.has_owner() && (reply.owner().moving() || !reply.owner().address().empty());
}

bool IsUnanswered(const v1::Reply& reply) {
  const absl::Status status = StatusOf(reply);
  return absl::IsUnavailable(status) || absl::IsAborted(status) || absl::IsDeadlineExceeded(status);
}

class RedirectedClient final : public Client {
 public:
  RedirectedClient(std::unique_ptr<Client> first, ClientOptions options, Dial dial)
      : first_(std::move(first)), options_(std::move(options)), dial_(std::move(dial)) {}

  void CallMany(std::span<const v1::Request> requests, std::span<v1::Reply> replies) override {
    first_->CallMany(requests, replies);
    std::vector<std::size_t> open;
    for (std::size_t i = 0; i < requests.size(); ++i) {
      if (IsRedirect(replies[i]) && !IsChange(requests[i])) open.push_back(i);
    }
    if (open.empty()) return;

    const std::scoped_lock lock(mutex_);
    const Clock::time_point deadline = DeadlineFromNow(options_);
    for (auto pause = std::chrono::milliseconds(10);;) {
      std::map<std::string, std::vector<std::size_t>> by_owner;
      for (const std::size_t i : open) {
        if (IsRedirect(replies[i])) by_owner[replies[i].owner().address()].push_back(i);
      }
      by_owner.erase("");
      for (const auto& [address, indices] : by_owner) AskOwner(address, indices, requests, replies);
      std::erase_if(open, [&](std::size_t i) { return !IsRedirect(replies[i]); });
      if (open.empty() || Clock::now() + pause >= deadline) return;
      std::this_thread::sleep_for(pause);
      pause = std::min(2 * pause, std::chrono::milliseconds(500));
      Ask(*first_, open, requests, replies);
    }
  }

 private:
  // Keeps the earlier reply where there is no answer, and says whether all had one.
  static bool Ask(Client& client, const std::vector<std::size_t>& indices,
                  std::span<const v1::Request> requests, std::span<v1::Reply> replies) {
    std::vector<v1::Request> asked;
    asked.reserve(indices.size());
    for (const std::size_t i : indices) asked.push_back(requests[i]);
    std::vector<v1::Reply> answers(asked.size());
    client.CallMany(asked, answers);
    const bool all = std::ranges::none_of(answers, IsUnanswered);
    for (std::size_t k = 0; k < indices.size(); ++k) {
      if (!IsUnanswered(answers[k])) replies[indices[k]].Swap(&answers[k]);
    }
    return all;
  }

  void AskOwner(const std::string& address, const std::vector<std::size_t>& indices,
                std::span<const v1::Request> requests, std::span<v1::Reply> replies) {
    std::unique_ptr<Client>& owner = owners_[address];
    if (owner == nullptr) {
      const bool limited = options_.deadline.count() > 0 && options_.deadline < kOwnerDeadline;
      auto dialled = dial_(address, {options_.token, limited ? options_.deadline : kOwnerDeadline,
                                     "", options_.tls_ca});
      if (dialled.ok()) {
        owner = *std::move(dialled);
      } else if (!absl::IsUnavailable(dialled.status())) {
        // Such as a bad certificate, which no wait would cure.
        for (const std::size_t i : indices) {
          replies[i].clear_owner();
          SetError(dialled.status(), replies[i]);
        }
      }
    }
    if (owner == nullptr || !Ask(*owner, indices, requests, replies)) owners_.erase(address);
  }

  const std::unique_ptr<Client> first_;
  const ClientOptions options_;
  const Dial dial_;
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Client>> owners_;
};

}  // namespace

std::unique_ptr<Client> FollowRedirects(std::unique_ptr<Client> first, const ClientOptions& options,
                                        Dial dial) {
  return std::make_unique<RedirectedClient>(std::move(first), options, std::move(dial));
}

}  // namespace priorstream::client
