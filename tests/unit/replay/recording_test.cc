#include "replay/recording.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "replay/recorder.h"

namespace priorstream::replay {
namespace {

v1::Request ObserveOf(const std::string& task, int rows) {
  v1::Request request;
  request.mutable_observe()->set_task(task);
  for (int i = 0; i < rows; ++i) request.mutable_observe()->mutable_rows()->add_labels(i);
  return request;
}

// Each request is a block of its own.
std::string Recorded(const std::vector<v1::Request>& requests) {
  std::ostringstream out;
  RecordingWriter writer(out);
  for (const v1::Request& request : requests) {
    EXPECT_TRUE(writer.Append(request).ok());
    writer.Flush();
  }
  writer.Finish();
  return out.str();
}

struct Reading {
  std::vector<std::string> requests;
  absl::Status status;
};

Reading ReadAll(std::istream&& in) {
  RecordingReader reader(in);
  Reading reading;
  v1::Request request;
  absl::StatusOr<bool> more = reader.Next(request);
  for (; more.value_or(false); more = reader.Next(request)) {
    reading.requests.push_back(request.SerializeAsString());
  }
  reading.status = more.status();
  return reading;
}

// In an order in which a reused message would keep fields of the one before.
std::vector<v1::Request> VariedRequests() {
  std::vector<v1::Request> requests = {ObserveOf("a", 3), ObserveOf("b", 1), ObserveOf("c", 0),
                                       ObserveOf("d", 2), v1::Request(),     ObserveOf("e", 2),
                                       v1::Request(),     ObserveOf("f", 1)};
  requests[0].mutable_observe()->set_want_posterior(true);
  requests[0].mutable_observe()->mutable_rows()->add_items("item");
  (*requests[0].mutable_observe()->mutable_attributes()->mutable_numbers())["age"] = 3;
  requests[6].mutable_forget_task()->set_task("a");
  return requests;
}

void ExpectRefusedAfterAPrefix(const std::string& bytes) {
  const std::vector<v1::Request> written = VariedRequests();
  const Reading reading = ReadAll(std::istringstream(bytes));
  EXPECT_FALSE(reading.status.ok());
  ASSERT_LE(reading.requests.size(), written.size());
  for (std::size_t i = 0; i < reading.requests.size(); ++i) {
    EXPECT_EQ(reading.requests[i], written[i].SerializeAsString());
  }
}

TEST(Recording, ReadsBackWhatWasWritten) {
  std::vector<v1::Request> requests = VariedRequests();
  requests.push_back(ObserveOf("larger than a block", 20000));
  const Reading reading = ReadAll(std::istringstream(Recorded(requests)));
  EXPECT_TRUE(reading.status.ok()) << reading.status;
  ASSERT_EQ(reading.requests.size(), requests.size());
  for (std::size_t i = 0; i < requests.size(); ++i) {
    EXPECT_EQ(reading.requests[i], requests[i].SerializeAsString()) << i;
  }
}

TEST(Recording, RefusesEveryPrefix) {
  const std::string whole = Recorded(VariedRequests());
  for (std::size_t size = 0; size < whole.size(); ++size) {
    SCOPED_TRACE(size);
    ExpectRefusedAfterAPrefix(whole.substr(0, size));
  }
  const Reading unended = ReadAll(std::istringstream(whole.substr(0, whole.size() - 1)));
  EXPECT_EQ(unended.requests.size(), VariedRequests().size());
}

TEST(Recording, RefusesEveryFlippedBit) {
  const std::string whole = Recorded(VariedRequests());
  for (std::size_t bit = 0; bit < 8 * whole.size(); ++bit) {
    SCOPED_TRACE(bit);
    std::string damaged = whole;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << (bit % 8)));
    ExpectRefusedAfterAPrefix(damaged);
  }
}

TEST(Recording, RefusesAMissingBlockAndBytesAfterTheEnd) {
  const std::string whole = Recorded(VariedRequests());
  const std::size_t framing = Recorded({}).size();
  const std::size_t first_block = Recorded({VariedRequests().front()}).size() - framing;
  ExpectRefusedAfterAPrefix(std::string(whole).erase(12, first_block));
  ExpectRefusedAfterAPrefix(whole + whole);
}

