#ifndef PRIORSTREAM_CLI_VERSION_H_
#define PRIORSTREAM_CLI_VERSION_H_

#include <string>

namespace priorstream::cli {

// Such as "priorstream 1.2.3 (avx2 kernels)".
std::string Version();

}  // namespace priorstream::cli

#endif  // PRIORSTREAM_CLI_VERSION_H_
