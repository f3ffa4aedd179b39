#ifndef PRIORSTREAM_REPLAY_EVALUATION_ESTIMATES_H_
#define PRIORSTREAM_REPLAY_EVALUATION_ESTIMATES_H_

#include <cstdint>
#include <span>
#include <vector>

#include "replay/evaluation/decisions.h"
#include "replay/evaluation/policy_log.h"
#include "replay/scores.h"

namespace priorstream::replay::evaluation {

// Of the mean reward of a row.
struct Estimate {
  // NaN for a self-normalised estimate that no row counts in.
  double value = 0;
  // 95%. With under two effective rows, it is the range of the rewards.
  Interval interval;
};

// How well the log covers the policy. A row's importance is the policy's probability of its item,
// over its propensity. An effective count of things with sizes x is (sum x)^2 / sum x^2.
struct Overlap {
  double effective_rows = 0;
  // Sized by importance times the reward's magnitude.
  double effective_rewards = 0;
  double effective_clusters = 0;
  // Its expectation is the share of the policy's choices that the logging policy could have made.
  double mean_importance = 0;
  double mean_importance_error = 0;
  // The greatest share of all importance that one row has, and that row's line.
  double largest_share = 0;
  std::uint64_t largest_line = 0;
  // The farthest that an importance is from 1.
  double departure = 0;
  // In standard errors: the mean of the doubly robust correction, whose expectation is 0.
  double imbalance = 0;
  // Entry i: the share of all importance that the heaviest 2^i rows have. The last is of all rows.
  std::vector<double> concentration;
};

struct Estimates {
  // The mean of w r, for importance w and reward r.
  Estimate ips;
  // sum w r / sum w.
  Estimate snips;
  // The mean of w r - w q + (the policy's expectation of q), for a forecast q of the reward.
  Estimate doubly_robust;
  Estimate logging;
  // doubly_robust - logging, row by row.
  Estimate difference;
  Overlap overlap;
  bool rewards_differ = false;

  // Those two values over the log's first rows, at even steps.
  struct Step {
    std::uint64_t rows = 0;
    double doubly_robust = 0;
    double logging = 0;
  };
  std::vector<Step> steps;
};

Estimates Estimated(const PolicyLog& log, std::span<const Decision> decisions);

}  // namespace priorstream::replay::evaluation

#endif  // PRIORSTREAM_REPLAY_EVALUATION_ESTIMATES_H_
