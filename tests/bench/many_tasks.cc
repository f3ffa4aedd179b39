// Streams tasks of 8 features into a data directory under a memory budget, and
// then times a restart after a crash and one after a clean stop.
//
// Usage: many_tasks NEW_DIRECTORY [TASKS = 5000000] [BUDGET_MB = 512]

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "priorstream/engine.h"

namespace {

namespace ps = priorstream;
using Clock = std::chrono::steady_clock;

constexpr int kFeatures = 8;
constexpr int kRows = 10;
constexpr std::uint64_t kBatch = 1000;
constexpr double kMegabyte = 1e6;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double ResidentMegabytes() {
  double size = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE)) / kMegabyte;
}

double PeakMegabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / kMegabyte;
}

void FillTask(std::uint64_t task, std::mt19937_64& random, ps::v1::ObserveRequest& request) {
  std::uniform_real_distribution<double> uniform(-1, 1);
  request.set_task("user-" + std::to_string(task));
  ps::v1::Rows& rows = *request.mutable_rows();
  rows.Clear();
  const auto slope = static_cast<double>(task % 7);
  for (int row = 0; row < kRows; ++row) {
    double label = uniform(random);
    for (int feature = 0; feature < kFeatures; ++feature) {
      rows.add_features(uniform(random));
      label += *rows.features().rbegin() * (feature == 0 ? slope : 1);
    }
    rows.add_labels(label);
  }
}

// Each batch has new tasks, and a tenth as many that return from anywhere before.
void Stream(ps::Engine& engine, std::uint64_t tasks) {
  ps::v1::CreateModelRequest model;
  for (int i = 0; i < kFeatures; ++i)
    model.mutable_options()->add_features("x" + std::to_string(i));
  engine.CreateModel(model).value();

  std::mt19937_64 random(1);
  std::vector<ps::v1::Request> requests(kBatch + kBatch / 10);
  std::vector<ps::v1::Reply> replies(requests.size());
  // For each tenth of the stream: the most memory that was seen, and the time.
  std::vector<double> resident(10);
  std::vector<double> seconds(10);
  for (std::uint64_t done = 0; done < tasks; done += kBatch) {
    for (std::uint64_t i = 0; i < requests.size(); ++i) {
      const std::uint64_t task = i < kBatch ? done + i : random() % (done + kBatch);
      FillTask(task, random, *requests[i].mutable_observe());
    }
    const Clock::time_point start = Clock::now();
    engine.CallMany(requests, replies);
    for (const ps::v1::Reply& reply : replies) {
      if (reply.code() != 0) throw std::runtime_error(reply.message());
    }
    const std::uint64_t tenth = 10 * done / tasks;
    seconds[tenth] += SecondsSince(start);
    resident[tenth] = std::max(resident[tenth], ResidentMegabytes());
  }
  std::cout << absl::StrFormat(R"({"peak_resident_mb": %.1f, "resident_mb_by_tenth": [%s], )"
                               R"("seconds_by_tenth": [%s], "tasks_in_memory": %d, )",
                               PeakMegabytes(), absl::StrJoin(resident, ", "),
                               absl::StrJoin(seconds, ", "),
                               engine.Stats().value().models(0).tasks_in_memory())
            << std::flush;
}

// Until the first task has been read from the disk.
double RestartSeconds(const ps::EngineOptions& options, std::uint64_t tasks) {
  const Clock::time_point start = Clock::now();
  const auto engine = ps::Engine::Open(options).value();
  ps::v1::GetTaskRequest first;
  first.set_task("user-0");
  engine->GetTask(first).value();
  const double seconds = SecondsSince(start);
  if (engine->Stats().value().models(0).tasks() != tasks)
    throw std::runtime_error("tasks are lost");
  return seconds;
}

double DiskMegabytes(const std::string& directory) {
  std::uintmax_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    if (entry.is_regular_file()) bytes += entry.file_size();
  }
  return static_cast<double>(bytes) / kMegabyte;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2 || !std::filesystem::create_directory(argv[1])) {
    std::cerr << "usage: many_tasks NEW_DIRECTORY [TASKS] [BUDGET_MB]\n";
    return 2;
  }
  const std::uint64_t wanted = argc > 2 ? std::stoull(argv[2]) : 5'000'000;
  const std::uint64_t tasks = (wanted + kBatch - 1) / kBatch * kBatch;
  const double budget = argc > 3 ? std::stod(argv[3]) : 512;
  ps::EngineOptions options;
  options.data_dir = argv[1];
  options.memory_budget = static_cast<std::size_t>(budget * kMegabyte);

  if (fork() == 0) {
    const auto engine = ps::Engine::Open(options).value();
    Stream(*engine, tasks);
    raise(SIGKILL);
  }
  int status = 0;
  wait(&status);
  const double after_crash = RestartSeconds(options, tasks);
  const double after_stop = RestartSeconds(options, tasks);
  std::cout
      << absl::StrFormat(
             R"("tasks": %d, "budget_mb": %g, "disk_mb": %.0f, "restart_after_crash_seconds": %.3f, )"
             R"("restart_after_stop_seconds": %.3f})",
             tasks, budget, DiskMegabytes(options.data_dir), after_crash, after_stop)
      << "\n";
  std::filesystem::remove_all(options.data_dir);
  return 0;
}
