#ifndef PRIORSTREAM_REPLAY_COLUMN_USE_H_
#define PRIORSTREAM_REPLAY_COLUMN_USE_H_

#include <string>
#include <vector>

namespace priorstream::replay {

// The task of every row of a table that has no column for it.
inline constexpr const char* kOnlyTask = "all";

// What a table's column is to the model, if it has no role such as the label's.
struct ColumnUse {
  enum class Kind {
    kNumber,
    kOwn,  // Its values are features of each task.
    kShared,
    kSharedLater,  // It began as `kOwn`, and came to have too many values.
    kTags,         // Shared, with several values in a cell.
  };
  std::string name;
  Kind kind = Kind::kNumber;
  bool looks_like_id = false;
};

struct TableUse {
  // It has no column of tasks.
  bool one_task = false;
  std::vector<ColumnUse> columns;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_COLUMN_USE_H_
