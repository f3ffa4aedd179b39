#include <cstdlib>
#include <string_view>

#include "gibbs/factor_kernel_bodies.h"
#include "gibbs/kernel_bodies.h"

// glibc's view of the processor follows GLIBC_TUNABLES; the compiler's does not.
// Its header is not valid C++ for Clang.
#if defined(__x86_64__) && __has_include(<sys/platform/x86.h>) && !defined(__clang__)
#include <sys/platform/x86.h>
#define PRIORSTREAM_HAS_AVX2 (CPU_FEATURE_ACTIVE(AVX2) && CPU_FEATURE_ACTIVE(FMA))
#elif defined(__x86_64__)
#define PRIORSTREAM_HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#endif

namespace priorstream::gibbs {

extern const Kernels kAvx2Kernels;
extern const FactorKernels kAvx2FactorKernels;

const Kernels& BaselineKernels() {
  static constexpr Kernels kKernels =
      KernelBodies<double __attribute__((vector_size(16)))>::Table("baseline");
  return kKernels;
}

const Kernels* Avx2Kernels() {
#ifdef PRIORSTREAM_HAS_AVX2
  if (PRIORSTREAM_HAS_AVX2) return &kAvx2Kernels;
#endif
  return nullptr;
}

const Kernels& ActiveKernels() {
  static const Kernels* const kActive = [] {
    const char* wanted = std::getenv("PRIORSTREAM_KERNELS");
    const bool baseline = wanted != nullptr && std::string_view(wanted) == "baseline";
    return baseline || Avx2Kernels() == nullptr ? &BaselineKernels() : Avx2Kernels();
  }();
  return *kActive;
}

const FactorKernels& ActiveFactorKernels() {
  static constexpr FactorKernels kBaseline =
      FactorKernelTable<float __attribute__((vector_size(16)))>::Table();
#ifdef PRIORSTREAM_HAS_AVX2
  if (&ActiveKernels() == &kAvx2Kernels) return kAvx2FactorKernels;
#endif
  return kBaseline;
}

const char* KernelName() { return ActiveKernels().name; }

void GramBands(const double* a, const double* b, Index stride, Index rows, Index width,
               double* bands) {
  const Kernels& kernels = ActiveKernels();
  for (Index row = 0, left = width; left > 0; row += 4, bands += 4 * left, left -= 4) {
    kernels.multiply({a + row, 1, stride, b + row, stride, bands, left, 4, left, rows});
  }
}

}  // namespace priorstream::gibbs
