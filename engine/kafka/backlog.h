#ifndef PRIORSTREAM_KAFKA_BACKLOG_H_
#define PRIORSTREAM_KAFKA_BACKLOG_H_

#include <cstddef>
#include <deque>
#include <map>

#include "absl/functional/function_ref.h"
#include "kafka/reader.h"

namespace priorstream::kafka {

// The messages of the input that are read and not yet learned. Kafka gives a long run of one
// partition and then of the next. This gives them back roughly in order of their timestamps, and
// each partition's in their own order.
class Backlog {
 public:
  bool empty() const { return bytes_ == 0; }
  // Roughly, in memory.
  std::size_t bytes() const { return bytes_; }

  void Add(Message message);
  void Drop(int partition);
  // It is not empty. `Pop` removes the message that `Next` last gave.
  Message& Next();
  void Pop();

  // Visits those that have not been visited and, if `again`, those for which `visit` last said so.
  void Examine(bool again, absl::FunctionRef<bool(Message&)> visit);

 private:
  struct Waiting {
    Message message;
    bool again = false;
  };
  struct Queue {
    std::deque<Waiting> messages;
    std::size_t examined = 0;
  };

  std::map<int, Queue> queues_;
  std::size_t bytes_ = 0;
  // The partition whose turn it is, for so many more messages.
  Queue* turn_ = nullptr;
  int left_ = 0;
  // False if no message is to be visited again.
  bool any_again_ = false;
};

}  // namespace priorstream::kafka

#endif  // PRIORSTREAM_KAFKA_BACKLOG_H_
