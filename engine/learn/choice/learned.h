#ifndef PRIORSTREAM_LEARN_CHOICE_LEARNED_H_
#define PRIORSTREAM_LEARN_CHOICE_LEARNED_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "gibbs/random.h"
#include "learn/choice/influence.h"
#include "learn/choice/kinds.h"
#include "learn/choice/pools.h"
#include "learn/choice/weights.h"
#include "learn/shared_table.h"

namespace priorstream::learn::choice {

// What a random number is for.
enum class Purpose : std::uint8_t { kEstimate, kLesson, kLessonDue, kUrn, kExploring };

// All that a model of choices has learned across tasks.
struct Learned {
  static constexpr std::size_t kFront = 192;
  // The reserve has one item in 128, within these bounds.
  static constexpr std::size_t kReserve = 2048;
  static constexpr std::size_t kLargestReserve = 8192;

  Learned(v1::ModelOptions options, SharedTable& table)
      : options(std::move(options)), table(table) {}

  // `kUnknownItem` if it is not in the catalogue.
  std::uint32_t NumberOf(const std::string& item) const;
  // The same until the next row is learned.
  std::uint64_t Key(Purpose purpose) const {
    return gibbs::StableHash(
        {options.seed(), influence.rows(), static_cast<std::uint64_t>(purpose)});
  }

  // Tells the leaders of an item that may have risen.
  void Promote(std::uint32_t item);
  // After each row: scores drift, so one item in turn is promoted, and the leaders are cut when
  // due.
  void Review();

  std::string Save() const;
  absl::Status Load(std::string_view saved);

  const v1::ModelOptions options;
  SharedTable& table;
  Influence influence;
  Weights weights;
  Urn urn;
  Leaders front{kFront};
  // For a large catalogue, or a request that rules out most of the front.
  Leaders reserve{kReserve};
  Kinds kinds;
};

}  // namespace priorstream::learn::choice

#endif  // PRIORSTREAM_LEARN_CHOICE_LEARNED_H_
