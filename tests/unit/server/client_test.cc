#include <atomic>
#include <future>

#include "priorstream/limits.h"
#include "unit/server/fixture.h"

namespace priorstream::server {
namespace {

using absl::StatusCode;
using Clients = ServedTest;

ClientOptions Producer(milliseconds deadline = std::chrono::seconds(60)) {
  return {.token = "", .deadline = deadline, .producer = "p"};
}

// Forwards connections to a server, one at a time, and breaks each when replies
// of more than `reply_bytes` have come: the requests ran, but the client is not told.
class LossyProxy {
 public:
  LossyProxy(const std::string& address, const std::string& server, std::size_t reply_bytes)
      : server_(Target(server)), reply_bytes_(reply_bytes) {
    const SocketAddress own = Target(address);
    EXPECT_EQ(bind(listener_, own.get(), own.size), 0);
    EXPECT_EQ(listen(listener_, 8), 0);
    thread_ = std::thread([this] {
      for (int peer = 0; (peer = accept(listener_, nullptr, nullptr)) >= 0;) Forward(peer);
    });
  }

  ~LossyProxy() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
  }

  int connections() const { return connections_; }

 private:
  static SocketAddress Target(const std::string& address) {
    return Resolve(ParseAddress(address).value()).value().front();
  }

  // Returns false at the end of the input or of `allowance`.
  static bool Copy(int from, int to, std::size_t& allowance) {
    std::array<char, 4096> chunk{};
    const ssize_t count = recv(from, chunk.data(), chunk.size(), 0);
    if (count <= 0) return false;
    const std::size_t passed = std::min(static_cast<std::size_t>(count), allowance);
    allowance -= passed;
    return send(to, chunk.data(), passed, MSG_NOSIGNAL) == count;
  }

  void Forward(int peer) {
    ++connections_;
    const int server = socket(AF_UNIX, SOCK_STREAM, 0);
    EXPECT_EQ(connect(server, server_.get(), server_.size), 0);
    std::array<pollfd, 2> ends = {{{peer, POLLIN, 0}, {server, POLLIN, 0}}};
    std::size_t requests = SIZE_MAX;
    std::size_t replies = reply_bytes_;
    while (poll(ends.data(), ends.size(), -1) > 0) {
      if (ends[0].revents != 0 && !Copy(peer, server, requests)) break;
      if (ends[1].revents != 0 && !Copy(server, peer, replies)) break;
    }
    close(peer);
    close(server);
  }

