#ifndef PRIORSTREAM_REPLAY_OPTIONS_TEXT_H_
#define PRIORSTREAM_REPLAY_OPTIONS_TEXT_H_

#include <string>

#include "priorstream/v1/model.pb.h"

namespace priorstream::replay {

// A line with the options as the flags that give them, or nothing.
std::string OptionsLine(const v1::ModelOptions& options);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_OPTIONS_TEXT_H_
