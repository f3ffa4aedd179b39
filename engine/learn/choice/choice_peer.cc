#include "learn/choice/choice_peer.h"

#include "absl/strings/str_cat.h"
#include "learn/choice/item_state.h"
#include "learn/choice/observe.h"
#include "learn/choice/take_back.h"

namespace priorstream::learn::choice {

std::vector<std::string> ChoicePeer::Coefficients() const {
  v1::Posterior posterior;
  DescribeTask(learned_, {}, posterior);
  return {posterior.features().begin(), posterior.features().end()};
}

bool ChoicePeer::Fits(const exchange::Note& note) const {
  if (note.has_choice()) return FitsChoice(learned_, note);
  if (note.has_weights()) return Weights::Fits(note);
  if (note.has_revision()) return FitsRevision(learned_, note);
  return note.has_influence() || note.has_unchosen() || note.has_update();
}

void ChoicePeer::Hear(const exchange::Note& note) {
  if (note.has_choice()) return HearChoice(learned_, note);
  if (note.has_weights()) return learned_.weights.Hear(note);
  if (note.has_revision()) return HearRevision(learned_, note);
  if (note.has_unchosen()) return learned_.urn.Remove(SpanOf(note.unchosen().items()));
  if (note.has_update()) {
    Host host;
    v1::UpdateItemsReply reply;
    return learner_.UpdateItems(note.update(), host, reply).IgnoreError();
  }
  state::ChoiceLearner::Influence state = learned_.influence.state();
  state.set_tasks(state.tasks() + note.influence().tasks());
  state.set_log_lengths(state.log_lengths() + note.influence().log_lengths());
  learned_.influence.Load(state);
}

void ChoicePeer::BeginChange(const TaskRecord& /*task*/) {
  if (!reported_) reported_ = learned_.influence.state();
}

void ChoicePeer::Report(Outbox& outbox, ReportParts& /*parts*/) {
  if (!reported_) return;
  const state::ChoiceLearner::Influence& now = learned_.influence.state();
  exchange::Note note;
  exchange::Note::Influence& moved = *note.mutable_influence();
  moved.set_tasks(static_cast<std::int64_t>(now.tasks() - reported_->tasks()));
  moved.set_log_lengths(now.log_lengths() - reported_->log_lengths());
  outbox.Send(note);
  reported_.reset();
}

}  // namespace priorstream::learn::choice
