#include "meta/accumulator.h"

#include <algorithm>
#include <cmath>

#include "meta/state.pb.h"

namespace priorstream::meta {

// Wide sums are large, so they get fewer lanes.
Accumulator::Accumulator(const std::vector<Candidate>& candidates)
    : lanes_(candidates[0].published->columns() <= 80 ? 8 : 2) {
  for (const Candidate& c : candidates) {
    const Standing standing{c.log_weight, c.log_evidence};
    accounts_.push_back({standing, standing, {}});
    if (c.family->learns()) accounts_.back().lanes.assign(lanes_, Sums(*c.published));
  }
}

void Accumulator::Credit(std::span<const double> gains, Index reference) {
  const double pace = std::isfinite(gains[reference]) ? gains[reference] : 0;
  for (std::size_t c = 0; c < gains.size(); ++c) {
    const double gain = std::isfinite(gains[c]) ? gains[c] : pace;
    accounts_[c].standing.log_weight += gain - pace;
    accounts_[c].standing.log_evidence += gain;
  }
}

// A standing that has overflowed has gained nothing that can be told.
void Accumulator::Credit(Index c, const Standing& gained) {
  Standing& standing = accounts_[c].standing;
  if (std::isfinite(gained.log_weight)) standing.log_weight += gained.log_weight;
  if (std::isfinite(gained.log_evidence)) standing.log_evidence += gained.log_evidence;
}

Sums Accumulator::Total(Index c) const {
  Sums sums = accounts_[c].lanes[0];
  for (const Sums& lane : std::span(accounts_[c].lanes).subspan(1)) sums += lane;
  return sums;
}

void Accumulator::JoinLanes() {
  for (Account& account : accounts_) {
    for (std::size_t lane = 1; lane < account.lanes.size(); ++lane) {
      account.lanes[0] += account.lanes[lane];
      std::ranges::fill(account.lanes[lane].values(), 0);
    }
  }
}

Accumulator Accumulator::Take() {
  Accumulator taken = *this;
  for (Account& account : accounts_) {
    account.taken = account.standing;
    for (Sums& lane : account.lanes) std::ranges::fill(lane.values(), 0);
  }
  return taken;
}

Standing Accumulator::Gained(Index c) const {
  const Account& account = accounts_[c];
  return {account.standing.log_weight - account.taken.log_weight,
          account.standing.log_evidence - account.taken.log_evidence};
}

void Accumulator::Carry(Index c, const Accumulator& late, Index from,
                        const gibbs::FactoredPrior* prior) {
  Credit(c, late.Gained(from));
  Account& account = accounts_[c];
  if (prior == nullptr || account.lanes.empty()) return;
  account.lanes[0] = late.Total(from).Widened(*prior);
}

void Accumulator::Save(state::Ensemble& stored) const {
  auto to = stored.mutable_candidates()->begin();
  for (const Account& account : accounts_) {
    for (const Sums& lane : account.lanes) {
      state::Sums& sums = *to->add_lanes();
      if (std::ranges::all_of(lane.values(), [](double value) { return value == 0; })) continue;
      sums.mutable_values()->Assign(lane.values().begin(), lane.values().end());
    }
    to->set_log_weight(account.standing.log_weight);
    to->set_log_evidence(account.standing.log_evidence);
    to->set_taken_log_weight(account.taken.log_weight);
    to->set_taken_log_evidence(account.taken.log_evidence);
    ++to;
  }
}

bool Accumulator::Load(const state::Ensemble& stored) {
  auto from = stored.candidates().begin();
  for (Account& account : accounts_) {
    if (from->lanes_size() != std::ssize(account.lanes)) return false;
    for (int lane = 0; lane < from->lanes_size(); ++lane) {
      const auto& values = from->lanes(lane).values();
      const std::span<double> to = account.lanes[lane].values();
      if (!values.empty() && values.size() != std::ssize(to)) return false;
      std::ranges::copy(values, to.begin());
    }
    account.standing = {from->log_weight(), from->log_evidence()};
    account.taken = {from->taken_log_weight(), from->taken_log_evidence()};
    ++from;
  }
  return true;
}

std::size_t Accumulator::MemoryBytes() const {
  std::size_t bytes = 0;
  for (const Account& account : accounts_) {
    for (const Sums& lane : account.lanes) bytes += lane.values().size_bytes();
  }
  return bytes;
}

}  // namespace priorstream::meta
