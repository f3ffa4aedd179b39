#include "replay/nearest.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "absl/strings/ascii.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

// Lower case, without leading dashes, and cut: the cost below is quadratic.
std::string Comparable(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of('-'), text.size()));
  return absl::AsciiStrToLower(std::string(text.substr(0, 64)));
}

// The fewest insertions, deletions, substitutions and swaps of neighbours.
std::size_t EditDistance(const std::string& a, const std::string& b) {
  const std::size_t width = b.size() + 1;
  std::vector<std::size_t> table((a.size() + 1) * width);
  const auto at = [&](std::size_t i, std::size_t j) -> std::size_t& {
    return table[i * width + j];
  };
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        at(i, j) = i + j;
        continue;
      }
      at(i, j) = std::min(
          {at(i - 1, j) + 1, at(i, j - 1) + 1, at(i - 1, j - 1) + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        at(i, j) = std::min(at(i, j), at(i - 2, j - 2) + 1);
      }
    }
  }
  return at(a.size(), b.size());
}

}  // namespace

std::string DidYouMean(std::string_view typed, std::span<const std::string> names) {
  const std::string wanted = Comparable(typed);
  const std::string* best = nullptr;
  std::size_t least = std::numeric_limits<std::size_t>::max();
  for (const std::string& name : names) {
    const std::string other = Comparable(name);
    const std::size_t distance = EditDistance(wanted, other);
    const bool abbreviates = wanted.size() >= 3 && other.find(wanted) != std::string::npos;
    const bool near = distance <= (wanted.size() + 1) / 3 || abbreviates;
    if (near && distance < least) {
      best = &name;
      least = distance;
    }
  }
  return best == nullptr ? "" : "; did you mean " + Show(*best) + "?";
}

}  // namespace priorstream::replay
