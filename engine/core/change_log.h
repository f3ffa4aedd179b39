#ifndef PRIORSTREAM_CORE_CHANGE_LOG_H_
#define PRIORSTREAM_CORE_CHANGE_LOG_H_

#include <atomic>
#include <cstddef>
#include <mutex>
#include <string>

#include "absl/status/status.h"
#include "core/stored.pb.h"
#include "priorstream/v1/service.pb.h"
#include "store/journal.h"

namespace priorstream::core {

// Writes down what each change did, after it has been applied: a request that is
// refused, or that crashes the process, leaves none of its contents on disk.
// Without a journal, as in memory and during recovery, it writes nothing.
class ChangeLog {
 public:
  void WriteTo(store::Journal* journal) { journal_ = journal; }

  // The request changed nothing, but has used up its sequence number.
  void Unchanged(const v1::Request& request);
  void Observed(const v1::Request& request);
  void Created(const v1::Request& request, const v1::ModelOptions& options);
  void Deleted(const v1::Request& request);
  void Forgot(const v1::Request& request);
  void Retracted(const v1::Request& request);
  void Updated(const v1::Request& request);
  void Revised(const v1::Request& request, const stored::Update& update);
  void Replaced(const v1::Request& request, std::string learner);

  // A change could not be finished. It is never committed, nor is any after it.
  void Abandon(const absl::Status& reason);
  // The reason, or OK.
  absl::Status abandoned() const { return has_abandoned_ ? abandoned_ : absl::OkStatus(); }

  // Written since the last checkpoint.
  std::atomic<std::size_t> bytes = 0;

 private:
  void Append(const v1::Request& request, stored::Entry& entry);

  store::Journal* journal_ = nullptr;
  std::once_flag abandoning_;
  std::atomic<bool> has_abandoned_ = false;
  absl::Status abandoned_;
};

// The request that repeats an entry's change, moved out of the entry. False, with
// only the envelope set, if the entry has a learner, options or no change: it is restated.
bool TakeRequest(stored::Entry& entry, v1::Request& request);

}  // namespace priorstream::core

#endif  // PRIORSTREAM_CORE_CHANGE_LOG_H_
