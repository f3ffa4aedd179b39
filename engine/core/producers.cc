#include "core/producers.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "api/messages.h"

namespace priorstream::core {

bool AdmitAfter(std::uint64_t last, const v1::Request& request, v1::Reply& reply) {
  if (request.producer().empty() || request.sequence() == last + 1) return true;
  if (request.sequence() <= last) {
    reply.clear_result();
    reply.set_duplicate(true);
  } else {
    SetError(absl::FailedPreconditionError(
                 absl::StrCat("sequence = ", request.sequence(), " leaves a gap: model ",
                              Quote(ModelOf(request)), " expects ", last + 1, " from producer ",
                              Quote(request.producer()), "; send again from there")),
             reply);
  }
  return false;
}

Producers::Producers(const stored::Model& stored) {
  for (const stored::Producer& producer : stored.producers()) {
    positions_[producer.name()] = {producer.sequence(), producer.last_used(), producer.bookmark()};
    uses_ = std::max(uses_, producer.last_used());
  }
}

std::uint64_t Producers::Last(const std::string& producer) const {
  const auto found = positions_.find(producer);
  return found == positions_.end() ? 0 : found->second.sequence;
}

void Producers::Use(const std::string& producer, std::uint64_t sequence,
                    const std::string& bookmark) {
  Position& position = positions_[producer];
  position.sequence = sequence;
  position.last_used = ++uses_;
  position.bookmark = bookmark;
  if (positions_.size() <= kLimit) return;
  positions_.erase(std::min_element(
      positions_.begin(), positions_.end(),
      [](const auto& a, const auto& b) { return a.second.last_used < b.second.last_used; }));
}

void Producers::Export(stored::Model& out) const {
  for (const auto& [name, position] : positions_) {
    stored::Producer& producer = *out.add_producers();
    producer.set_name(name);
    producer.set_sequence(position.sequence);
    producer.set_bookmark(position.bookmark);
    producer.set_last_used(position.last_used);
  }
}

void Producers::Export(v1::StatsReply::Model& out) const {
  for (const auto& [name, position] : positions_) {
    v1::StatsReply::Producer& producer = *out.add_producers();
    producer.set_name(name);
    producer.set_sequence(position.sequence);
    producer.set_bookmark(position.bookmark);
  }
}

}  // namespace priorstream::core
