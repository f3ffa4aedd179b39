#include "cli/version.h"

namespace priorstream::cli {

std::string Version() { return "priorstream " PRIORSTREAM_VERSION; }

}  // namespace priorstream::cli
