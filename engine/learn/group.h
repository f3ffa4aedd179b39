#ifndef PRIORSTREAM_LEARN_GROUP_H_
#define PRIORSTREAM_LEARN_GROUP_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "learn/learner.h"

// One hyper-posterior, learned by many processes. Each member solves its own tasks
// under a published version and reports their scores. One leader takes the steps
// and publishes the versions. How the bytes travel is up to the caller, who must
// deliver each report once, and a task's reports in order.
namespace priorstream::learn {

// As `ResolveOptions`, and refuses by name what a group cannot learn. The default
// family is the full Gaussian.
absl::StatusOr<v1::ModelOptions> ResolveGroupOptions(v1::ModelOptions options);

// A learner that stays at a version, for reading.
absl::StatusOr<std::unique_ptr<const Learner>> ReadVersion(const v1::ModelOptions& options,
                                                           std::string_view version);

// Solves tasks under one version.
class Member {
 public:
  static absl::StatusOr<std::unique_ptr<Member>> Make(const v1::ModelOptions& options,
                                                      std::string_view version);
  virtual ~Member() = default;

  // The names of the coefficients.
  virtual std::vector<std::string> Coefficients() const = 0;

  // Whether the request must wait for a later version, which the next reports bring
  // about. It must if it names a new feature, or if this member has run so far ahead
  // that its scores would be taken under a prior that is out of date.
  virtual bool MustWait(const v1::ObserveRequest& request) = 0;
  // On an error nothing has changed.
  virtual absl::Status Observe(const v1::ObserveRequest& request, TaskRecord& task,
                               v1::ObserveReply& reply) = 0;
  // `task` is not empty.
  virtual void Forget(std::string_view id, const TaskRecord& task) = 0;

  // What has happened since the last call, in parts of bounded size.
  virtual std::vector<std::string> TakeReports() = 0;
};

class Leader {
 public:
  // An empty value means that the key has none.
  using PartVisitor = absl::FunctionRef<void(std::string_view key, std::string_view value)>;
  using PartScan = absl::FunctionRef<absl::Status(PartVisitor)>;

  // From the parts that `SaveChanges` gave. With none it is new. Either way it has a
  // version to take.
  static absl::StatusOr<std::unique_ptr<Leader>> Make(const v1::ModelOptions& options,
                                                      PartScan saved);
  virtual ~Leader() = default;

  // On an error nothing has changed.
  virtual absl::Status Absorb(std::string_view report) = 0;
  // A report was lost or refused, and its member may be waiting: the version is taken again.
  virtual void Repeat() = 0;
  // Takes the steps that are due, and returns the newest version if it is a new one.
  virtual std::string TakeVersion() = 0;
  // After `TakeVersion`: the parts of the state that have changed since the last call.
  virtual void SaveChanges(PartVisitor save) = 0;
};

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_GROUP_H_
