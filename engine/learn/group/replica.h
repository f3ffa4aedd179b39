#ifndef PRIORSTREAM_LEARN_GROUP_REPLICA_H_
#define PRIORSTREAM_LEARN_GROUP_REPLICA_H_

#include <memory>
#include <string>
#include <string_view>

#include "learn/group/peer.h"
#include "learn/shared_table.h"
#include "learn/wide/effect_table.h"

namespace priorstream::learn {

// One copy of all that a group's tasks share: a learner and its tables.
class Replica {
 public:
  // From what `Checkpoint` gave, or new. `version` gets the one that it was given.
  static absl::StatusOr<std::unique_ptr<Replica>> Make(const v1::ModelOptions& options,
                                                       std::string_view checkpoint,
                                                       exchange::Version& version);
  std::string Checkpoint(const exchange::Version& version) const;

  const v1::ModelOptions& options() const { return options_; }
  Learner& learner() const { return *learner_; }
  Peer& peer() const { return *learner_->peer(); }
  const SharedTable& items() const { return items_; }
  std::size_t MemoryBytes() const;

  // Where the learner's changes are noted, or null.
  void set_outbox(Outbox* outbox);
  // Makes the changes of a report, but for those that it has made already if the report is its
  // `own`. On an error nothing has changed.
  absl::Status Hear(const exchange::Report& report, bool own);

 private:
  explicit Replica(v1::ModelOptions options) : options_(std::move(options)) {}
  absl::Status Load(std::string_view checkpoint, exchange::Version& version);

  const v1::ModelOptions options_;
  SharedTable items_;
  wide::EffectTable effects_;
  std::unique_ptr<Learner> learner_;
};

absl::StatusOr<exchange::Report> ParseReport(std::string_view message);

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_GROUP_REPLICA_H_
