#include "kafka/backlog.h"

#include <utility>

namespace priorstream::kafka {
namespace {

std::size_t Footprint(const Message& message) { return 384 + message.value().size(); }

}  // namespace

void Backlog::Add(Message message) {
  bytes_ += Footprint(message);
  Queue& queue = queues_[message.partition()];
  queue.messages.push_back({std::move(message)});
}

void Backlog::Drop(int partition) {
  for (const Waiting& waiting : queues_[partition].messages) bytes_ -= Footprint(waiting.message);
  queues_.erase(partition);
  left_ = 0;
}

Message& Backlog::Next() {
  // A change of partition costs a little.
  constexpr int kTurn = 32;
  if (left_ == 0 || turn_->messages.empty()) {
    const auto time = [](const Queue& queue) { return queue.messages.front().message.timestamp(); };
    turn_ = nullptr;
    for (auto& [partition, queue] : queues_) {
      if (!queue.messages.empty() && (turn_ == nullptr || time(queue) < time(*turn_)))
        turn_ = &queue;
    }
    left_ = kTurn;
  }
  return turn_->messages.front().message;
}

void Backlog::Pop() {
  bytes_ -= Footprint(turn_->messages.front().message);
  turn_->messages.pop_front();
  turn_->examined -= turn_->examined > 0 ? 1 : 0;
  --left_;
}

void Backlog::Examine(bool again, absl::FunctionRef<bool(Message&)> visit) {
  again = again && std::exchange(any_again_, false);
  for (auto& [partition, queue] : queues_) {
    const std::size_t examined = std::exchange(queue.examined, queue.messages.size());
    for (std::size_t at = again ? 0 : examined; at < queue.messages.size(); ++at) {
      Waiting& waiting = queue.messages[at];
      if (at >= examined || waiting.again) waiting.again = visit(waiting.message);
      any_again_ = any_again_ || waiting.again;
    }
  }
}

}  // namespace priorstream::kafka
