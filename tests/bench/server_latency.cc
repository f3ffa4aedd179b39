// usage: server_latency SCRATCH_DIRECTORY [SECONDS [FEATURES]]
//
// A durable, synced server with default options, and its clients, over loopback
// TCP. One run finds the peak rate of Observe. A second, from empty, sends at half
// of that rate, while another connection takes turns between a Rank and a bare
// echo of the same bytes. Prints one JSON object.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <memory>
#include <numeric>
#include <random>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "priorstream/client.h"
#include "priorstream/engine.h"
#include "server/log.h"
#include "server/server.h"

namespace priorstream {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int kRowsPerTask = 20;
constexpr int kCandidates = 100;
constexpr std::size_t kBatch = 4096;
constexpr std::size_t kWarmUpTasks = 1000;

double Since(Clock::time_point start) { return Seconds(Clock::now() - start).count(); }

void Require(bool condition, const std::string& otherwise) {
  if (condition) return;
  std::cerr << "server_latency: " << otherwise << "\n";
  std::_Exit(1);
}

template <class T>
T Must(absl::StatusOr<T> result) {
  Require(result.ok(), result.status().ToString());
  return *std::move(result);
}

double Quantile(std::vector<double> values, double level) {
  Require(!values.empty(), "the run was too short to measure");
  std::ranges::sort(values);
  return values[static_cast<std::size_t>(level * static_cast<double>(values.size() - 1))];
}

// An engine with one model, behind a server.
class Deployment {
 public:
  Deployment(const std::string& scratch, int features) : directory_(scratch + "/latency-XXXXXX") {
    Require(mkdtemp(directory_.data()) != nullptr, "cannot make a directory in " + scratch);
    EngineOptions engine;
    engine.data_dir = directory_;
    engine_ = Must(Engine::Open(engine));
    v1::CreateModelRequest create;
    for (int j = 0; j < features; ++j) create.mutable_options()->add_features(absl::StrCat("x", j));
    Must(engine_->CreateModel(create));
    server::ServerOptions options;
    options.listen = "127.0.0.1:0";
    server_ = Must(server::Server::Listen(options));
    server_->Start(*engine_);
  }

  ~Deployment() {
    server_.reset();
    engine_.reset();
    std::filesystem::remove_all(directory_);
  }

  std::unique_ptr<Client> Connect() const { return Must(Client::Connect(server_->address())); }

 private:
  std::string directory_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<server::Server> server_;
};

v1::Rows RandomRows(int rows, int features, std::mt19937_64& random) {
  std::normal_distribution<double> normal;
  v1::Rows made;
  for (int i = 0; i < rows * features; ++i) made.add_features(normal(random));
  return made;
}

// Sends new tasks with weights from N(1, I / 4). So that the sender stays cheap,
// their rows repeat after `kBatch` tasks.
class Writer {
 public:
  Writer(const Deployment& deployment, int features)
      : client_(deployment.Connect()), requests_(kBatch), replies_(kBatch) {
    std::mt19937_64 random(1);
    std::normal_distribution<double> normal;
    std::vector<double> theta(static_cast<std::size_t>(features));
    for (v1::Request& request : requests_) {
      v1::Rows& rows = *request.mutable_observe()->mutable_rows();
      rows = RandomRows(kRowsPerTask, features, random);
      for (double& weight : theta) weight = 1 + normal(random) / 2;
      for (auto x = rows.features().begin(); x != rows.features().end(); x += features) {
        rows.add_labels(std::inner_product(theta.begin(), theta.end(), x, normal(random)));
      }
    }
  }

  // Sends up to `count` tasks in one call, and returns when they are durable.
  void Send(std::size_t count) {
    const std::size_t first = sent_ % kBatch;
    const auto requests = std::span(requests_).subspan(first, std::min(count, kBatch - first));
    for (v1::Request& request : requests)
      request.mutable_observe()->set_task(absl::StrCat(sent_++));
    const auto replies = std::span(replies_).first(requests.size());
    client_->CallMany(requests, replies);
    for (const v1::Reply& reply : replies) Require(reply.code() == 0, reply.message());
  }

  std::size_t sent() const { return sent_; }
  std::size_t request_bytes() const { return requests_.front().ByteSizeLong(); }

 private:
  std::unique_ptr<Client> client_;
  std::vector<v1::Request> requests_;
  std::vector<v1::Reply> replies_;
  std::size_t sent_ = 0;
};

// A thread that sends back what it receives, with nothing but blocking calls.
class Echo {
 public:
  Echo() {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof(address);
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    Require(bind(listener, generic, size) == 0 && listen(listener, 1) == 0 &&
                getsockname(listener, generic, &size) == 0 && connect(near_, generic, size) == 0,
            "cannot start the echo");
    const int far = accept(listener, nullptr, nullptr);
    close(listener);
    const int on = 1;
    for (const int end : {near_, far}) setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    thread_ = std::jthread([far] {
      std::vector<char> bytes(1 << 20);
      for (ssize_t count = 0; (count = recv(far, bytes.data(), bytes.size(), 0)) > 0;) {
        send(far, bytes.data(), static_cast<std::size_t>(count), 0);
      }
      close(far);
    });
  }

