#include <algorithm>
#include <array>
#include <deque>
#include <string_view>
#include <utility>

#include "api/frame.h"
#include "priorstream/limits.h"
#include "server/frame_batch.h"
#include "server/peer.h"

namespace priorstream::server {
namespace {

constexpr std::string_view kNotHttp =
    "HTTP/1.1 400 Bad Request\r\nConnection: close\r\nContent-Type: text/plain\r\n\r\n"
    "This address takes protobuf frames. For HTTP or gRPC, use the one given to --http or "
    "--grpc.\n";

// No request starts like these, and a web page can send nothing else.
bool LooksLikeHttp(std::string_view bytes) {
  constexpr std::array kStarts = {"GET /", "HEAD /", "POST /", "PUT /", "OPTIONS /", "PRI * "};
  return std::ranges::any_of(kStarts,
                             [bytes](const char* text) { return bytes.starts_with(text); });
}

// Bytes pass from `input_` to `batch_` to a worker, and come back in `output_`.
// The three stages overlap, so whatever arrives during one call makes up the next:
// a lone request goes at once, and a stream shares its syncs.
class FramePeer final : public Peer {
 public:
  using Peer::Peer;

  void Advance() override {
    Dispatch();
    const bool answered_all = !running_ && batch_.empty() && whole_ == 0;
    if (closing_ && answered_all) Queue(std::exchange(farewell_, {}));
    Write();
    Hold(input_.size() + batch_.size() + output_bytes_);
    const bool quiet = answered_all && output_.empty();
    if (closing_ && quiet) return Finish();
    if (!closing_ && !reading_ && MayRead(quiet)) Read();
    Expecting next = Expecting::kNothing;
    if (!output_.empty()) next = Expecting::kReading;
    if (quiet && reading_) next = input_.empty() ? Expecting::kRequest : Expecting::kMoreBytes;
    if (next != expecting()) Expect(next);
  }

  void Drain() override {
    if (ended()) return;
    StopReading({});
    Advance();
  }

  void Refuse(const absl::Status& status) override {
    StopReading(RefusalFrame(status));
    Advance();
  }

 private:
  void Read() {
    reading_ = true;
    link().ReadSome(asio::buffer(chunk_), Handler([this](const ErrorCode& error, std::size_t size) {
                      reading_ = false;
                      if (closing_) return;
                      if (error && error != asio::error::eof) return Close();
                      error ? OnEndOfInput() : OnBytes({chunk_.data(), size});
                      Advance();
                    }));
  }

  void OnEndOfInput() {
    if (input_.size() == whole_) return StopReading({});
    Reject(absl::InvalidArgumentError("the connection ended in the middle of a frame"));
  }

  void OnBytes(std::string_view bytes) {
    const bool another_chunk = input_.size() / kChunk != (input_.size() + bytes.size()) / kChunk;
    // Until it has shown the token, a peer cannot buy time for the bytes that it holds.
    if (another_chunk && trusted() && expecting() == Expecting::kMoreBytes)
      Expect(Expecting::kMoreBytes);
    input_ += bytes;
    if (!framed_ && LooksLikeHttp(input_)) {
      ReportDrop("malformed", "it sent HTTP to the address for frames");
      return StopReading(std::string(kNotHttp));
    }
    if (whole_ == 0) input_arrival_ = Clock::now();
    std::string_view rest = std::string_view(input_).substr(whole_);
    auto frame = TakeFrame(rest);
    for (; frame.ok() && frame->has_value(); frame = TakeFrame(rest)) framed_ = true;
    whole_ = input_.size() - rest.size();
    if (!frame.ok()) Reject(frame.status());
  }

  void Reject(const absl::Status& status) {
    ReportDrop("malformed", std::string(status.message()));
    StopReading(RefusalFrame(status));
  }

  // `farewell` follows the replies to the whole frames read so far.
  void StopReading(std::string farewell) {
    closing_ = true;
    input_.resize(whole_);
    if (!farewell.empty()) farewell_ = std::move(farewell);
  }

  void Dispatch() {
    const bool spent = hub().budget.spent();
    if (running_ || (!output_.empty() && spent)) return;
    if (output_bytes_ >= hub().options.max_peer_bytes) return;
    if (batch_.empty()) {
      if (whole_ == 0) return;
      batch_.swap(input_);
      input_.assign(batch_, whole_);
      batch_.resize(std::exchange(whole_, 0));
      batch_arrival_ = input_arrival_;
    }
    running_ = true;
    Offload(
        [this, room = spent ? Budget::kAlwaysAllowed : limits::kFrameBytes] {
          result_ = RunFrames(hub().gateway, std::string_view(batch_).substr(batch_done_), room,
                              batch_arrival_);
        },
        [this] { OnResult(); });
  }

  void OnResult() {
    running_ = false;
    if (result_.admitted) Trust();
    Queue(std::move(result_.replies), std::move(result_.room));
    batch_done_ += result_.consumed;
    if (!result_.malformed.ok()) {
      batch_done_ = batch_.size();
      whole_ = 0;
      Reject(result_.malformed);
    }
    if (batch_done_ == batch_.size()) {
      std::string().swap(batch_);
      batch_done_ = 0;
    }
    Advance();
  }

  void Queue(std::string bytes, Room::Lease room = {}) {
    if (bytes.empty()) return;
    output_bytes_ += bytes.size();
    output_.push_back(std::move(bytes));
    Keep(std::move(room));
  }

  // A chunk at a time, to see that the peer keeps reading.
  void Write() {
    if (writing_ || output_.empty()) return;
    writing_ = true;
    link().Write(asio::buffer(asio::buffer(output_.front()) + written_, kChunk),
                 OnSuccess([this](std::size_t size) { OnWritten(size); }));
  }

  void OnWritten(std::size_t size) {
    writing_ = false;
    written_ += size;
    if (written_ == output_.front().size()) {
      output_bytes_ -= std::exchange(written_, 0);
      output_.pop_front();
      ReleaseOldest();
    }
    if (!hub().stopping) Expect(Expecting::kReading);
    Advance();
  }

  std::array<char, kChunk> chunk_{};
  // The first `whole_` bytes are whole frames.
  std::string input_;
  std::size_t whole_ = 0;
  Clock::time_point input_arrival_;

  // While `running_`, a worker reads these and writes `result_`.
  std::string batch_;
  std::size_t batch_done_ = 0;
  Clock::time_point batch_arrival_;
  BatchResult result_;

  std::deque<std::string> output_;
  std::size_t output_bytes_ = 0;
  // Of the first string.
  std::size_t written_ = 0;
  std::string farewell_;

  bool reading_ = false;
  bool running_ = false;
  bool writing_ = false;
  bool closing_ = false;
  // Whether there has been a frame.
  bool framed_ = false;
};

}  // namespace

std::shared_ptr<Peer> MakeFramePeer(Hub& hub, Accepted accepted) {
  return std::make_shared<FramePeer>(hub, std::move(accepted));
}

}  // namespace priorstream::server
