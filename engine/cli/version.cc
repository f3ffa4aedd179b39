#include "cli/version.h"

#include "gibbs/kernels.h"

namespace priorstream::cli {

std::string Version() {
  return std::string("priorstream " PRIORSTREAM_VERSION " (") + gibbs::KernelName() + " kernels)";
}

}  // namespace priorstream::cli
