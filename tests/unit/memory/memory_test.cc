// The engine when memory runs out in the middle of a change.

#include <atomic>
#include <cstdlib>
#include <new>
#include <thread>

#include "core/thread_pool.h"
#include "support/engines.h"
#include "support/files.h"
#include "support/matchers.h"

namespace {

// Allocations of this many bytes fail, on this thread.
thread_local std::size_t too_large = SIZE_MAX;

}  // namespace

void* operator new(std::size_t size) {
  void* memory = size >= too_large ? nullptr : std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(size);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace priorstream::test {
namespace {

// Its reply outgrows the memory after many of its rows have been learned.
void ObserveTooMuch(Engine& engine) {
  constexpr int kRows = 300'000;
  v1::Request request = ParseRequest("observe { model: 'gaussian' task: 'task-1' }");
  request.mutable_observe()->mutable_rows()->mutable_features()->Resize(kRows, 1);
  request.mutable_observe()->mutable_rows()->mutable_labels()->Resize(kRows, 100);
  too_large = 2 << 20;
  EXPECT_THROW(engine.Call(request), std::bad_alloc);
  too_large = SIZE_MAX;
}

TEST(MemoryTest, AnInterruptedChangeIsUndone) {
  const Scratch scratch;
  const Workload& workload = WorkloadNamed("gaussian");
  core::Tuning tuning = Quiet();
  tuning.retry_delay = std::chrono::milliseconds(1);
  const auto engine = MustOpen(At(scratch / "data"), tuning);
  const auto reference = MustOpen();
  CallAll(*engine, workload.Range(0, 10));
  CallAll(*reference, workload.Range(0, 10));
  ObserveTooMuch(*engine);
  EXPECT_TRUE(workload.Snapshot(*engine) == workload.Snapshot(*reference));
  while (!engine->Stats().value().write_failure().empty()) std::this_thread::yield();
  EXPECT_TRUE(SameReplies(CallAll(*engine, workload.Range(10, 20)),
                          CallAll(*reference, workload.Range(10, 20))));
}

TEST(MemoryTest, WithoutADirectoryNothingIsLearnedOnTopOfIt) {
  const Workload& workload = WorkloadNamed("gaussian");
  const auto engine = MustOpen();
  CallAll(*engine, workload.Range(0, 10));
  ObserveTooMuch(*engine);
  EXPECT_TRUE(Fails(engine->Call(workload.At(11)), Code::kUnavailable, "memory"));
  EXPECT_NE(engine->Stats().value().write_failure(), "");
}

TEST(MemoryTest, AFailureOnAnyThreadReachesTheCaller) {
  core::ThreadPool pool(3);
  EXPECT_THROW(pool.ParallelFor(100, [](std::size_t) { throw std::bad_alloc(); }), std::bad_alloc);
  std::atomic<int> count = 0;
  pool.ParallelFor(100, [&](std::size_t) { ++count; });
  EXPECT_EQ(count, 100);
}

}  // namespace
}  // namespace priorstream::test
