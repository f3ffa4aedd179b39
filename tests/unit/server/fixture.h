#ifndef PRIORSTREAM_TESTS_UNIT_SERVER_FIXTURE_H_
#define PRIORSTREAM_TESTS_UNIT_SERVER_FIXTURE_H_

#include <gtest/gtest.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "api/address.h"
#include "api/frame.h"
#include "google/protobuf/text_format.h"
#include "priorstream/client.h"
#include "server/server.h"
#include "unit/server/fake_service.h"

namespace priorstream::server {

using Strings = std::vector<std::string>;
using std::chrono::milliseconds;

inline v1::Request Observation(const std::string& task, int rows = 1, std::uint64_t id = 1) {
  v1::Request request;
  request.set_id(id);
  request.mutable_observe()->set_task(task);
  request.mutable_observe()->mutable_rows()->mutable_labels()->Resize(rows,
                                                                      static_cast<double>(id));
  return request;
}

inline v1::Request Prediction(std::uint32_t rows) {
  v1::Request request;
  request.set_id(1);
  request.mutable_predict()->mutable_rows()->set_count(rows);
  return request;
}

template <class Message = v1::Request>
Message FromText(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

inline std::string Framed(const v1::Request& request) {
  std::string frame;
  EXPECT_TRUE(AppendFrame(request, frame).ok());
  return frame;
}

inline absl::StatusCode CodeOf(const v1::Reply& reply) { return StatusOf(reply).code(); }

inline bool Has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// A blocking connection that sends whatever bytes a test likes.
class Wire {
 public:
  explicit Wire(const std::string& address) {
    const SocketAddress target = Resolve(ParseAddress(address).value()).value().front();
    socket_ = socket(target.storage.ss_family, SOCK_STREAM, 0);
    EXPECT_EQ(connect(socket_, target.get(), target.size), 0);
  }
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  ~Wire() { close(socket_); }

  // Returns how much went before the connection broke or was full for `patience`.
  std::size_t Send(std::string_view bytes, milliseconds patience = std::chrono::seconds(60)) const {
    std::size_t sent = 0;
    pollfd entry{socket_, POLLOUT, 0};
    while (sent < bytes.size() && poll(&entry, 1, static_cast<int>(patience.count())) > 0) {
      const ssize_t count =
          send(socket_, bytes.data() + sent, bytes.size() - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
      if (count < 0) break;
      sent += static_cast<std::size_t>(count);
    }
    return sent;
  }

  void EndInput() const { shutdown(socket_, SHUT_WR); }

  // A reply with code -1 if the connection ends first.
  v1::Reply Receive() {
    v1::Reply reply;
    do {
      std::string_view rest = received_;
      if (const auto message = TakeFrame(rest).value()) {
        EXPECT_TRUE(reply.ParseFromString(std::string(*message)));
        received_.erase(0, received_.size() - rest.size());
        return reply;
      }
    } while (Fill());
    reply.set_code(-1);
    return reply;
  }

  std::string ReceiveToEnd() {
    while (Fill()) {
    }
    return std::exchange(received_, {});
  }

 private:
  bool Fill() {
    std::array<char, 65536> chunk{};
    const ssize_t count = recv(socket_, chunk.data(), chunk.size(), 0);
    if (count > 0) received_.append(chunk.data(), static_cast<std::size_t>(count));
    return count > 0;
  }

  int socket_;
  std::string received_;
};

// A server over a FakeService, on a Unix socket unless a test says otherwise.
class ServedTest : public testing::Test {
 protected:
  ServedTest() {
    directory_ = (std::filesystem::temp_directory_path() / "priorstream-XXXXXX").string();
    EXPECT_NE(mkdtemp(directory_.data()), nullptr);
    options_.listen = "unix:" + directory_ + "/socket";
    options_.http = "127.0.0.1:0";
  }

  ~ServedTest() override {
    service_.Release();
    server_.reset();
    std::filesystem::remove_all(directory_);
  }

  void Start() {
    server_ = Server::Listen(options_).value();
    server_->Start(service_);
    address_ = server_->address();
  }

  std::unique_ptr<Client> Connect(const ClientOptions& options = {}) const {
    return Client::Connect(address_, options).value();
  }

  // The whole response to one request.
  std::string Http(const std::string& line, const std::string& headers = "",
                   const std::string& body = "") const {
    Wire wire(server_->http_address());
    wire.Send(line + " HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n" + headers +
              "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body);
    return wire.ReceiveToEnd();
  }

  void AwaitMetric(const std::string& line) const {
    while (!Has(Http("GET /metrics"), line)) std::this_thread::sleep_for(milliseconds(10));
  }

  std::string directory_;
  ServerOptions options_;
  FakeService service_;
  std::unique_ptr<Server> server_;
  std::string address_;
};

}  // namespace priorstream::server

#endif  // PRIORSTREAM_TESTS_UNIT_SERVER_FIXTURE_H_
