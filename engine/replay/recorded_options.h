#ifndef PRIORSTREAM_REPLAY_RECORDED_OPTIONS_H_
#define PRIORSTREAM_REPLAY_RECORDED_OPTIONS_H_

#include "absl/status/status.h"
#include "replay/source.h"

namespace priorstream::replay {

// Turns a recording's `options` into those of its replay. `adjust` has the first say, and then
// whatever the recording has chosen. What it left to the defaults follows `existing`, the
// model that it goes into, if there is one. Otherwise that is the default for the adjusted
// options, of the release that wrote the recording.
absl::Status AdaptRecordedOptions(const ModelChoice::Adjust& adjust,
                                  const v1::ModelOptions* existing, v1::ModelOptions& options);

// Leaves of a recorded update only what can change, and what `adjust` does not set for the whole
// replay of a model with these `options`. Its other options were the recorded model's own.
absl::Status AdaptRecordedUpdate(const ModelChoice::Adjust& adjust, const v1::ModelOptions& options,
                                 v1::UpdateModelRequest& update);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_RECORDED_OPTIONS_H_
