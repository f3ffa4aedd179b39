#ifndef PRIORSTREAM_LEARN_OPTIONS_H_
#define PRIORSTREAM_LEARN_OPTIONS_H_

#include <string>

#include "absl/status/status.h"
#include "priorstream/v1/model.pb.h"

namespace priorstream::learn {

// Checks and resolves what every learner's options have in common.
absl::Status ResolveCommonOptions(v1::ModelOptions& options);

// Zero-one, clipped squared and experts loss.
bool IsBounded(const v1::Loss& loss);

// As on the command line: "clipped-squared", "auto".
std::string LossName(const v1::Loss& loss);
std::string FamilyName(const v1::Family& family);

}  // namespace priorstream::learn

#endif  // PRIORSTREAM_LEARN_OPTIONS_H_
