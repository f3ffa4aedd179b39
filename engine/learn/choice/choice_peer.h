#ifndef PRIORSTREAM_LEARN_CHOICE_CHOICE_PEER_H_
#define PRIORSTREAM_LEARN_CHOICE_CHOICE_PEER_H_

#include <string>
#include <vector>

#include "learn/choice/learned.h"
#include "learn/group/peer.h"

namespace priorstream::learn::choice {

// Choice loss in a group. Every copy learns all from the notes, so the leader has nothing to add.
class ChoicePeer final : public Peer {
 public:
  ChoicePeer(Learner& learner, Learned& learned) : learner_(learner), learned_(learned) {}

  std::uint64_t rows() const override { return learned_.influence.rows(); }
  std::vector<std::string> Coefficients() const override;
  bool Fits(const exchange::Note& note) const override;
  void Hear(const exchange::Note& note) override;
  void BeginChange(const TaskRecord& task) override;
  void Report(Outbox& outbox, ReportParts& parts) override;
  std::string Save() const override { return learned_.Save(); }

 private:
  Learner& learner_;
  Learned& learned_;
  // As it was before the first change since the last report.
  std::optional<state::ChoiceLearner::Influence> reported_;
};

}  // namespace priorstream::learn::choice

#endif  // PRIORSTREAM_LEARN_CHOICE_CHOICE_PEER_H_
