#ifndef PRIORSTREAM_REPLAY_SIMULATION_H_
#define PRIORSTREAM_REPLAY_SIMULATION_H_

#include <cstdint>
#include <vector>

#include "replay/population.h"
#include "replay/source.h"

namespace priorstream::replay {

struct StreamOptions {
  std::uint64_t tasks = 2000;
  std::uint64_t rows = 20;
  // How many tasks are under way at a time. Each row is of a random one of them.
  std::uint64_t interleave = 1;
  std::uint64_t seed = 1;
};

// The rows of tasks drawn from a population, which must outlive it. Memory grows
// only with `interleave`.
class Simulation : public Source {
 public:
  Simulation(const Population& population, const StreamOptions& options)
      : population_(population), options_(options), random_({options.seed, 1}) {}

  absl::StatusOr<bool> Next(v1::Request& request, Origin& origin) override;

 private:
  struct Task {
    std::uint64_t id = 0;
    std::uint64_t rows_left = 0;
    std::vector<double> coefficients;
  };

  // Sets `current_`. False when every task is done.
  bool PickTask();

  const Population& population_;
  const StreamOptions options_;
  gibbs::Random random_;
  std::vector<Task> active_;
  std::size_t current_ = 0;
  std::uint64_t started_ = 0;
  std::uint64_t rows_ = 0;
  std::vector<double> features_;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_SIMULATION_H_
