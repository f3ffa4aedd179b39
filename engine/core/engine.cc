#include "priorstream/engine.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/row_block.h"
#include "api/status_macros.h"
#include "core/checks.h"
#include "core/state.h"
#include "core/tuning.h"
#include "store/backup.h"

namespace priorstream {
namespace core {
namespace {

constexpr int kMostThreads = 256;

absl::Status CheckOptions(const EngineOptions& options) {
  if (options.threads < 1 || options.threads > kMostThreads) {
    return absl::InvalidArgumentError(
        absl::StrCat("threads = ", options.threads, " is outside [1, ", kMostThreads, "]"));
  }
  if (options.max_models < 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("max_models = ", options.max_models, " is less than 1"));
  }
  if (options.memory_budget != 0 && options.data_dir.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("memory_budget = ", options.memory_budget,
                     " needs a data directory to keep cold tasks in; set both or neither"));
  }
  return absl::OkStatus();
}

// Runs requests on the current `State`, and replaces that when the disk fails and
// when it works again. Its thread takes the checkpoints and retries the disk.
class LocalEngine final : public Engine, public BlockService {
 public:
  LocalEngine(const EngineOptions& options, const Tuning& tuning)
      : pool_(options.threads), setting_{options, tuning, &pool_, nullptr, [this] { Wake(); }} {}
  ~LocalEngine() override { LocalEngine::Close().IgnoreError(); }

  absl::Status Start();
  void CallMany(std::span<const v1::Request> requests, std::span<v1::Reply> replies) override;
  bool ObserveBlock(const std::string& model, RowBlock& block) override;
  absl::Status Close() override;

 private:
  // An error if the disk cannot even be read, or the engine is closed.
  absl::StatusOr<std::shared_ptr<State>> current() const;
  void Install(absl::StatusOr<std::shared_ptr<State>> state);

  // Replaces a spoiled state with one that has only what was committed.
  void RollBack(const std::shared_ptr<State>& spoiled);
  // Frees the space that an applied purge or deletion is about.
  void Reclaim(const v1::Request& request, v1::Reply& reply);
  void TryWritingAgain();
  void Wake();
  void Maintain();

  std::unique_ptr<store::Directory> directory_;
  ThreadPool pool_;
  Setting setting_;

  // Shared by the calls in progress, so that `Close` can wait for them.
  std::shared_mutex calls_;
  std::atomic<bool> closing_ = false;
  std::mutex close_mutex_;

  // Held while the state is replaced.
  std::mutex replace_mutex_;
  // Since the disk failed: the end of the changes that were acknowledged.
  std::optional<store::JournalPosition> limit_;

