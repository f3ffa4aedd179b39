// Keeps changing the tasks of a data directory, at random, and watches what the
// directory takes on the disk. Then purges it beside a steady writer.
//
// Usage: disk_use NEW_DIRECTORY [TASKS = 500000] [ROUNDS = 3]

#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <future>
#include <iostream>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_format.h"
#include "priorstream/engine.h"

namespace {

namespace fs = std::filesystem;
namespace ps = priorstream;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int kFeatures = 16;
constexpr std::uint64_t kBatch = 250;
constexpr double kMegabyte = 1e6;
// Of the writer beside the purge.
constexpr double kRowsPerSecond = 20'000;

// Files come and go meanwhile.
double AllocatedMegabytes(const std::string& directory) {
  double bytes = 0;
  std::error_code error;
  for (const auto& entry : fs::recursive_directory_iterator(directory, error)) {
    struct stat file {};
    if (stat(entry.path().c_str(), &file) == 0) bytes += 512 * static_cast<double>(file.st_blocks);
  }
  return bytes / kMegabyte;
}

class Writer {
 public:
  Writer(ps::Engine& engine, std::uint64_t tasks) : engine_(engine), tasks_(tasks) {}

  // New tasks, with enough rows to have their full size.
  void Add(std::uint64_t first) {
    Send([&] { return first++; }, kFeatures + 4);
  }
  // One more row for each of some tasks.
  void Change() {
    Send([&] { return random_() % tasks_; }, 1);
  }

 private:
  template <class NextTask>
  void Send(NextTask next_task, int count) {
    std::uniform_real_distribution<double> uniform(-1, 1);
    for (ps::v1::Request& request : requests_) {
      request.mutable_observe()->set_task("user-" + std::to_string(next_task()));
      ps::v1::Rows& rows = *request.mutable_observe()->mutable_rows();
      rows.Clear();
      for (int i = 0; i < count * kFeatures; ++i) rows.add_features(uniform(random_));
      for (int i = 0; i < count; ++i) rows.add_labels(uniform(random_));
    }
    engine_.CallMany(requests_, replies_);
    for (const ps::v1::Reply& reply : replies_) {
      if (reply.code() != 0) throw std::runtime_error(reply.message());
    }
  }

  ps::Engine& engine_;
  const std::uint64_t tasks_;
  std::mt19937_64 random_{1};
  std::vector<ps::v1::Request> requests_{kBatch};
  std::vector<ps::v1::Reply> replies_{kBatch};
};

// The slowest batch of a steady writer, in milliseconds, until `work` is done.
template <class Work>
double SlowestBeside(Writer& writer, Work work) {
  const std::future<void> done = std::async(std::launch::async, work);
  const auto pace = std::chrono::duration_cast<Clock::duration>(Seconds(kBatch / kRowsPerSecond));
  Seconds slowest{};
  Clock::time_point start;
  do {
    start = Clock::now();
    writer.Change();
    slowest = std::max<Seconds>(slowest, Clock::now() - start);
  } while (done.wait_until(start + pace) != std::future_status::ready);
  return 1000 * slowest.count();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2 || !fs::create_directory(argv[1])) {
    std::cerr << "usage: disk_use NEW_DIRECTORY [TASKS] [ROUNDS]\n";
    return 2;
  }
  const std::string root = argv[1];
  const std::uint64_t tasks = (argc > 2 ? std::stoull(argv[2]) : 500'000) / kBatch * kBatch;
  const std::uint64_t rows = (argc > 3 ? std::stoull(argv[3]) : 3) * tasks;
  ps::EngineOptions options;
  options.data_dir = root + "/data";
  const auto engine = ps::Engine::Open(options).value();
  ps::v1::CreateModelRequest model;
  model.mutable_options()->mutable_family()->mutable_gaussian();
  for (int i = 0; i < kFeatures; ++i) {
    model.mutable_options()->add_features("x" + std::to_string(i));
  }
  engine->CreateModel(model).value();

  std::atomic<double> peak = 0;
  std::jthread watcher([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
      peak = std::max(peak.load(), AllocatedMegabytes(options.data_dir));
    }
  });
  Writer writer(*engine, tasks);
  for (std::uint64_t first = 0; first < tasks; first += kBatch) writer.Add(first);
  Clock::time_point start = Clock::now();
  for (std::uint64_t done = 0; done < rows; done += kBatch) writer.Change();
  const double rate = static_cast<double>(rows) / Seconds(Clock::now() - start).count();

  const double usual =
      SlowestBeside(writer, [] { std::this_thread::sleep_for(std::chrono::seconds(5)); });
  start = Clock::now();
  const double purging = SlowestBeside(writer, [&] {
    ps::v1::ForgetTaskRequest forget;
    forget.set_task("user-0");
    forget.set_purge(true);
    engine->ForgetTask(forget).value();
  });
  const double purge_seconds = Seconds(Clock::now() - start).count();
  watcher = {};

  // A backup holds each task once.
  ps::v1::BackupRequest backup;
  backup.set_directory(root + "/backup");
  const double size = static_cast<double>(engine->Backup(backup).value().bytes()) / kMegabyte;
  std::cout << absl::StrFormat(
      R"({"tasks": %d, "tasks_mb": %.0f, "peak_disk_mb": %.0f, "rows_per_second": %.0f, )"
      R"("purge_seconds": %.1f, "slowest_write_ms": %.0f, "slowest_write_in_purge_ms": %.0f})"
      "\n",
      tasks, size, peak.load(), rate, purge_seconds, usual, purging);
  engine->Close().IgnoreError();
  fs::remove_all(root);
  return 0;
}
