#ifndef PRIORSTREAM_REPLAY_REPORT_REPORT_H_
#define PRIORSTREAM_REPLAY_REPORT_REPORT_H_

#include <string>

#include "replay/run.h"

namespace priorstream::replay {

// One HTML page that says whether a learned prior helps on the log. It has no
// script, loads nothing, and its size does not grow with the rows.
std::string Report(const Outcome& outcome, const std::string& log_name);

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_REPORT_REPORT_H_
