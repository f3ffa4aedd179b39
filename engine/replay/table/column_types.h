#ifndef PRIORSTREAM_REPLAY_TABLE_COLUMN_TYPES_H_
#define PRIORSTREAM_REPLAY_TABLE_COLUMN_TYPES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "priorstream/v1/model.pb.h"
#include "replay/table/columns.h"
#include "replay/table/survey.h"
#include "replay/typed/typed_table.h"

// What a table's types add to the choice of its columns.
namespace priorstream::replay {

// `BindColumns`, where a struct's name stands for its fields in `options.ignore`, and a column
// whose type does not suit its use is an error. `existing` is the model, if there is one already.
absl::StatusOr<Columns> BindTypedColumns(const wire::Header& header,
                                         const std::vector<std::string>& names,
                                         const v1::ModelOptions* existing, TableOptions options);

// Makes `survey` call text what has that type. Returns the warnings for those of `columns` that
// would otherwise have been numbers.
std::vector<std::string> FollowTypes(const wire::Header& header, const TableOptions& options,
                                     const v1::ModelOptions* existing, const Columns& columns,
                                     Survey& survey);

// With `features` for the dense ones.
std::vector<TypedTable::Use> UsesOf(const Columns& columns, std::size_t count,
                                    TypedTable::Use features);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_TABLE_COLUMN_TYPES_H_