  ~Echo() { close(near_); }

  void RoundTrip(std::string& bytes) const {
    const auto size = static_cast<ssize_t>(bytes.size());
    Require(send(near_, bytes.data(), bytes.size(), 0) == size &&
                recv(near_, bytes.data(), bytes.size(), MSG_WAITALL) == size,
            "the echo failed");
  }

 private:
  int near_ = socket(AF_INET, SOCK_STREAM, 0);
  std::jthread thread_;
};

// In seconds.
struct Latencies {
  std::vector<double> rank;
  std::vector<double> echo;
  // From when it was due, and from when it was sent.
  double slowest_observe = 0;
  double slowest_call = 0;
  double writes_per_second = 0;
};

void Probe(Client& client, int features, const std::atomic<bool>& done, Latencies& latencies) {
  constexpr auto kPause = std::chrono::microseconds(500);
  std::mt19937_64 random(2);
  v1::Request request;
  request.mutable_rank()->set_k(10);
  *request.mutable_rank()->mutable_candidates() = RandomRows(kCandidates, features, random);
  std::string bytes = request.SerializeAsString();
  const Echo echo;
  while (!done) {
    request.mutable_rank()->set_task(absl::StrCat(random() % kWarmUpTasks));
    auto start = Clock::now();
    const v1::Reply reply = client.Call(request);
    latencies.rank.push_back(Since(start));
    Require(reply.code() == 0, reply.message());
    std::this_thread::sleep_for(kPause);
    start = Clock::now();
    echo.RoundTrip(bytes);
    latencies.echo.push_back(Since(start));
    std::this_thread::sleep_for(kPause);
  }
}

// A write's latency counts from when it was due, so that a stall is charged in
// full to the writes that it held back.
Latencies RunBeside(const Deployment& deployment, int features, double rate, double seconds) {
  Writer writer(deployment, features);
  while (writer.sent() < kWarmUpTasks) writer.Send(kWarmUpTasks - writer.sent());
  Latencies latencies;
  std::atomic<bool> done = false;
  const auto reader = deployment.Connect();
  std::jthread probe([&] { Probe(*reader, features, done, latencies); });
  const auto start = Clock::now();
  const auto sent = [&writer] { return static_cast<double>(writer.sent() - kWarmUpTasks); };
  while (Since(start) < seconds) {
    const double due = sent() / rate;
    std::this_thread::sleep_for(Seconds(due - Since(start)));
    const double called = Since(start);
    writer.Send(1 + static_cast<std::size_t>(std::max(0.0, called - due) * rate));
    latencies.slowest_call = std::max(latencies.slowest_call, Since(start) - called);
    latencies.slowest_observe = std::max(latencies.slowest_observe, Since(start) - due);
  }
  latencies.writes_per_second = sent() / Since(start);
  done = true;
  probe.join();
  return latencies;
}

void Run(const std::string& scratch, double seconds, int features) {
  double peak = 0;
  std::size_t request_bytes = 0;
  {
    const Deployment deployment(scratch, features);
    Writer writer(deployment, features);
    const auto start = Clock::now();
    while (Since(start) < seconds) writer.Send(kBatch);
    peak = static_cast<double>(writer.sent()) / Since(start);
    request_bytes = writer.request_bytes();
  }
  const Latencies beside = RunBeside(Deployment(scratch, features), features, peak / 2, seconds);
  const double rank_p99 = Quantile(beside.rank, 0.99);
  const double echo_p99 = Quantile(beside.echo, 0.99);
  std::cout << absl::StrFormat(
      R"({"features": %d, "observe_bytes": %d, "peak_observes_per_second": %.0f, )"
      R"("paced_observes_per_second": %.0f, "ranks": %d, "rank_p50_us": %.1f, )"
      R"("rank_p99_us": %.1f, "echo_p50_us": %.1f, "echo_p99_us": %.1f, "p99_ratio": %.2f, )"
      R"("slowest_observe_ms": %.1f, "slowest_call_ms": %.1f})"
      "\n",
      features, request_bytes, peak, beside.writes_per_second, beside.rank.size(),
      1e6 * Quantile(beside.rank, 0.5), 1e6 * rank_p99, 1e6 * Quantile(beside.echo, 0.5),
      1e6 * echo_p99, rank_p99 / echo_p99, 1e3 * beside.slowest_observe, 1e3 * beside.slowest_call);
}

}  // namespace
}  // namespace priorstream

int main(int argc, char** argv) {
  double seconds = 10;
  int features = 32;
  priorstream::Require(argc >= 2 && argc <= 4 &&
                           (argc < 3 || absl::SimpleAtod(argv[2], &seconds)) &&
                           (argc < 4 || absl::SimpleAtoi(argv[3], &features)) && features > 0,
                       "usage: server_latency SCRATCH_DIRECTORY [SECONDS [FEATURES]]");
  priorstream::server::SetLogLevel("error");
  priorstream::Run(argv[1], seconds, features);
}
