#ifndef PRIORSTREAM_GRPC_CALL_H_
#define PRIORSTREAM_GRPC_CALL_H_

#include <grpcpp/alarm.h>
#include <grpcpp/generic/async_generic_service.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "grpc/methods.h"
#include "server/budget.h"
#include "server/workers.h"

// Calls. Everything here belongs to the thread that takes the completion queue's events.
namespace priorstream::rpc {

using server::Clock;

class Call;

// What the calls share.
struct Switchboard {
  server::Gateway& gateway;
  server::Budget& budget;
  grpc::AsyncGenericService& service;
  grpc::ServerCompletionQueue& queue;
  // Those that have begun.
  std::unordered_set<Call*> calls = {};
  // For bytes or a worker, and whether any has been freed since they last tried.
  std::vector<Call*> waiting = {};
  bool freed = false;
  // The calls' part of the budget, and their workers.
  std::size_t held_bytes = 0;
  std::size_t jobs = 0;
  std::optional<Clock::time_point> stopping_since = {};
  // Whether a `Call` is waiting for a caller. One is, until the server has shut down.
  bool listening = false;
  server::Workers workers = {};
};

// One call of any method. As with frames, reading, running and writing overlap, so whatever a
// stream brings during one batch makes up the next. It deletes itself after its last event.
class Call {
 public:
  // A tag of the completion queue.
  struct Event {
    void Happen(bool ok) const { call->Handle(handler, ok); }

    Call* call;
    void (Call::*handler)(bool ok);
  };

  // Makes one that waits for the next caller.
  static void Listen(Switchboard& board);

  // For one that is among those `waiting`.
  void Resume() { Handle(&Call::OnResumed, true); }
  // Checks its deadline, and whether the server is stopping.
  void Sweep(Clock::time_point now);
  // Whether it was let in, and so may have requests to answer.
  bool admitted() const { return admitted_; }

 private:
  // Replies as frames, of which the first `written` bytes have gone.
  struct Output {
    std::string frames;
    server::Room::Lease room;
    std::size_t written = 0;
  };

  explicit Call(Switchboard& board) : board_(board) {}

  void Handle(void (Call::*handler)(bool), bool ok);
  // Returns the tag for an operation that is about to start.
  void* Await(Event& event);

  void OnBegun(bool ok);
  void OnRead(bool ok);
  void OnRun(bool ok);
  void OnWritten(bool ok);
  void OnFinished(bool) {}
  void OnOver(bool ok);
  void OnResumed(bool) { waiting_ = false; }

  absl::Status Admit();
  absl::StatusOr<std::string> Header(const char* name) const;
  void Advance();
  void Dispatch();
  void Read();
  void Write();
  void WriteOnly(std::string_view message);
  void Finish();
  void Wait();
  void Hold();
  // `status` follows the replies to the requests read so far.
  void StopReading(absl::Status status);
  // Ends the call without them.
  void Drop(const std::string& reason, const std::string& detail);
  bool AnsweredAll() const { return !running_ && batch_.empty() && input_.empty(); }
  bool IsWatch() const { return method_->many_replies && !method_->many_requests; }

  Switchboard& board_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  grpc::Alarm run_alarm_;
  Event begun_{this, &Call::OnBegun};
  Event read_{this, &Call::OnRead};
  Event run_{this, &Call::OnRun};
  Event written_{this, &Call::OnWritten};
  Event finished_{this, &Call::OnFinished};
  Event over_{this, &Call::OnOver};
  int awaited_ = 0;

  const Method* method_ = nullptr;
  server::Access access_ = server::Access::kNone;
  // The producer and sequence from the metadata, serialised.
  std::string envelope_;

  grpc::ByteBuffer incoming_;
  std::uint64_t received_ = 0;
  std::string input_;
  Clock::time_point input_arrival_;

  // While `running_`, a worker reads these and writes the last two.
  std::string batch_;
  std::size_t batch_done_ = 0;
  Clock::time_point batch_arrival_;
  server::BatchResult result_;
  std::exception_ptr thrown_;

  std::deque<Output> output_;
  std::size_t output_bytes_ = 0;
  std::size_t held_bytes_ = 0;
  // Of the message being written.
  std::size_t writing_bytes_ = 0;
  // A watch's request, and the last answer to it.
  std::string watched_;
  std::string last_answer_;

  // When the caller's present turn began.
  Clock::time_point since_;
  // Set once no more is read.
  std::optional<absl::Status> ending_;
  bool admitted_ = false;
  bool reading_ = false;
  bool running_ = false;
  bool writing_ = false;
  bool waiting_ = false;
  bool has_written_ = false;
  // Nothing more is started.
  bool ended_ = false;
};

}  // namespace priorstream::rpc

#endif  // PRIORSTREAM_GRPC_CALL_H_
