#ifndef PRIORSTREAM_LEARN_GROUP_PEER_H_
#define PRIORSTREAM_LEARN_GROUP_PEER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "learn/group.h"
#include "learn/group/exchange.pb.h"
#include "learn/group/outbox.h"

namespace priorstream::learn {

// Cuts a report into parts of bounded size.
class ReportParts {
 public:
  // The part to add about so many bytes to.
  exchange::Report& Fitting(std::size_t bytes) {
    constexpr std::size_t kMostBytes = 1 << 19;
    if (parts_.empty() || (bytes_ > 0 && bytes_ + bytes > kMostBytes)) {
      parts_.emplace_back();
      bytes_ = 0;
    }
    bytes_ += bytes + 8;
    return parts_.back();
  }
  std::vector<exchange::Report>& all() { return parts_; }

 private:
  std::vector<exchange::Report> parts_;
  std::size_t bytes_ = 0;
};

// What the leader learns for all, from the reports. This one has nothing to learn.
class Lead {
 public:
  virtual ~Lead() = default;

  // The report's notes have been heard. `Absorb` follows if it passes.
  virtual absl::Status Check(const exchange::Report& /*report*/) const { return absl::OkStatus(); }
  virtual void Absorb(const exchange::Report& /*report*/) {}
  // Takes the steps that are due. True if the members should have a new version.
  virtual bool Step() { return false; }
  // Fills in all but the serial.
  virtual void Publish(exchange::Version& /*version*/) {}
  virtual void SaveChanges(exchange::Lead& /*lead*/, Leader::PartVisitor /*save*/) {}
};

// A learner's part in a group: all that `Member` and `Leader` need beside its verbs. Those write a
// note of each change that they make to a table. The defaults are for a learner whose every shared
// change is such a note.
class Peer {
 public:
  virtual ~Peer() = default;

  // Of all copies, as far as this one has heard; and the latest event time.
  virtual std::uint64_t rows() const = 0;
  virtual double clock() const { return 0; }
  // Whether rows change a table.
  virtual bool has_tables() const { return true; }
  virtual std::vector<std::string> Coefficients() const = 0;

  // Another copy's work: its rows are counted, and then each of its notes is heard.
  virtual void Count(std::uint64_t /*rows*/, double /*clock*/) {}
  virtual bool Fits(const exchange::Note& note) const = 0;
  virtual void Hear(const exchange::Note& note) = 0;

  // The rest, but for the last, is for a member. It adopts a version only between reports.
  virtual absl::Status Adopt(const exchange::Version& /*version*/) { return absl::OkStatus(); }
  // Whether the request needs a later version, which the next report asks for. An error if the
  // learner will refuse its names.
  virtual absl::StatusOr<bool> AskFor(const v1::ObserveRequest& /*request*/) { return false; }
  // Whether any row does.
  virtual bool IsSpent() const { return false; }
  // Around the requests of one partition, whose host this is.
  virtual absl::Status Enter(const Host& /*host*/) { return absl::OkStatus(); }
  virtual void Leave(Host& /*host*/) {}
  // Around each request that may change a task.
  virtual void BeginChange(const TaskRecord& /*task*/) {}
  virtual void EndChange(std::string_view /*id*/, const TaskRecord& /*task*/) {}
  virtual void Shorten(TaskRecord& /*task*/) const {}
  // Adds what is new and in no note yet.
  virtual void Report(Outbox& outbox, ReportParts& parts) = 0;

  // From here on it is the leader's copy. `saved` has the parts of `Lead::SaveChanges`.
  virtual absl::StatusOr<std::unique_ptr<Lead>> TakeLead(const exchange::Lead& /*lead*/,
                                                         Leader::PartScan /*saved*/) {
    return std::make_unique<Lead>();
  }
  // What `Learner::Load` needs for a new member, with no task's rows.
  virtual std::string Save() const = 0;
};

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_GROUP_PEER_H_
