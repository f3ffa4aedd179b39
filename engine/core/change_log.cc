#include "core/change_log.h"

#include <utility>

#include "api/defaults.h"
#include "api/messages.h"

namespace priorstream::core {

void ChangeLog::Append(const v1::Request& request, stored::Entry& entry) {
  if (journal_ == nullptr) return;
  // An `Observe` names its model itself.
  if (!entry.has_observe()) entry.set_model(ModelOf(request));
  entry.set_producer(request.producer());
  entry.set_sequence(request.sequence());
  entry.set_bookmark(request.bookmark());
  bytes += journal_->Append(entry);
}

void ChangeLog::Unchanged(const v1::Request& request) {
  if (request.producer().empty()) return;
  stored::Entry entry;
  Append(request, entry);
}

void ChangeLog::Observed(const v1::Request& request) {
  if (journal_ == nullptr) return;
  // Kept for its string's memory. It borrows the rows, and only reads them.
  thread_local stored::Entry entry;
  entry.unsafe_arena_set_allocated_observe(const_cast<v1::ObserveRequest*>(&request.observe()));
  Append(request, entry);
  entry.unsafe_arena_release_observe();
}

void ChangeLog::Created(const v1::Request& request, const v1::ModelOptions& options) {
  stored::Entry entry;
  *entry.mutable_create_model() = options;
  Append(request, entry);
}

void ChangeLog::Deleted(const v1::Request& request) {
  stored::Entry entry;
  entry.set_delete_model(true);
  Append(request, entry);
}

void ChangeLog::Forgot(const v1::Request& request) {
  stored::Entry entry;
  entry.mutable_forget()->set_task(request.forget_task().task());
  entry.mutable_forget()->set_purge(request.forget_task().purge());
  Append(request, entry);
}

void ChangeLog::Retracted(const v1::Request& request) {
  if (journal_ == nullptr) return;
  stored::Entry entry;
  *entry.mutable_retract() = request.retract();
  Append(request, entry);
}

void ChangeLog::Updated(const v1::Request& request) {
  if (journal_ == nullptr) return;
  stored::Entry entry;
  *entry.mutable_update_items() = request.update_items();
  Append(request, entry);
}

void ChangeLog::Revised(const v1::Request& request, const stored::Update& update) {
  stored::Entry entry;
  *entry.mutable_update_model() = update;
  Append(request, entry);
}

void ChangeLog::Replaced(const v1::Request& request, std::string learner) {
  stored::Entry entry;
  entry.set_learner(std::move(learner));
  Append(request, entry);
}

void ChangeLog::Abandon(const absl::Status& reason) {
  if (journal_ != nullptr) journal_->Fail(reason);
  std::call_once(abandoning_, [&] {
    abandoned_ = reason;
    has_abandoned_ = true;
  });
}

bool TakeRequest(stored::Entry& entry, v1::Request& request) {
  request.set_producer(entry.producer());
  request.set_sequence(entry.sequence());
  request.set_bookmark(entry.bookmark());
  switch (entry.change_case()) {
    case stored::Entry::kObserve:
      request.mutable_observe()->Swap(entry.mutable_observe());
      return true;
    case stored::Entry::kRetract:
      request.mutable_retract()->Swap(entry.mutable_retract());
      return true;
    case stored::Entry::kUpdateItems:
      request.mutable_update_items()->Swap(entry.mutable_update_items());
      return true;
    case stored::Entry::kCreateModel:
      FillFirstDefaults(*entry.mutable_create_model());
      request.mutable_create_model()->set_model(entry.model());
      request.mutable_create_model()->mutable_options()->Swap(entry.mutable_create_model());
      return true;
    case stored::Entry::kDeleteModel:
      request.mutable_delete_model()->set_model(entry.model());
      return true;
    case stored::Entry::kForgetTask:
      request.mutable_forget_task()->set_model(entry.model());
      request.mutable_forget_task()->set_task(entry.forget_task());
      request.mutable_forget_task()->set_purge(true);
      return true;
    case stored::Entry::kForget:
      request.mutable_forget_task()->Swap(entry.mutable_forget());
      request.mutable_forget_task()->set_model(entry.model());
      return true;
    default:
      return false;
  }
}

}  // namespace priorstream::core