// Applies every request but those to the task "refused" and "duplicate".
class NotingService : public Service {
 public:
  void CallMany(std::span<const v1::Request> requests, std::span<v1::Reply> replies) override {
    for (std::size_t i = 0; i < requests.size(); ++i) {
      const std::string& task = requests[i].observe().task();
      if (requests[i].forget_task().purge()) on_purge(requests[i].forget_task());
      replies[i].Clear();
      replies[i].set_code(task == "refused" ? 3 : 0);
      replies[i].set_duplicate(task == "duplicate");
      if (requests[i].has_list_models()) replies[i].mutable_list_models();
      if (!task.empty() && task != "refused" && task != "duplicate") applied.push_back(task);
    }
  }
  std::vector<std::string> applied;
  std::function<void(const v1::ForgetTaskRequest&)> on_purge;
};

class RecorderTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove(path_); }

  std::vector<std::string> RecordedTasks() const {
    const Reading reading = ReadAll(std::ifstream(path_, std::ios::binary));
    EXPECT_TRUE(reading.status.ok()) << reading.status;
    std::vector<std::string> tasks;
    for (const std::string& bytes : reading.requests) {
      v1::Request request;
      EXPECT_TRUE(request.ParseFromString(bytes));
      EXPECT_EQ(request.token() + request.producer() + request.bookmark(), "");
      tasks.push_back(request.observe().task());
    }
    return tasks;
  }

  const std::string path_ = testing::TempDir() + "recorder-" + std::to_string(getpid()) + ".pb";
  NotingService service_;
};

TEST_F(RecorderTest, KeepsOnlyAppliedChangesAndNoToken) {
  const auto recorder = Recorder::Open(service_, path_);
  ASSERT_TRUE(recorder.ok());
  for (const char* task : {"a", "refused", "duplicate", "b"}) {
    v1::Request request = ObserveOf(task, 1);
    request.set_token("secret");
    request.set_producer("feed");
    request.set_bookmark("7");
    (*recorder)->Call(request);
  }
  EXPECT_TRUE((*recorder)->ListModels().ok());
  ASSERT_TRUE((*recorder)->Close().ok());
  EXPECT_EQ(RecordedTasks(), (std::vector<std::string>{"a", "b"}));
  EXPECT_TRUE(absl::IsAlreadyExists(Recorder::Open(service_, path_).status()));
}

TEST_F(RecorderTest, KeepsTheOrderOfConcurrentChanges) {
  const auto recorder = Recorder::Open(service_, path_);
  ASSERT_TRUE(recorder.ok());
  const auto send = [&](const std::string& name) {
    for (int i = 0; i < 200; ++i) (*recorder)->Call(ObserveOf(name + std::to_string(i), 1));
  };
  std::thread other(send, "a");
  send("b");
  other.join();
  ASSERT_TRUE((*recorder)->Close().ok());
  EXPECT_EQ(service_.applied.size(), 400);
  EXPECT_EQ(RecordedTasks(), service_.applied);
}

TEST_F(RecorderTest, LetsOtherChangesPassWhileAPurgeRuns) {
  const auto recorder = Recorder::Open(service_, path_);
  ASSERT_TRUE(recorder.ok());
  service_.on_purge = [&](const v1::ForgetTaskRequest& purge) {
    // The task may have come back by now.
    EXPECT_NE(purge.task(), "a");
    std::thread([&] { (*recorder)->Call(ObserveOf("meanwhile", 1)); }).join();
  };
  std::vector<v1::Request> requests = {ObserveOf("a", 1), {}, ObserveOf("b", 1)};
  requests[1].mutable_forget_task()->set_task("a");
  requests[1].mutable_forget_task()->set_purge(true);
  std::vector<v1::Reply> replies(requests.size());
  (*recorder)->CallMany(requests, replies);
  ASSERT_TRUE((*recorder)->Close().ok());
  EXPECT_EQ(RecordedTasks(), (std::vector<std::string>{"a", "", "meanwhile", "b"}));
}

TEST_F(RecorderTest, RefusesAFileThatCannotBeWritten) {
  EXPECT_FALSE(Recorder::Open(service_, "/dev/full").ok());
  EXPECT_TRUE(absl::IsNotFound(Recorder::Open(service_, path_ + "/missing/file").status()));
}

}  // namespace
}  // namespace priorstream::replay