  SocketAddress server_;
  std::size_t reply_bytes_;
  int listener_ = socket(AF_UNIX, SOCK_STREAM, 0);
  std::atomic<int> connections_ = 0;
  std::thread thread_;
};

TEST_F(Clients, FailAtOnceWhereNothingListens) {
  const absl::Status status = Client::Connect(options_.listen).status();
  EXPECT_TRUE(absl::IsUnavailable(status));
  EXPECT_TRUE(Has(status.ToString(), options_.listen));
  EXPECT_TRUE(absl::IsInvalidArgument(Client::Connect("nonsense").status()));
}

TEST_F(Clients, CountEachChangeOnceThroughBrokenConnections) {
  Start();
  const LossyProxy proxy(address_ + "2", address_, 150);
  std::vector<v1::Request> requests;
  Strings tasks;
  for (int i = 0; i < 200; ++i) {
    tasks.push_back(std::to_string(i));
    requests.push_back(Observation(tasks.back()));
    if (i % 10 == 0) requests.push_back(Prediction(1));
  }
  std::vector<v1::Reply> replies(requests.size());
  Client::Connect(address_ + "2", Producer()).value()->CallMany(requests, replies);
  for (const v1::Reply& reply : replies) ASSERT_EQ(reply.code(), 0) << reply.message();
  EXPECT_EQ(service_.tasks(), tasks);
  EXPECT_GT(proxy.connections(), 5);
}

TEST_F(Clients, NeverResendAChangeWithoutANumber) {
  Start();
  const LossyProxy proxy(address_ + "2", address_, 0);
  const v1::Reply reply = Client::Connect(address_ + "2").value()->Call(Observation("t"));
  EXPECT_EQ(CodeOf(reply), StatusCode::kAborted);
  EXPECT_TRUE(Has(reply.message(), "may or may not"));
  EXPECT_EQ(service_.tasks(), Strings{"t"});
}

TEST_F(Clients, WaitForAServerThatRestarts) {
  Start();
  const auto client = Connect();
  ASSERT_EQ(client->Call(Observation("before")).code(), 0);
  server_.reset();
  auto reply = std::async([&] { return client->Call(Observation("after")); });
  std::this_thread::sleep_for(milliseconds(50));
  Start();
  EXPECT_EQ(reply.get().code(), 0);
  EXPECT_EQ(service_.tasks(), (Strings{"before", "after"}));
}

TEST_F(Clients, LeaveNoGapForAChangeThatWasNeverSent) {
  Start();
  const auto client = Connect(Producer(milliseconds(1000)));
  ASSERT_EQ(client->Call(Observation("a")).code(), 0);
  server_.reset();
  EXPECT_EQ(CodeOf(client->Call(Observation("lost"))), StatusCode::kUnavailable);
  Start();
  EXPECT_EQ(client->Call(Observation("b")).code(), 0);
  EXPECT_EQ(service_.tasks(), (Strings{"a", "b"}));
}

TEST_F(Clients, CompleteAChangeThatTimedOutBeforeTheNextOne) {
  Start();
  const auto client = Connect(Producer(milliseconds(1000)));
  EXPECT_EQ(CodeOf(client->Call(Observation("slow"))), StatusCode::kDeadlineExceeded);
  // Its number is not used yet, and must not go to the next change.
  auto reply = std::async([&] { return client->Call(Observation("next")); });
  service_.AwaitBlocked(2);
  service_.Release();
  EXPECT_EQ(reply.get().code(), 0);
  EXPECT_EQ(service_.tasks(), (Strings{"slow", "next"}));
}

TEST_F(Clients, KeepAChangeThatTimedOutUntilTheServerCanStoreIt) {
  Start();
  const auto client = Connect(Producer(milliseconds(1000)));
  EXPECT_EQ(CodeOf(client->Call(Observation("slow"))), StatusCode::kDeadlineExceeded);
  service_.FailWrites();
  service_.Release();
  EXPECT_EQ(client->Call(Prediction(1)).code(), 0);
  EXPECT_EQ(CodeOf(client->Call(Observation("refused"))), StatusCode::kUnavailable);
  service_.FailWrites("");
  EXPECT_EQ(client->Call(Observation("next")).code(), 0);
  EXPECT_EQ(service_.tasks(), (Strings{"slow", "next"}));
}

TEST_F(Clients, GoOnFromTheNumberThatTheirNameHadReached) {
  Start();
  for (const char* task : {"first run", "second run"}) {
    EXPECT_FALSE(Connect(Producer())->Call(Observation(task)).duplicate());
  }
  EXPECT_EQ(service_.tasks(), (Strings{"first run", "second run"}));
  EXPECT_EQ(service_.last().sequence(), 2);
}

TEST_F(Clients, NumberARetractAndHttpTakesOneToo) {
  Start();
  v1::RetractRequest request;
  request.mutable_rows()->set_count(3);
  EXPECT_EQ(Connect(Producer())->Retract(request).value().history(), 3);
  EXPECT_EQ(service_.last().sequence(), 1);
  EXPECT_TRUE(Has(Http("POST /v1/Retract", "Content-Type: application/json\r\n",
                       R"({"task": "a", "rows": {"features": [[1, 2], [3, 4]]}})"),
                  R"({"history":"2"})"));
  EXPECT_TRUE(Has(Http("GET /metrics"), R"(requests_total{code="OK",verb="Retract"} 2)"));
}

TEST_F(Clients, NumberAnUpdateOfItemsAndNoReadOfThem) {
  Start();
  const auto client = Connect(Producer());
  v1::UpdateItemsRequest request;
  request.add_items()->set_item("a");
  for (const int sequence : {1, 2}) {
    EXPECT_EQ(client->UpdateItems(request).value().added(), 1);
    EXPECT_EQ(service_.last().sequence(), sequence);
    EXPECT_EQ(client->Call(FromText("recommend { task: 'a' }")).code(), 0);
    EXPECT_EQ(service_.last().sequence(), 0);
  }
}

TEST_F(Clients, KeepTheNumbersThatTheCallerGave) {
  Start();
  v1::Request request = Observation("t");
  request.set_producer("mine");
  request.set_sequence(1);
  EXPECT_FALSE(Connect(Producer())->Call(request).duplicate());
  EXPECT_TRUE(Connect(Producer())->Call(request).duplicate());
  EXPECT_EQ(service_.last().producer(), "mine");
}

TEST_F(Clients, ReportAChangeDroppedBecauseTheirNameIsShared) {
  Start();
  const auto client = Connect(Producer());
  ASSERT_EQ(client->Call(Observation("a")).code(), 0);
  ASSERT_EQ(Connect(Producer())->Call(Observation("b")).code(), 0);
  EXPECT_EQ(CodeOf(client->Call(Observation("c"))), StatusCode::kFailedPrecondition);
  EXPECT_EQ(client->Call(Observation("c")).code(), 0);
  EXPECT_EQ(service_.tasks(), (Strings{"a", "b", "c"}));
}

TEST_F(Clients, KeepCountThroughRefusalsAndDeletions) {
  Start();
  std::vector<v1::Request> requests = {
      Observation("a"), Observation(""),
      Observation("x"), Observation(std::string(limits::kFrameBytes, 'x')),
      Observation("b"), v1::Request(),
      Observation("x"), Observation("c")};
  requests[2].mutable_observe()->set_model("missing");
  requests[5].mutable_delete_model();
  requests[6].mutable_observe()->set_model("missing");
  std::vector<v1::Reply> replies(requests.size());
  Connect(Producer())->CallMany(requests, replies);
  std::vector<int> codes;
  codes.reserve(replies.size());
  for (const v1::Reply& reply : replies) codes.push_back(reply.code());
  EXPECT_EQ(codes, (std::vector{0, 3, 5, 3, 0, 0, 5, 0}));
  EXPECT_EQ(service_.tasks(), (Strings{"a", "b", "c"}));
  EXPECT_EQ(service_.last().sequence(), 1);
}

TEST_F(Clients, FailOnlyTheRequestWhoseTextIsNotUtf8) {
  Start();
  const std::vector<v1::Request> requests = {Observation("a"), Observation("caf\xe9"),
                                             Observation("b")};
  std::vector<v1::Reply> replies(requests.size());
  Connect(Producer())->CallMany(requests, replies);
  EXPECT_EQ(CodeOf(replies[1]), StatusCode::kInvalidArgument);
  EXPECT_EQ(service_.tasks(), (Strings{"a", "b"}));
}

TEST_F(Clients, SendTheirToken) {
  options_.token = "secret";
  Start();
  ClientOptions options = Producer();
  EXPECT_EQ(CodeOf(Connect(options)->Call(Observation("a"))), StatusCode::kUnauthenticated);
  options.token = "secret";
  EXPECT_EQ(Connect(options)->Call(Observation("b")).code(), 0);
  EXPECT_EQ(service_.tasks(), Strings{"b"});
}

TEST_F(Clients, SayWhenTheAddressIsNotAServersForFrames) {
  Start();
  ClientOptions options;
  options.deadline = std::chrono::seconds(10);
  const v1::Reply reply =
      Client::Connect(server_->http_address(), options).value()->Call(Prediction(1));
  EXPECT_TRUE(Has(reply.message(), "--listen")) << reply.message();
}

TEST_F(Clients, CanBeSharedByThreads) {
  Start();
  const auto client = Connect(Producer());
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 50; ++i) EXPECT_EQ(client->Call(Observation("t", 1, i)).id(), i);
    });
  }
  threads.clear();
  EXPECT_EQ(service_.last().sequence(), 200);
}

}  // namespace
}  // namespace priorstream::server
