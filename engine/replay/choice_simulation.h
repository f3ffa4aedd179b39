#ifndef PRIORSTREAM_REPLAY_CHOICE_SIMULATION_H_
#define PRIORSTREAM_REPLAY_CHOICE_SIMULATION_H_

#include <cstdint>
#include <string>
#include <vector>

#include "gibbs/random.h"
#include "replay/simulation.h"
#include "replay/source.h"

namespace priorstream::replay {

// Users with planted tastes, who choose `StreamOptions::rows` different items each, which must be
// no more than there are. An item has a genre, which its name shows, and an appeal. A user has a
// favourite genre, which goes round with the ids, and a second at random.
class ChoiceSimulation : public Source {
 public:
  ChoiceSimulation(int items, const StreamOptions& options);

  absl::StatusOr<bool> Next(v1::Request& request, Origin& origin) override;

 private:
  struct User {
    std::uint64_t id = 0;
    // The last is chosen next.
    std::vector<int> choices;
  };

  User DrawUser(std::uint64_t id);

  const StreamOptions options_;
  gibbs::Random random_;
  std::vector<std::string> names_;
  std::vector<double> appeals_;
  std::vector<User> active_;
  std::uint64_t started_ = 0;
  std::uint64_t rows_ = 0;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_CHOICE_SIMULATION_H_
