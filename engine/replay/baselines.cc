#include "replay/baselines.h"

#include "api/defaults.h"
#include "api/messages.h"
#include "api/reuse.h"
#include "replay/rows.h"

namespace priorstream::replay {

v1::ModelOptions BaselineOptions(Baseline baseline, v1::ModelOptions options) {
  options.mutable_family()->mutable_isolation();
  options.clear_estimator();
  options.clear_variational();
  options.clear_prior_half_life();
  // The model has passed every row's time, and a baseline may have no use for it.
  options.clear_max_time_jump_microseconds();
  if (baseline == Baseline::kIsolation || options.items().no_effects()) options.clear_items();
  if (!options.has_items()) options.clear_factors();
  if (baseline == Baseline::kIsolation) {
    if (options.has_shared()) options.mutable_shared()->clear_columns();
    return options;
  }

  // One task's tastes would add nothing to the items' effects.
  if (options.has_factors()) options.mutable_factors()->Clear();
  if (options.has_items()) {
    options.mutable_items()->set_no_slope(true);
    options.mutable_items()->set_no_mood(true);
  }
  // A task's rows are no measure of age once all rows are one task's.
  if (options.task_half_life().has_rows()) options.clear_task_half_life();
  options.clear_expire_after_microseconds();
  return options;
}

void BaselineRun::Follow(std::span<const v1::Request> requests) {
  if (!status_.ok()) return;
  if (requests_.size() < requests.size()) {
    requests_.resize(requests.size());
    replies_.resize(requests.size());
  }
  positions_.clear();
  std::size_t count = 0;
  for (const v1::Request& request : requests) {
    positions_.push_back(count);
    if (ModelOf(request) == model_ && Translate(request, requests_[count])) ++count;
  }
  scratch_.CallMany(std::span(requests_).first(count), std::span(replies_).first(count));
  for (std::size_t i = 0; i < count; ++i) {
    // The pooled task's trail is soon outrun. It then keeps the rows, as it does a forgotten
    // task's.
    if (!requests_[i].has_retract()) status_.Update(StatusOf(replies_[i]));
  }
}

const v1::Predictions& BaselineRun::predictions(std::size_t index) const {
  return PredictionsOf(replies_[positions_[index]]);
}

bool BaselineRun::Translate(const v1::Request& from, v1::Request& to) {
  const std::string name = kBaselineNames[static_cast<int>(baseline_)];
  if (from.has_observe()) {
    TranslateRows(from.observe(), ResetToObserve(to));
    return true;
  }
  to.Clear();
  if (from.has_predict()) {
    TranslateRows(from.predict(), *to.mutable_predict());
  } else if (from.has_create_model()) {
    v1::CreateModelRequest& create = *to.mutable_create_model();
    create.set_model(name);
    *create.mutable_options() = BaselineOptions(baseline_, from.create_model().options());
    if (UsesTime(create.options())) create.mutable_options()->set_max_time_jump_microseconds(0);
    has_items_ = create.options().has_items();
  } else if (from.has_update_model()) {
    TranslateUpdate(from.update_model(), *to.mutable_update_model());
  } else if (from.has_retract()) {
    TranslateTask(from.retract(), *to.mutable_retract());
  } else if (from.has_update_items() && has_items_) {
    *to.mutable_update_items() = from.update_items();
    to.mutable_update_items()->set_model(name);
  } else if (from.has_delete_model()) {
    to.mutable_delete_model()->set_model(name);
  } else if (from.has_forget_task() && baseline_ == Baseline::kIsolation) {
    to.mutable_forget_task()->set_model(name);
    to.mutable_forget_task()->set_task(from.forget_task().task());
  }
  return to.verb_case() != v1::Request::VERB_NOT_SET;
}

void BaselineRun::TranslateUpdate(const v1::UpdateModelRequest& from,
                                  v1::UpdateModelRequest& to) const {
  to.set_model(kBaselineNames[static_cast<int>(baseline_)]);
  const v1::ModelOptions kept = BaselineOptions(baseline_, from.options());
  v1::ModelOptions& options = *to.mutable_options();
  if (kept.has_label_range()) *options.mutable_label_range() = kept.label_range();
  if (kept.has_task_half_life()) *options.mutable_task_half_life() = kept.task_half_life();
  options.set_expire_after_microseconds(kept.expire_after_microseconds());
  if (from.options().has_task_half_life() && !kept.has_task_half_life()) {
    to.add_clear("task_half_life");
  }
  to.mutable_clear()->MergeFrom(from.clear());
  to.add_clear("max_time_jump_microseconds");
}

template <typename Verb>
void BaselineRun::TranslateTask(const Verb& from, Verb& to) const {
  to.set_model(kBaselineNames[static_cast<int>(baseline_)]);
  to.set_task(baseline_ == Baseline::kPooled ? "all" : from.task());
  *to.mutable_rows() = from.rows();
  if (!has_items_) to.mutable_rows()->clear_items();
  if (baseline_ == Baseline::kPooled) return;
  to.mutable_rows()->clear_shared();
  for (v1::NamedFeatures& named : *to.mutable_rows()->mutable_named()) named.clear_lists();
}

template <typename Verb>
void BaselineRun::TranslateRows(const Verb& from, Verb& to) {
  TranslateTask(from, to);
  if (from.has_attributes()) {
    *to.mutable_attributes() = from.attributes();
    if (baseline_ == Baseline::kPooled) attributes_[from.task()] = from.attributes();
  } else if (!attributes_.empty()) {
    *to.mutable_attributes() = attributes_[from.task()];
  }
}

}  // namespace priorstream::replay