  mutable std::mutex mutex_;
  absl::StatusOr<std::shared_ptr<State>> state_;
  std::condition_variable wakeup_;
  bool woken_ = false;
  // Once no call is left that could wait for a checkpoint.
  std::atomic<bool> stopping_ = false;
  std::thread maintainer_;
};

absl::Status LocalEngine::Start() {
  const EngineOptions& options = setting_.options;
  if (!options.data_dir.empty()) {
    ASSIGN_OR_RETURN(directory_, store::Directory::Open(setting_.tuning.disk, options.data_dir,
                                                        options.create_if_missing));
    setting_.directory = directory_.get();
  }
  ASSIGN_OR_RETURN(auto state, State::Recover(setting_, std::nullopt, absl::OkStatus()));
  // On a disk that is full or read-only, the engine still answers reads.
  if (absl::Status status = state->StartWriting(); absl::IsDataLoss(status)) return status;
  state->Resume();
  Install(std::move(state));
  if (directory_ != nullptr) maintainer_ = std::thread([this] { Maintain(); });
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<State>> LocalEngine::current() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

void LocalEngine::Install(absl::StatusOr<std::shared_ptr<State>> state) {
  const std::lock_guard lock(mutex_);
  std::swap(state_, state);
}

void LocalEngine::CallMany(std::span<const v1::Request> requests, std::span<v1::Reply> replies) {
  const auto refuse_all = [&](const absl::Status& status) {
    for (v1::Reply& reply : replies) SetError(status, reply);
  };
  if (requests.size() != replies.size()) {
    return refuse_all(absl::InvalidArgumentError(absl::StrCat(
        "CallMany got ", requests.size(), " requests and room for ", replies.size(), " replies")));
  }
  std::shared_lock call(calls_, std::defer_lock);
  if (!closing_) call.lock();
  // How many replies, from the front, have to be started afresh.
  std::size_t stale = requests.size();
  while (!requests.empty()) {
    for (std::size_t i = 0; i < stale; ++i) StartReply(requests[i], replies[i]);
    if (!call.owns_lock()) return refuse_all(absl::UnavailableError("the engine is closed"));
    absl::StatusOr<std::shared_ptr<State>> state = current();
    if (!state.ok()) return refuse_all(state.status());

    std::size_t done = 0;
    try {
      done = (*state)->Run(requests, replies);
    } catch (...) {
      if ((*state)->spoiled()) RollBack(*state);
      throw;
    }
    const bool cut_short = done < requests.size() && (*state)->spoiled();
    if (cut_short) RollBack(*state);
    // A state that is replaced keeps the space of its files for as long as it lives.
    state->reset();
    if (done > 0 && Reclaims(requests[done - 1])) Reclaim(requests[done - 1], replies[done - 1]);
    requests = requests.subspan(done);
    replies = replies.subspan(done);
    stale = cut_short ? requests.size() : 0;
  }
}

bool LocalEngine::ObserveBlock(const std::string& model, RowBlock& block) {
  if (closing_) return false;
  const std::shared_lock call(calls_);
  const absl::StatusOr<std::shared_ptr<State>> state = current();
  return state.ok() && (*state)->Observe(model, block);
}

void LocalEngine::RollBack(const std::shared_ptr<State>& spoiled) {
  const std::lock_guard lock(replace_mutex_);
  if (current().value_or(nullptr) != spoiled) return;
  limit_ = spoiled->Stop();
  // Cuts off at once what was written and not acknowledged, if the disk lets it.
  store::Journal::Open(directory_->disk(), directory_->journal_path(), *limit_,
                       setting_.tuning.release)
      .IgnoreError();
  auto state = State::Recover(setting_, limit_, spoiled->refusal());
  // If even the reserve was not enough, writing again at once would go in circles.
  if (state.ok() && !spoiled->cramped() && (*state)->StartWriting().ok()) limit_.reset();
  Install(std::move(state));
  Wake();
}

void LocalEngine::Reclaim(const v1::Request& request, v1::Reply& reply) {
  // A purge also follows a duplicate, whose original may have been cut off before
  // it, and an unknown model, which may have been the last.
  const bool purge = request.has_forget_task();
  if (directory_ == nullptr ||
      !(reply.code() == 0 || (purge && absl::IsNotFound(StatusOf(reply))))) {
    return;
  }
  absl::Status status;
  // If this is what finds the disk full, the second try has the reserve.
  for (int tries = 0; tries < 2; ++tries) {
    const absl::StatusOr<std::shared_ptr<State>> state = current();
    status = !state.ok() ? state.status() : purge ? (*state)->Purge() : (*state)->Checkpoint();
    if (status.ok() && (*state)->cramped()) (*state)->MakeRoom(/*insist=*/!purge, closing_);
    if (state.ok() && (*state)->spoiled()) RollBack(*state);
    if (status.ok()) return;
  }
  if (!purge) return;
  SetError(absl::UnavailableError(
               absl::StrCat("the purge failed after the request was applied (", status.message(),
                            "); send the request again once the disk is in order")),
           reply);
}

void LocalEngine::TryWritingAgain() {
  std::unique_lock lock(replace_mutex_);
  if (const auto state = current(); !state.ok() || (*state)->read_only()) {
    auto recovered =
        State::Recover(setting_, limit_, state.ok() ? (*state)->refusal() : state.status());
    if (!recovered.ok()) return;
    if ((*recovered)->StartWriting().ok()) limit_.reset();
    Install(std::move(recovered));
  }
  const std::shared_ptr<State> state = *current();
  lock.unlock();
  state->MakeRoom(/*insist=*/false, closing_);
}

void LocalEngine::Wake() {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  wakeup_.notify_one();
}

void LocalEngine::Maintain() {
  constexpr std::chrono::milliseconds kLongestDelay = std::chrono::seconds(30);
  std::chrono::milliseconds delay = setting_.tuning.retry_delay;
  while (!stopping_) {
    std::shared_ptr<State> state = current().value_or(nullptr);
    if (state != nullptr) state->Maintain();
    if (state != nullptr && state->spoiled()) {
      RollBack(state);
      continue;
    }
    const bool writing = state != nullptr && state->refusal().ok();
    // A try is cheap for a cramped state, and for another it is a recovery.
    if (writing || (state != nullptr && state->cramped())) delay = setting_.tuning.retry_delay;
    state.reset();

    std::unique_lock lock(mutex_);
    const auto needless = [&] { return stopping_ || (state_.ok() && (*state_)->refusal().ok()); };
    if (writing) {
      wakeup_.wait(lock, [&] { return std::exchange(woken_, false); });
    } else if (!wakeup_.wait_for(lock, delay, needless)) {
      lock.unlock();
      TryWritingAgain();
      delay = std::max(delay, std::min(2 * delay, kLongestDelay));
    }
  }
}

absl::Status LocalEngine::Close() {
  const std::lock_guard once(close_mutex_);
  if (closing_.exchange(true)) return absl::OkStatus();
  const std::lock_guard no_calls(calls_);
  stopping_ = true;
  Wake();
  if (maintainer_.joinable()) maintainer_.join();
  absl::Status status = current().status();
  if (status.ok()) status = (*current())->Finish();
  Install(absl::UnavailableError("the engine is closed"));
  directory_.reset();
  return status;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> OpenEngine(const EngineOptions& options,
                                                   const Tuning& tuning) {
  RETURN_IF_ERROR(CheckOptions(options));
  auto engine = std::make_unique<LocalEngine>(options, tuning);
  RETURN_IF_ERROR(engine->Start());
  return engine;
}

}  // namespace core

absl::StatusOr<std::unique_ptr<Engine>> Engine::Open(const EngineOptions& options) {
  return core::OpenEngine(options, core::Tuning());
}

absl::Status Engine::Restore(const std::string& backup, const std::string& data_dir) {
  return store::RestoreBackup(store::Disk(), backup, data_dir);
}

}  // namespace priorstream
