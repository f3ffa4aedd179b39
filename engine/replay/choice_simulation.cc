#include "replay/choice_simulation.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/reuse.h"
#include "boost/random/exponential_distribution.hpp"

namespace priorstream::replay {
namespace {

constexpr std::array kMusicGenres = {"jazz", "metal", "folk",  "opera",
                                     "rap",  "soul",  "salsa", "techno"};

}  // namespace

ChoiceSimulation::ChoiceSimulation(int items, const StreamOptions& options)
    : options_(options), random_({options.seed, 2}) {
  for (std::size_t item = 0; item < static_cast<std::size_t>(items); ++item) {
    names_.push_back(absl::StrCat(kMusicGenres[item % kMusicGenres.size()], "-",
                                  item / kMusicGenres.size() + 1));
    appeals_.push_back(std::exp(random_.Normal()));
  }
}

// Each item is met after a wait whose rate is its odds, which draws them without replacement.
ChoiceSimulation::User ChoiceSimulation::DrawUser(std::uint64_t id) {
  constexpr double kFavouriteOdds = 30;
  constexpr double kSecondOdds = 8;
  const std::size_t genres = kMusicGenres.size();
  const std::size_t favourite = (id - 1) % genres;
  const auto second = static_cast<std::size_t>(random_.Uniform() * static_cast<double>(genres));
  std::vector<std::pair<double, int>> waits;
  for (std::size_t item = 0; item < names_.size(); ++item) {
    const std::size_t genre = item % genres;
    const double liking = genre == favourite ? kFavouriteOdds : genre == second ? kSecondOdds : 1;
    boost::random::exponential_distribution<double> wait(liking * appeals_[item]);
    waits.emplace_back(wait(random_.engine()), static_cast<int>(item));
  }
  const auto end = waits.begin() + static_cast<std::ptrdiff_t>(options_.rows);
  std::partial_sort(waits.begin(), end, waits.end());
  User user{id, {}};
  for (auto at = end; at != waits.begin();) user.choices.push_back((--at)->second);
  return user;
}

absl::StatusOr<bool> ChoiceSimulation::Next(v1::Request& request, Origin& origin) {
  while (active_.size() < options_.interleave && started_ < options_.tasks) {
    active_.push_back(DrawUser(++started_));
  }
  if (active_.empty()) return false;
  User& user =
      active_[static_cast<std::size_t>(random_.Uniform() * static_cast<double>(active_.size()))];
  v1::ObserveRequest& observe = ResetToObserve(request);
  observe.set_task(std::to_string(user.id));
  observe.mutable_rows()->add_items(names_[user.choices.back()]);
  origin = {++rows_, Origin::Use::kScored};
  user.choices.pop_back();
  if (user.choices.empty()) {
    std::swap(user, active_.back());
    active_.pop_back();
  }
  return true;
}

}  // namespace priorstream::replay
