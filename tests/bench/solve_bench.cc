// One task's solve: every row's prediction, the log-partition and the scores.
#include <vector>

#include "benchmark/benchmark.h"
#include "meta/sums.h"
#include "unit/numerics/problems.h"

namespace priorstream::gibbs {
namespace {

benchmark::Counter Flops(double each) {
  return {each, benchmark::Counter::kIsIterationInvariantRate};
}

void TaskSolve(benchmark::State& state) {
  const Index d = state.range(0) + 1;
  const Index n = state.range(1);
  Random random({1});
  const FactoredPrior prior = InUserUnits({{RandomComponent(d, 2 * d, random)}, 1});
  const Potential rows = RandomRows(Vector::Zero(d), n, random);
  MixtureSolver solver;
  meta::Sums sums(prior);
  while (state.KeepRunning()) {
    solver.Solve(prior, rows);
    sums.Add(solver, {}, {rows.extent(), 1});
    benchmark::DoNotOptimize(solver.LogPartition(rows.extent()));
  }
  // Only what the method needs, without padding: X L, its Gram matrix, the
  // elimination of both parts, W and g g', each on its triangle.
  const Index needed = n * d * d + n * n * d + n * n * n / 3 + n * n * d + n * d * d + d * d;
  state.counters["flops"] = Flops(static_cast<double>(needed));
  state.SetLabel(KernelName());
}
BENCHMARK(TaskSolve)->ArgNames({"features", "rows"})->ArgsProduct({{4, 16, 64, 256}, {20}});

// The product kernel on operands that stay in the first-level cache.
void Peak(benchmark::State& state) {
  constexpr Index kRows = 16;
  constexpr Index kColumns = 12;
  constexpr Index kDepth = 96;
  const Buffer a(kRows * kDepth, 0.5);
  const Buffer b(kDepth * kColumns, 0.25);
  Buffer c(kRows * kColumns);
  while (state.KeepRunning()) {
    ActiveKernels().multiply(
        {a.data(), kDepth, 1, b.data(), kColumns, c.data(), kColumns, kRows, kColumns, kDepth});
    benchmark::ClobberMemory();
  }
  state.counters["flops"] = Flops(2.0 * kRows * kColumns * kDepth);
}
BENCHMARK(Peak);

}  // namespace
}  // namespace priorstream::gibbs

BENCHMARK_MAIN();
