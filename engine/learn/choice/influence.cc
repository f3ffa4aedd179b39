#include "learn/choice/influence.h"

namespace priorstream::learn::choice {
namespace {

constexpr double kSpendingSpan = 20000;

}  // namespace

float Influence::Strength(double weight) const {
  // Below this its products would be subnormal.
  constexpr double kWeakest = 1e-6;
  const double strength = weight * std::exp(-state_.log_usual_weight());
  return static_cast<float>(std::clamp<double>(strength, kWeakest, kStrongest));
}

// The first rows have no usual weight to be far from.
bool Influence::IsWild(double weight) const {
  constexpr double kSettled = 100;
  constexpr double kFar = 1000;
  return clock() >= kSettled && weight * std::exp(-state_.log_usual_weight()) > kFar;
}

double Influence::Spent(const History& history) const {
  const double others = static_cast<double>(rows()) - history.Get(History::kLastRow);
  return history.Get(History::kSpent) * std::exp(-others / kSpendingSpan);
}

float Influence::Pace(const History& history) const {
  constexpr double kLeastAllowance = 128;
  if (history.Get(History::kSpent) <= kLeastAllowance) return 1;
  // The geometric mean, which one task hardly moves.
  const double usual = std::exp(state_.log_lengths() / static_cast<double>(state_.tasks()));
  const double allowance = std::max(4 * usual, kLeastAllowance);
  return Rounded(static_cast<float>(std::clamp(2 - Spent(history) / allowance, 0.0, 1.0)));
}

void Influence::Resize(double before, double after) {
  state_.set_tasks(state_.tasks() + (after > 0 ? 1 : 0) - (before > 0 ? 1 : 0));
  state_.set_log_lengths(state_.log_lengths() +
                         std::log(std::max(after, 1.0) / std::max(before, 1.0)));
}

void Influence::Count(const Choice& row) {
  constexpr double kSlowestStep = 1e-3;
  const double surprise = std::clamp(std::log(row.weight) - state_.log_usual_weight(), -1.0, 1.0);
  const double step = row.pace * std::max(4 / (clock() + 16), kSlowestStep);
  state_.set_log_usual_weight(state_.log_usual_weight() + step * surprise);
  state_.set_rows(rows() + 1);
  state_.set_clock(clock() + row.pace);
}

void Influence::Add(const Choice& row, TaskRecord& record) {
  const History history(record);
  const double spent = Spent(history) + row.pace;
  Resize(history.Get(History::kRows), history.Get(History::kRows) + 1);
  Count(row);
  if (record.empty()) record.resize(History::kFields);
  record[History::kSpent] = spent;
  record[History::kLastRow] = static_cast<double>(rows());
}

void Influence::Remove(std::span<const Choice> rows, TaskRecord& record) {
  const double before = record[History::kRows];
  Resize(before, before - static_cast<double>(rows.size()));
  for (const Choice& row : rows) {
    record[History::kSpent] = std::max(record[History::kSpent] - row.pace, 0.0);
  }
}

void Influence::RemoveTask(const History& history) { Resize(history.Get(History::kRows), 0); }

}  // namespace priorstream::learn::choice
