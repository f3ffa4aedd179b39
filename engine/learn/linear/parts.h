#ifndef PRIORSTREAM_LEARN_LINEAR_PARTS_H_
#define PRIORSTREAM_LEARN_LINEAR_PARTS_H_

#include <span>

#include "absl/status/status.h"
#include "learn/linear/reading.h"

namespace priorstream::learn::linear {

// Whether the parts of so many rows fit in a reply.
absl::Status CheckExplainable(const Learned& learned, std::size_t rows);

// Appends the parts of each row's value, which is its expected label, clipped or not.
void ExplainRows(const Learned& learned, const Task& task, const RowColumns& rows,
                 std::span<const double> values,
                 google::protobuf::RepeatedPtrField<v1::Parts>& out);

}  // namespace priorstream::learn::linear

#endif  // PRIORSTREAM_LEARN_LINEAR_PARTS_H_
