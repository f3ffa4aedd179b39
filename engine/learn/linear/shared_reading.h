#ifndef PRIORSTREAM_LEARN_LINEAR_SHARED_READING_H_
#define PRIORSTREAM_LEARN_LINEAR_SHARED_READING_H_

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "learn/linear/reading.h"

// What shared columns add to the answers.
namespace priorstream::learn::linear {

std::optional<std::uint64_t> ItemHash(const RowColumns& rows, int i);

// Makes `out` the effects of a row's shared `values` and the task's, and returns their sum.
gibbs::Moments FindEffects(const wide::Effects& effects, std::span<const double> values,
                           const Task& task, std::optional<std::uint64_t> item,
                           std::vector<wide::Effect>& out,
                           wide::Effects::Among among = wide::Effects::Among::kAll);

// As `FindEffects` for rows that are learned in turn, with each row's misses of the processor's
// cache spread over the rows before it.
class EffectsAhead {
 public:
  static constexpr int kRows = 2;

  // For the row so many after the one at hand. Its task may not have been read yet.
  void Begin(const wide::Effects& effects, int row, std::span<const double> values,
             std::optional<std::uint64_t> item);
  // For the next row.
  void GoOn(const wide::Effects& effects, int row) { effects.Guess(At(row).effects); }
  gibbs::Moments End(const wide::Effects& effects, int row, const Task& task);
  std::span<const wide::Effect> Of(int row) { return At(row).effects; }

 private:
  struct Search {
    std::span<const double> values;
    std::optional<std::uint64_t> item;
    std::uint64_t listing = 0;
    std::vector<wide::Effect> effects;
  };

  Search& At(int row) { return searches_[row % searches_.size()]; }

  std::array<Search, kRows + 1> searches_;
};

// For a draw of the effects of `count` rows. Variances are relative to the noise.
struct SharedSpread {
  SharedSpread(const Learned& learned, const Task& task, const RowColumns& rows, int count);

  // Of the effects that all the rows have.
  double common = 0;
  // By row: that of its others, and a hash that is the same for rows with the same effects.
  std::vector<double> own;
  std::vector<std::uint64_t> hashes;
};

// Such as "country", "country*device" or "country*item".
std::string GroupName(const Learned& learned, int group);
void DescribeGroups(const Learned& learned,
                    google::protobuf::RepeatedPtrField<v1::SharedGroup>& out);

// As `Features::ListUnknown`.
void ListUnknown(const Learned& learned, std::initializer_list<const v1::Rows*> rows,
                 const v1::NamedFeatures& attributes,
                 google::protobuf::RepeatedPtrField<std::string>& out);

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_SHARED_READING_H_
