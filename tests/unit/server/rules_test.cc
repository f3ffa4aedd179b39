// The parts of the server that need no socket.
#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "api/address.h"
#include "api/frame.h"
#include "priorstream/limits.h"
#include "server/access.h"
#include "server/budget.h"
#include "server/frame_batch.h"
#include "server/settings.h"
#include "unit/server/fixture.h"

namespace priorstream::server {
namespace {

TEST(Frame, IsWhatProtobufWrites) {
  // 300 is the varint AC 02.
  const std::string bytes = "\xAC\x02" + std::string(300, 'x') + "rest";
  std::string_view rest = bytes;
  EXPECT_EQ(TakeFrame(rest).value(), std::string(300, 'x'));
  EXPECT_EQ(rest, "rest");
  v1::Request request;
  request.set_id(5);
  EXPECT_EQ(Framed(request), "\x02\x08\x05");
}

TEST(Frame, SurvivesBeingCutAnywhere) {
  std::mt19937 random(1);
  Strings sent;
  std::string stream;
  for (int i = 0; i < 200; ++i) {
    v1::Request request;
    request.set_producer(std::string(random() % (i % 10 == 0 ? 40000 : 4), 'p'));
    sent.push_back(request.SerializeAsString());
    stream += Framed(request);
  }
  Strings received;
  std::string pending;
  for (std::size_t at = 0, step = 0; at < stream.size(); at += step) {
    step = 1 + random() % (random() % 2 == 0 ? 3 : 5000);
    pending += stream.substr(at, step);
    std::string_view rest = pending;
    while (const auto message = TakeFrame(rest).value())
      received.emplace_back(message.value_or(""));
    pending = std::string(rest);
  }
  EXPECT_EQ(received, sent);
  EXPECT_EQ(pending, "");
}

TEST(Frame, IsRefusedFromItsLengthAlone) {
  static_assert(limits::kFrameBytes == 0x20U << 21);
  std::string_view at_limit = "\x80\x80\x80\x20";
  EXPECT_EQ(TakeFrame(at_limit).value(), std::nullopt);
  std::string_view above = "\x81\x80\x80\x20";
  EXPECT_TRUE(Has(TakeFrame(above).status().ToString(), "67108865 bytes"));
  std::string_view endless = "\x80\x80\x80\x80\x80";
  EXPECT_FALSE(TakeFrame(endless).ok());
}

TEST(Addresses, HaveThreeForms) {
  EXPECT_EQ(ParseAddress("unix:a:b").value().path, "a:b");
  EXPECT_EQ(ParseAddress("[::1]:80").value().host, "::1");
  EXPECT_EQ(ParseAddress("localhost:7400").value().port, 7400);
  EXPECT_FALSE(ParseAddress("localhost:7400").value().tls);
  EXPECT_TRUE(ParseAddress("tls://[::1]:80").value().tls);
  EXPECT_EQ(ParseAddress("tls://[::1]:80").value().host, "::1");
  for (const char* text : {"tls://", "tls://a", "tls://:80", "tls://unix:a"}) {
    EXPECT_FALSE(ParseAddress(text).ok()) << text;
  }
  for (const std::string& text :
       Strings{"", "7400", ":7400", "localhost", "::1:80", "[::1]", "h:65536", "h:-1",
               "h:", "unix:", "http://h:80", "unix:" + std::string(108, 'x')}) {
    EXPECT_FALSE(ParseAddress(text).ok()) << text;
  }
}

// Numeric addresses resolve without a lookup, and nothing is bound.
bool MayListen(const std::string& text, const ServerOptions& options = {}) {
  return CheckExposure(text, Resolve(ParseAddress(text).value()).value().front(), options).ok();
}

TEST(Access, BeyondLoopbackNeedsATokenOrTheWaiver) {
  for (const char* local : {"127.0.0.1:1", "127.9.9.9:1", "[::1]:1", "unix:x"}) {
    EXPECT_TRUE(MayListen(local)) << local;
  }
  ServerOptions with_token;
  with_token.token = "t";
  ServerOptions waived;
  waived.allow_unauthenticated = true;
  for (const char* open : {"0.0.0.0:1", "[::]:1", "192.0.2.1:1", "[2001:db8::1]:1", "0:1"}) {
    EXPECT_FALSE(MayListen(open)) << open;
    EXPECT_TRUE(MayListen(open, with_token)) << open;
    EXPECT_TRUE(MayListen(open, waived)) << open;
  }
}

TEST(Access, OnlyTheWholeTokenAdmits) {
  ServerOptions options;
  EXPECT_EQ(AccessOf(options, "anything"), Access::kFull);
  options.token = "secret";
  EXPECT_EQ(AccessOf(options, ""), Access::kNone);
  options.read_token = "reader";
  EXPECT_EQ(AccessOf(options, "secret"), Access::kFull);
  EXPECT_EQ(AccessOf(options, "reader"), Access::kRead);
  for (const char* wrong : {"", "secre", "secrets", "secreT", "Secret", "reade", "readers"}) {
    EXPECT_EQ(AccessOf(options, wrong), Access::kNone) << wrong;
  }
}

TEST(Access, AVerbOfALaterReleaseIsNotARead) {
  const auto unknown = static_cast<v1::Request::VerbCase>(15);
  EXPECT_TRUE(absl::IsPermissionDenied(CheckVerb(Access::kRead, unknown)));
  EXPECT_TRUE(CheckVerb(Access::kFull, unknown).ok());
}

TEST(Access, HostMustBeAnAddressOrAKnownName) {
  ServerOptions options;
  options.allowed_hosts = {"models.example"};
  for (const char* good :
       {"localhost", "LOCALHOST:80", "127.0.0.1:7401", "[::1]", "[::1]:1", "Models.example:443"}) {
    EXPECT_TRUE(HostAllowed(options, good)) << good;
  }
  for (const char* bad : {"", "other.example", "localhost.other.example", "127.0.0.1.other.example",
                          "other.example:localhost", "xmodels.example", "unix:80"}) {
    EXPECT_FALSE(HostAllowed(options, bad)) << bad;
  }
}

TEST(Access, BackupsStayDirectlyInTheirDirectory) {
  ServerOptions options;
  EXPECT_TRUE(absl::IsFailedPrecondition(ConfineBackup(options, "monday").status()));
  options.backup_dir = "/srv/backups/";
  for (const char* good : {"monday", "monday/", "./monday", "/srv/backups/monday"}) {
    EXPECT_EQ(ConfineBackup(options, good).value(), "/srv/backups/monday");
  }
  for (const std::string& bad :
       Strings{"", ".", "..", "../x", "a/b", "a/../..", "/x", "/srv/backups", "/srv/backups2/x",
               std::string("..\0", 3)}) {
    EXPECT_TRUE(absl::IsInvalidArgument(ConfineBackup(options, bad).status())) << bad;
  }
}

TEST(Budgets, StopAPeerAtItsOwnLimitUnlessItCannotFinishARequest) {
  Budget budget(100 << 20, 1 << 20);
  Budget::Share share(budget);
  share.Set(2 << 20);
  EXPECT_FALSE(share.MayRead(false));
  EXPECT_TRUE(share.MayRead(true));
}

TEST(Budgets, WhenSpentLetSmallPeersOnAndLargeOnesInTurn) {
  Budget budget(1 << 20, 8 << 20);
  Budget::Share first(budget);
  Budget::Share second(budget);
  Budget::Share small(budget);
  first.Set(600 << 10);
  second.Set(600 << 10);
  small.Set(100);
  EXPECT_TRUE(small.MayRead(true));
  EXPECT_FALSE(first.MayRead(false));
  EXPECT_TRUE(first.MayRead(true));
  EXPECT_FALSE(second.MayRead(true));
  second.Set(2 << 20);
  EXPECT_FALSE(budget.has_room());
  first.Set(0);
  EXPECT_TRUE(second.MayRead(true));
  EXPECT_EQ(budget.used(), (2 << 20) + 100);
}

TEST(Batches, ShareOneCallButStopBeforeTheRepliesGrowTooLarge) {
  FakeService service;
  const ServerOptions options;
  Gateway gateway(service, options);
  std::string small;
  std::string large;
  for (int i = 0; i < 1000; ++i) {
    small += Framed(Observation("t", 20));
    large += Framed(Prediction(10000));
  }
  EXPECT_EQ(RunFrames(gateway, small, 1 << 20, Clock::now()).consumed, small.size());
  EXPECT_EQ(service.calls(), 1);
  const BatchResult result = RunFrames(gateway, large, 1 << 20, Clock::now());
  EXPECT_GT(result.consumed, 0);
  EXPECT_LT(result.replies.size(), 1 << 20);
}

TEST(Sizes, NeedAUnitUnlessClearlyBytes) {
  EXPECT_EQ(ParseSize("", "512MiB").value(), 512U << 20);
  EXPECT_EQ(ParseSize("", "512M").value(), 512U << 20);
  EXPECT_EQ(ParseSize("", "1.5 gb").value(), 1'500'000'000);
  EXPECT_EQ(ParseSize("", "1048576").value(), 1U << 20);
  EXPECT_EQ(ParseSize("", "512B").value(), 512);
  EXPECT_EQ(ParseSize("", "0").value(), 0);
  for (const char* bad : {"", "512", "-1MiB", "MiB", "1,5GB", "1.2.3M", "nan", "9999999999T"}) {
    EXPECT_FALSE(ParseSize("", bad).ok()) << bad;
  }
}

}  // namespace
}  // namespace priorstream::server
