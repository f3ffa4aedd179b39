#include "priorstream/c.h"

#include <charconv>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/frame.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "capi/serialised.h"
#include "priorstream/engine.h"

struct priorstream_engine {
  std::unique_ptr<priorstream::Engine> engine;
};

namespace priorstream::capi {
namespace {

constexpr int kInvalid = static_cast<int>(absl::StatusCode::kInvalidArgument);
constexpr int kNoMemory = static_cast<int>(absl::StatusCode::kResourceExhausted);

// For `priorstream_free`, with a zero after it.
char* HandOut(std::string_view bytes) {
  auto* memory = static_cast<char*>(std::malloc(bytes.size() + 1));
  if (memory == nullptr) throw std::bad_alloc();
  memory[bytes.copy(memory, bytes.size())] = '\0';
  return memory;
}

template <class Integer>
absl::Status ReadValue(std::string_view option, std::string_view text, Integer& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc() && end == text.data() + text.size()) return absl::OkStatus();
  return absl::InvalidArgumentError("the option " + Quote(option) + " needs a whole number");
}

absl::Status ReadValue(std::string_view option, std::string_view text, bool& value) {
  value = text == "true";
  if (value || text == "false") return absl::OkStatus();
  return absl::InvalidArgumentError("the option " + Quote(option) + " needs true or false");
}

absl::Status ReadOption(std::string_view option, EngineOptions& options) {
  const std::size_t equals = option.find('=');
  const std::string_view name = option.substr(0, equals);
  const std::string_view value = equals == option.npos ? "" : option.substr(equals + 1);
  if (name == "data_dir") {
    options.data_dir = value;
    if (!value.empty()) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "the option data_dir is empty; give a path, or leave it out to keep the state in memory");
  }
  if (name == "create_if_missing") return ReadValue(option, value, options.create_if_missing);
  if (name == "sync") return ReadValue(option, value, options.sync);
  if (name == "memory_budget") return ReadValue(option, value, options.memory_budget);
  if (name == "threads") return ReadValue(option, value, options.threads);
  if (name == "max_models") return ReadValue(option, value, options.max_models);
  return absl::InvalidArgumentError(
      "there is no option " + Quote(name) +
      "; there are data_dir, create_if_missing, sync, memory_budget, threads and max_models");
}

// Runs `work`, which returns a status, for a function that reports in text.
template <class Work>
int WithMessage(char** message, Work work) try {
  if (message != nullptr) *message = nullptr;
  absl::Status status;
  try {
    status = work();
  } catch (const std::exception& thrown) {
    status = StatusOfThrown(thrown);
  }
  if (!status.ok() && message != nullptr) *message = HandOut(std::string(status.message()));
  return status.raw_code();
} catch (const std::exception&) {
  return kNoMemory;
}

absl::StatusOr<std::vector<std::string_view>> SplitFrames(std::string_view bytes) {
  std::vector<std::string_view> requests;
  while (!bytes.empty()) {
    ASSIGN_OR_RETURN(const std::optional<std::string_view> request, TakeFrame(bytes));
    if (!request) {
      return absl::InvalidArgumentError(
          absl::StrCat("request ", requests.size(),
                       " is cut short, so none was run; put each one's length before it"));
    }
    requests.push_back(*request);
  }
  return requests;
}

int Exchange(priorstream_engine* engine, const void* in, std::size_t in_size, bool framed,
             void** out, std::size_t* out_size) try {
  if (out == nullptr || out_size == nullptr) return kInvalid;
  *out = nullptr;
  *out_size = 0;
  std::string replies;
  int code = 0;
  const auto append = [&](const v1::Reply& reply) {
    if (code == 0) code = reply.code();
    if (framed) {
      AppendFrame(reply, replies).IgnoreError();
    } else {
      reply.AppendToString(&replies);
    }
  };
  const absl::Status status = [&] {
    if (engine == nullptr) return absl::InvalidArgumentError("the engine is NULL");
    if (in == nullptr && in_size > 0) return absl::InvalidArgumentError("the request is NULL");
    const std::string_view bytes(in == nullptr ? "" : static_cast<const char*>(in), in_size);
    std::vector<std::string_view> requests = {bytes};
    if (framed) {
      ASSIGN_OR_RETURN(requests, SplitFrames(bytes));
    }
    CallSerialised(*engine->engine, requests, append);
    return absl::OkStatus();
  }();
  if (!status.ok()) {
    v1::Reply refusal;
    SetError(status, refusal);
    append(refusal);
  }
  *out = HandOut(replies);
  *out_size = replies.size();
  return code;
} catch (const std::exception&) {
  return kNoMemory;
}

}  // namespace
}  // namespace priorstream::capi

namespace capi = priorstream::capi;

const char* priorstream_version() { return PRIORSTREAM_VERSION; }

int priorstream_open(const char* const* options, priorstream_engine** engine, char** message) {
  return capi::WithMessage(message, [&]() -> absl::Status {
    if (engine == nullptr) return absl::InvalidArgumentError("there is no place for the engine");
    *engine = nullptr;
    priorstream::EngineOptions read;
    for (; options != nullptr && *options != nullptr; ++options) {
      RETURN_IF_ERROR(capi::ReadOption(*options, read));
    }
    ASSIGN_OR_RETURN(auto opened, priorstream::Engine::Open(read));
    *engine = new priorstream_engine{std::move(opened)};
    return absl::OkStatus();
  });
}

int priorstream_call(priorstream_engine* engine, const void* request, size_t request_size,
                     void** reply, size_t* reply_size) {
  return capi::Exchange(engine, request, request_size, /*framed=*/false, reply, reply_size);
}

int priorstream_call_many(priorstream_engine* engine, const void* requests, size_t requests_size,
                          void** replies, size_t* replies_size) {
  return capi::Exchange(engine, requests, requests_size, /*framed=*/true, replies, replies_size);
}

int priorstream_close(priorstream_engine* engine, char** message) {
  const std::unique_ptr<priorstream_engine> owned(engine);
  return capi::WithMessage(message,
                           [&] { return owned ? owned->engine->Close() : absl::OkStatus(); });
}

void priorstream_free(void* memory) { std::free(memory); }
