#include <fstream>
#include <future>
#include <list>

#include "unit/server/fixture.h"

namespace priorstream::server {
namespace {

using absl::StatusCode;
using Serving = ServedTest;

constexpr int kEnded = -1;
const char* const kJson = "Content-Type: application/json\r\n";

class ServingAt : public ServedTest, public testing::WithParamInterface<const char*> {};

TEST_P(ServingAt, AnswersEachConnectionsPipelineInOrder) {
  if (Has(GetParam(), ":")) options_.listen = GetParam();
  if (Has(GetParam(), "::") && !Server::Listen(options_).ok()) GTEST_SKIP() << "no IPv6 here";
  Start();
  const auto stream = [this] {
    std::vector<v1::Request> requests;
    for (int i = 1; i <= 500; ++i) requests.push_back(Observation("t", i % 50 == 0 ? 20000 : 3, i));
    std::vector<v1::Reply> replies(requests.size());
    Connect()->CallMany(requests, replies);
    for (int i = 1; i <= 500; ++i) {
      ASSERT_EQ(replies[i - 1].code(), 0) << replies[i - 1].message();
      ASSERT_EQ(replies[i - 1].id(), i);
      ASSERT_EQ(replies[i - 1].observe().predictions().mean(2), i);
    }
  };
  std::vector<std::jthread> clients(4);
  for (std::jthread& client : clients) client = std::jthread(stream);
  clients.clear();
  EXPECT_EQ(service_.tasks().size(), 2000);
}

INSTANTIATE_TEST_SUITE_P(Addresses, ServingAt, testing::Values("unix", "127.0.0.1:0", "[::1]:0"));

TEST_F(Serving, ReadsGoOnWhileManyConnectionsAreBlocked) {
  Start();
  std::list<Wire> blocked;
  for (int i = 0; i < 40; ++i) blocked.emplace_back(address_).Send(Framed(Observation("slow")));
  service_.AwaitBlocked(40);
  EXPECT_EQ(Connect()->Call(Prediction(1)).code(), 0);
  EXPECT_TRUE(Has(Http("GET /readyz"), "200 OK"));
  service_.Release();
  for (Wire& wire : blocked) EXPECT_EQ(wire.Receive().code(), 0);
}

TEST_F(Serving, ABadFrameCostsOnlyItsOwnConnection) {
  Start();
  Wire bystander(address_);
  const std::string good = Framed(Observation("good"));
  const std::string after = Framed(Observation("after"));
  // Not a message, bad UTF-8, too long, an endless length, and cut short.
  for (const std::string& bad :
       Strings{"\x03\xff\xff\xff" + after, "\x03\x12\x01\xff" + after, "\xff\xff\xff\x7f" + after,
               std::string(9, '\x80'), after.substr(0, 5)}) {
    Wire wire(address_);
    wire.Send(good + bad);
    wire.EndInput();
    EXPECT_EQ(wire.Receive().code(), 0);
    const v1::Reply refusal = wire.Receive();
    EXPECT_EQ(refusal.id(), 0);
    EXPECT_EQ(CodeOf(refusal), StatusCode::kInvalidArgument);
    EXPECT_EQ(wire.Receive().code(), kEnded);
  }
  EXPECT_EQ(service_.tasks(), Strings(5, "good"));
  bystander.Send(good);
  EXPECT_EQ(bystander.Receive().code(), 0);
}

TEST_F(Serving, TellsHttpCallersThatTheyHaveTheWrongAddress) {
  Start();
  Wire wire(address_);
  wire.Send("GET /healthz HTTP/1.1\r\n\r\n");
  EXPECT_TRUE(Has(wire.ReceiveToEnd(), "--http"));
  EXPECT_EQ(service_.calls(), 0);
}

TEST_F(Serving, StopsReadingFromAPeerThatIsAheadAndThenCatchesUp) {
  options_.max_peer_bytes = 256 << 10;
  Start();
  Wire wire(address_);
  wire.Send(Framed(Observation("slow")));
  service_.AwaitBlocked(1);
  std::string flood;
  for (int i = 0; i < 1000; ++i) flood += Framed(Observation("t", 1000));
  const std::size_t sent = wire.Send(flood, milliseconds(200));
  EXPECT_LT(sent, flood.size() / 2);
  service_.Release();
  const std::jthread rest([&] { wire.Send(std::string_view(flood).substr(sent)); });
  for (int i = 0; i <= 1000; ++i) ASSERT_EQ(wire.Receive().code(), 0);
}

TEST_F(Serving, DropsAPeerThatLeavesRepliesUnreadWithoutRunningAllItSent) {
  options_.max_peer_bytes = 1 << 20;
  options_.stall_timeout = milliseconds(300);
  Start();
  Wire deaf(address_);
  std::string requests;
  for (int i = 0; i < 200; ++i) requests += Framed(Prediction(100'000));
  deaf.Send(requests + Framed(Observation("last")));
  EXPECT_EQ(Connect()->Call(Prediction(1)).code(), 0);
  AwaitMetric("reason=\"stalled\"} 1");
  EXPECT_EQ(service_.tasks(), Strings{});
  AwaitMetric("priorstream_queued_bytes 0");
}

TEST_F(Serving, LargeRequestsTakeTurnsWhenTheBudgetIsSpent) {
  options_.max_queued_bytes = 128 << 10;
  options_.stall_timeout = milliseconds(0);
  Start();
  const std::string frame = Framed(Observation("t", 100'000));
  auto hoarder = std::make_unique<Wire>(address_);
  hoarder->Send(frame.substr(0, frame.size() - 1));
  EXPECT_EQ(Connect()->Call(Observation("small")).code(), 0);
  std::vector<std::jthread> senders(4);
  for (std::jthread& sender : senders) {
    sender = std::jthread([&] { EXPECT_EQ(Connect()->Call(Observation("t", 100'000)).code(), 0); });
  }
  senders.emplace_back([&] {
    const std::string body = R"({"task":"t"})" + std::string(500'000, ' ');
    EXPECT_TRUE(Has(Http("POST /v1/Observe", kJson, body), "200 OK"));
  });
  std::this_thread::sleep_for(milliseconds(100));
  EXPECT_EQ(service_.tasks(), Strings{"small"});
  hoarder.reset();
  senders.clear();
  EXPECT_EQ(service_.tasks().size(), 6);
}

TEST_F(Serving, ClosesIdlePeersButNotThoseThatWaitForAReply) {
  options_.idle_timeout = milliseconds(500);
  Start();
  Wire waiting(address_);
  waiting.Send(Framed(Observation("slow")));
  service_.AwaitBlocked(1);
  Wire idle(address_);
  Wire idle_http(server_->http_address());
  EXPECT_EQ(idle.ReceiveToEnd(), "");
  EXPECT_EQ(idle_http.ReceiveToEnd(), "");
  service_.Release();
  EXPECT_EQ(waiting.Receive().code(), 0);
}

TEST_F(Serving, ATrickleOfBytesCountsAsAStall) {
  options_.stall_timeout = milliseconds(200);
  Start();
  for (const auto& [address, start] :
       {std::pair(address_, "\xff\x7f"), std::pair(server_->http_address(), "GET /"),
        std::pair(server_->http_address(),
                  "POST /v1/Stats HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999\r\n"
                  "Content-Type: application/json\r\n\r\n")}) {
    Wire wire(address);
    wire.Send(start);
    int sent = 0;
    for (; sent < 500 && wire.Send("x") == 1; ++sent) std::this_thread::sleep_for(milliseconds(20));
    EXPECT_LT(sent, 500) << start;
  }
}

TEST_F(Serving, RefusesConnectionsPastTheLimitUntilOneEnds) {
  options_.max_connections = 1;
  Start();
  auto first = Connect();
  ASSERT_EQ(first->Call(Prediction(1)).code(), 0);
  const v1::Reply refusal = Wire(address_).Receive();
  EXPECT_EQ(CodeOf(refusal), StatusCode::kUnavailable);
  EXPECT_TRUE(Has(refusal.message(), "--max-connections"));
  EXPECT_TRUE(Has(Http("GET /healthz"), "200 OK"));
  first.reset();
  EXPECT_EQ(Connect()->Call(Prediction(1)).code(), 0);
}

TEST_F(Serving, StopAnswersWhatItHasRead) {
  options_.listen = "127.0.0.1:0";
  Start();
  const Wire idle(address_);
  const Wire idle_http(server_->http_address());
  Wire busy(address_);
  busy.Send(Framed(Observation("slow", 100'000)) + Framed(Observation("next")) + "\x7f");
  auto http = std::async([&] { return Http("POST /v1/Refit", kJson); });
  service_.AwaitBlocked(2);
  EXPECT_EQ(Connect()->Call(Prediction(1)).code(), 0);
  auto stopped = std::async([&] { server_->Stop(); });
  while (Client::Connect(address_).ok()) std::this_thread::sleep_for(milliseconds(5));
  // Unread input must not reset the connection under the replies.
  busy.Send(Framed(Observation("too late")));
  service_.Release();
  EXPECT_EQ(busy.Receive().observe().predictions().mean_size(), 100'000);
  EXPECT_EQ(busy.Receive().code(), 0);
  EXPECT_EQ(busy.Receive().code(), kEnded);
  busy.EndInput();
  EXPECT_TRUE(Has(http.get(), "200 OK"));
  stopped.get();
  EXPECT_EQ(service_.tasks(), (Strings{"slow", "next"}));
}

TEST_F(Serving, ReplacesAStaleSocketButNeitherALiveOneNorAFile) {
  const std::string path = directory_ + "/socket";
  const SocketAddress target = Resolve(ParseAddress(options_.listen).value()).value().front();
  const int stale = socket(AF_UNIX, SOCK_STREAM, 0);
  ASSERT_EQ(bind(stale, target.get(), target.size), 0);
  close(stale);
  Start();
  EXPECT_TRUE(Has(Server::Listen(options_).status().ToString(), "in use"));
  EXPECT_EQ(Connect()->Call(Prediction(1)).code(), 0);
  server_->Stop();
  EXPECT_FALSE(std::filesystem::exists(path));
  std::ofstream(path) << "precious";
  EXPECT_TRUE(Has(Server::Listen(options_).status().ToString(), "not a socket"));
  EXPECT_EQ(std::filesystem::file_size(path), 8);
}

TEST_F(Serving, ChecksTheTokenOfEveryRequestAndKeepsItFromTheService) {
  options_.token = "secret";
  Start();
  Wire wire(address_);
  std::uint64_t id = 0;
  for (const std::string& token : Strings{"", "secret", "wrong", "secret"}) {
    v1::Request request = Observation("t", 1, ++id);
    request.set_token(token);
    wire.Send(Framed(request));
  }
  for (id = 1; id <= 4; ++id) {
    const v1::Reply reply = wire.Receive();
    EXPECT_EQ(reply.id(), id);
    EXPECT_EQ(CodeOf(reply), id % 2 == 0 ? StatusCode::kOk : StatusCode::kUnauthenticated);
  }
  EXPECT_EQ(service_.tasks().size(), 2);
  EXPECT_EQ(service_.last().token(), "");
}

TEST_F(Serving, APeerWithoutTheTokenMayNotIdleForLong) {
  options_.token = "secret";
  options_.stall_timeout = milliseconds(100);
  options_.idle_timeout = milliseconds(0);
  Start();
  EXPECT_EQ(Wire(address_).ReceiveToEnd(), "");
}

TEST_F(Serving, IsAliveButNotReadyWhileChangesFail) {
  Start();
  service_.FailWrites();
  EXPECT_TRUE(Has(Http("GET /healthz"), "200 OK"));
  EXPECT_TRUE(Has(Http("GET /readyz"), "503"));
  EXPECT_TRUE(Has(Http("GET /metrics"), "priorstream_write_failure 1"));
}

TEST_F(Serving, AnswersPipelinedAndChunkedHttp) {
  Start();
  Wire wire(server_->http_address());
  const std::string head = std::string("POST /v1/Observe HTTP/1.1\r\nHost: [::1]\r\n") + kJson;
  wire.Send(head + "Content-Length: 12\r\n\r\n{\"task\":\"a\"}" + head +
            "Expect: 100-continue\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n"
            "8\r\n{\"task\":\r\n4\r\n\"b\"}\r\n0\r\n\r\n");
  EXPECT_TRUE(Has(wire.ReceiveToEnd(), "100 Continue"));
  EXPECT_EQ(service_.tasks(), (Strings{"a", "b"}));
}

}  // namespace
}  // namespace priorstream::server
