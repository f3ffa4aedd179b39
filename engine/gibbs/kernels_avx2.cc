#include "gibbs/factor_kernel_bodies.h"
#include "gibbs/kernel_bodies.h"

namespace priorstream::gibbs {

#ifdef __AVX2__
// Constants, so that no code of this file runs before the processor is checked.
extern constinit const Kernels kAvx2Kernels =
    KernelBodies<double __attribute__((vector_size(32)))>::Table("avx2");
extern constinit const FactorKernels kAvx2FactorKernels =
    FactorKernelTable<float __attribute__((vector_size(32)))>::Table();
#endif

}  // namespace priorstream::gibbs
