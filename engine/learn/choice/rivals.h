#ifndef PRIORSTREAM_LEARN_CHOICE_RIVALS_H_
#define PRIORSTREAM_LEARN_CHOICE_RIVALS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "learn/choice/outlook.h"

namespace priorstream::learn::choice {

// A sample of the items on offer. The sum of `stands_for * exp(score)` over it is an unbiased
// estimate of the softmax's sum over them all. A catalogue that is no larger is taken whole.
class Rivals {
 public:
  // A few, for a row's probability. It links the outlook for them and for `chosen`.
  void DrawFew(Outlook& outlook, std::uint32_t chosen);
  // Enough for a step of the weights, after `chosen`, which stands for itself alone.
  void DrawMany(Outlook& outlook, std::uint32_t chosen);

  const Terms& terms() const { return terms_; }
  // Those that were drawn by popularity.
  std::span<const std::uint32_t> popular() const { return {drawn_.data(), popular_}; }

  // Of an item with this score, which takes the place of its own draws.
  double LogProbability(std::uint32_t item, double score) const;

 private:
  // How many draws each source gets.
  struct Plan {
    std::size_t urn;
    std::size_t catalogue;
    std::size_t had;
    std::size_t window;
    std::size_t links;
  };

  void Draw(const Outlook& outlook, Plan plan, Purpose purpose);
  void DrawLinked(std::size_t count, double offset);
  // How many of the draws an item could expect.
  double Expected(const Outlook& outlook, std::uint32_t item) const;

  // Makes the terms. `first` may be `kUnknownItem`, for none.
  void Weigh(const Outlook& outlook, std::uint32_t first);

  // As it was carried out.
  Plan plan_{};
  Links* links_ = nullptr;
  double links_total_ = 0;
  std::vector<std::uint32_t> drawn_;
  std::size_t popular_ = 0;
  Terms terms_;
};

}  // namespace priorstream::learn::choice

#endif  // PRIORSTREAM_LEARN_CHOICE_RIVALS_H_
