#ifndef PRIORSTREAM_LEARN_WIDE_TOLD_H_
#define PRIORSTREAM_LEARN_WIDE_TOLD_H_

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "learn/shared_table.h"

// What rows have told their effects, as a task keeps it so that it can be taken back.
namespace priorstream::learn::wide {

// A message as it is sent.
struct Sent {
  std::uint32_t number;
  float precision;
  float location;

  SharedTable::Message message() const { return {precision, double{precision} * location}; }
};

// In a group, each copy of the table has its own order of entries, so messages go by their keys.
inline constexpr std::uint64_t kByKey = std::uint64_t{1} << 63;
struct NamedSent {
  std::uint64_t key;
  float precision;
  float location;

  SharedTable::Message message() const { return {precision, double{precision} * location}; }
};

// The messages of some rows to one entry.
struct Told {
  // Its number, or its key with `kByKey`.
  std::uint64_t place;
  // The count of learned rows at the first. An entry that was made since is another's.
  std::uint64_t stamp;
  std::uint64_t rows;
  // As if they had all been sent at this `Age`.
  double age;
  SharedTable::Message sum;
};
using ToldVisitor = absl::FunctionRef<void(const Told&)>;

// Of one row, for its trail. An empty list is a row that told nothing.
void WriteRow(std::uint64_t stamp, double age, std::span<const Sent> sent,
              std::vector<double>& list);
void WriteRow(std::uint64_t stamp, double age, std::span<const NamedSent> sent,
              std::vector<double>& list);
void ReadRow(std::span<const double> list, ToldVisitor visit);

// The sums of the rows that have left a task's trail, from its first, until they are many.
class OldRows {
 public:
  explicit OldRows(std::vector<double> page) : page_(std::move(page)) {}

  static bool IsFull(std::span<const double> page);
  std::uint64_t rows() const { return page_.empty() ? 0 : static_cast<std::uint64_t>(page_[0]); }
  void Visit(ToldVisitor visit) const;

  // `Add` the next rows' lists, in order, and then take the new page. It has only the messages that
  // their entries still hold.
  void Add(std::span<const double> list);
  std::vector<double> Merged(absl::FunctionRef<bool(const Told&)> is_held) &&;

 private:
  std::vector<double> page_;
  std::vector<Told> added_;
  std::uint64_t added_rows_ = 0;
};

}  // namespace priorstream::learn::wide

#endif  // PRIORSTREAM_LEARN_WIDE_TOLD_H_
