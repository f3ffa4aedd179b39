#ifndef PRIORSTREAM_LEARN_LINEAR_TRAIL_H_
#define PRIORSTREAM_LEARN_LINEAR_TRAIL_H_

#include <cstdint>
#include <span>
#include <vector>

#include "gibbs/packing.h"
#include "learn/linear/rows.h"

namespace priorstream::learn::linear {

// What a model's rows have, beside what each says for itself.
struct TrailLayout {
  std::size_t features;
  bool items;
  bool factors;
};

// A row as it was learned.
struct Footprint {
  // Its named features are followed by its task's attributes at the time. Its item is `seen`.
  Row row;
  std::uint32_t attributes_begin;
  // What its item had been told before, and what the row told it.
  SharedTable::Message seen;
  SharedTable::Message sent;
  factors::Clue clue;
  // What it told its shared columns, for `wide::ReadRow`.
  std::span<const double> told;
};

// Appends the rows that are written in `numbers`. They point into it, and have no items yet.
void ReadFootprints(const TrailLayout& layout, std::span<const double> numbers,
                    std::vector<Footprint>& out);

struct Page {
  std::uint64_t number;
  std::vector<double> numbers;
  // Whether it is dropped because its rows are too old.
  bool leaves = false;
};

// A task's latest rows, from which it can be learned again. The newest are in its record, and
// the others in pages beside it, so that an event neither reads nor writes them.
//
// They are kept in two eras of at least `trail_rows` rows each. The first page of an era is the
// task as it was then, unless it had no rows. When the later era is full, the earlier is dropped.
struct Trail {
  struct Era {
    // The task's rows before it.
    std::uint64_t rows = 0;
    std::uint64_t page = 0;
  };

  Era earlier;
  Era later;
  std::uint64_t next_page = 0;
  // The rows in the record, and where the last of them begins.
  std::vector<double> open;
  std::uint64_t last = 0;

  // `attributes` are the task's, and `named` is what the row's named features are in.
  void Add(const TrailLayout& layout, const Row& row, const double* named,
           std::span<const double> attributes, const SharedTable::Message& sent,
           const factors::Clue& clue, std::span<const double> told);
  // Moves the rows before `end` to a page.
  void Turn(std::size_t end, std::vector<Page>& pages);

  bool IsWhole() const { return next_page == 0 && !open.empty(); }
  // Whether the page holds the task, and not rows.
  bool IsStart(std::uint64_t page) const {
    return (page == earlier.page && earlier.rows > 0) || (page == later.page && later.rows > 0);
  }

  std::size_t PackedSize() const { return 7 + open.size(); }
  void Pack(gibbs::Packer& out) const {
    out.Numbers(earlier.rows, earlier.page, later.rows, later.page, next_page, last);
    out.List(open);
  }
  void Unpack(gibbs::Unpacker& in) {
    for (std::uint64_t* count :
         {&earlier.rows, &earlier.page, &later.rows, &later.page, &next_page, &last}) {
      *count = in.Count();
    }
    in.List(open);
  }
};

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_TRAIL_H_
