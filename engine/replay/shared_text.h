#ifndef PRIORSTREAM_REPLAY_SHARED_TEXT_H_
#define PRIORSTREAM_REPLAY_SHARED_TEXT_H_

#include <cstddef>
#include <string>
#include <vector>

#include "replay/column_use.h"
#include "replay/model_view.h"

// What the summary and the report both say of columns. It holds the user's text, made printable.
namespace priorstream::replay {

// As in JSON, such as "shared".
const char* KindName(ColumnUse::Kind kind);
// A line for each kind of column. None for a table of tasks and plain numbers.
std::vector<std::string> ColumnLines(const TableUse& table);

// The columns, and at most `most_pairs` of the pairs in use, those that gain most first. The
// first row is the header.
std::vector<std::vector<std::string>> SharedGroupTable(const v1::GetPriorReply& prior,
                                                       std::size_t most_pairs);
// Sentences on the pairs that the table leaves out, and on memory.
std::vector<std::string> SharedNotes(const ModelView& model, std::size_t most_pairs);

// Such as "64 KiB" and "1.5 GiB".
std::string SizeText(std::uint64_t bytes);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_SHARED_TEXT_H_
