#ifndef PRIORSTREAM_REPLAY_EVALUATION_DOUBTS_H_
#define PRIORSTREAM_REPLAY_EVALUATION_DOUBTS_H_

#include <string>
#include <vector>

#include "replay/evaluation/estimates.h"

namespace priorstream::replay::evaluation {

// Each reason not to rely on the estimates, in plain words and with its remedy.
std::vector<std::string> Doubts(const PolicyLog& log, const Estimates& estimates);

}  // namespace priorstream::replay::evaluation

#endif  // PRIORSTREAM_REPLAY_EVALUATION_DOUBTS_H_
