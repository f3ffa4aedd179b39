#ifndef PRIORSTREAM_LEARN_GROUP_H_
#define PRIORSTREAM_LEARN_GROUP_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "learn/learner.h"

// One model, learned by many processes. Each member runs the model's own `Learner` on its own
// tasks, over a copy of all that tasks share. It writes what it has changed there to one log, and
// makes the changes that the others have written. Those are terms of sums, so their order does not
// matter. What is no sum, such as the prior, one leader learns from the same log and writes back to
// it.
//
// The log is up to the caller. Every copy must hear each of its messages once, in one order.
namespace priorstream::learn {

// As `ResolveOptions`, and refuses by name what a group cannot learn.
absl::StatusOr<v1::ModelOptions> ResolveGroupOptions(v1::ModelOptions options);

class Replica;

class Member {
 public:
  // From `Leader::Checkpoint`, to hear the log from that point on. `id` is random, and not 0.
  // Without a checkpoint it is for `Leader::Make` or `Follow` alone.
  static absl::StatusOr<std::unique_ptr<Member>> Make(const v1::ModelOptions& options,
                                                      std::string_view checkpoint,
                                                      std::uint64_t id);
  // For reading the prior alone, from what `Leader::TakeVersion` gave.
  static absl::StatusOr<std::unique_ptr<Member>> Follow(const v1::ModelOptions& options,
                                                        std::string_view version);
  virtual ~Member() = default;

  // For reading, while nothing else is called.
  virtual const Learner& learner() const = 0;
  virtual std::size_t MemoryBytes() const = 0;
  // Whether it has items or shared columns.
  virtual bool has_tables() const = 0;
  // The names of the coefficients, which can change only with `serial`.
  virtual std::vector<std::string> Coefficients() const = 0;
  virtual std::uint64_t serial() const = 0;
  // The latest event time in the group, or 0.
  virtual double clock() const = 0;

  // The log's next message, which may be its own. Only between reports. After InvalidArgument
  // nothing has changed, and the leader has refused the message too.
  virtual absl::Status Hear(std::string_view message) = 0;
  // Tasks that come from another member may rest on all that the log has so far. So after this call
  // it is not `synced`, until its next report has come back.
  virtual void Sync() = 0;
  virtual bool synced() const = 0;
  // The share of the group's partitions that it has.
  virtual void SetShare(double share) = 0;

  // Whether the request has a name that the group must agree on first. The next report asks for it.
  virtual bool AskFor(const v1::Request& request) = 0;
  // Whether it must hear more before any request, because what it knows is too far out of date.
  virtual bool IsAhead() const = 0;
  // An Observe, Retract, ForgetTask or UpdateItems that need not wait. `host` has the pages and
  // tasks of its partition, and must last until `TakeReports`. `observed` is made that of an
  // Observe. On an error nothing has changed.
  virtual absl::Status Apply(const v1::Request& request, TaskRecord& task, Host& host,
                             v1::Reply& reply, Observation& observed) = 0;
  // Drops from a task's record what only saves time while the task is in memory.
  virtual void Shorten(TaskRecord& task) const = 0;
  // What has happened since the last call, for the log. It may write a last page to a host.
  virtual std::vector<std::string> TakeReports() = 0;

 private:
  friend class Leader;
  virtual std::unique_ptr<Replica> TakeReplica() = 0;
};

class Leader {
 public:
  // An empty value means that the key has none.
  using PartVisitor = absl::FunctionRef<void(std::string_view key, std::string_view value)>;
  using PartScan = absl::FunctionRef<absl::Status(PartVisitor)>;

  // From the parts that `SaveChanges` gave, and a member that has learned nothing and has heard the
  // log up to the same point. With no parts it is new. Either way it has a version to take.
  static absl::StatusOr<std::unique_ptr<Leader>> Make(std::unique_ptr<Member> copy, PartScan saved);
  virtual ~Leader() = default;

  virtual bool has_tables() const = 0;

  // The log's next message. On an error its copy has changed only as every member's does.
  virtual absl::Status Hear(std::string_view message) = 0;
  // A version is taken even if nothing is new, as when a report was lost and its member waits.
  virtual void Repeat() = 0;
  // Takes the steps that are due. Gives a version for the log and the same for `Member::Follow`, or
  // nothing.
  struct Taken {
    std::string message;
    std::string version;
  };
  virtual Taken TakeVersion() = 0;
  // After `TakeVersion`: the parts of the state that have changed since the last call. They are
  // small, since the tables are not among them.
  virtual void SaveChanges(PartVisitor save) = 0;
  // Right after a `TakeVersion` that gave one: all that a new member needs, tables included.
  virtual std::string Checkpoint() const = 0;
};

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_GROUP_H_
