#include "kafka/client.h"

#include <syslog.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <future>
#include <random>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "server/log.h"

namespace priorstream::kafka {
namespace {

// Counting each event once rests on these.
constexpr std::array<std::string_view, 10> kReserved = {
    "bootstrap.servers",  "metadata.broker.list",    "group.id",           "group.protocol",
    "enable.auto.commit", "isolation.level",         "enable.idempotence", "enable.partition.eof",
    "partitioner",        "allow.auto.create.topics"};

// Those that only an operator can end.
constexpr std::array kLasting = {RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED,
                                 RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED,
                                 RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED,
                                 RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
                                 RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
                                 RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE,
                                 RD_KAFKA_RESP_ERR_INVALID_RECORD,
                                 RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION,
                                 RD_KAFKA_RESP_ERR_INVALID_CONFIG,
                                 RD_KAFKA_RESP_ERR_INVALID_PARTITIONS,
                                 RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR,
                                 RD_KAFKA_RESP_ERR_POLICY_VIOLATION,
                                 RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT,
                                 RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT,
                                 RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL,
                                 RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID,
                                 RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE,
                                 RD_KAFKA_RESP_ERR__INVALID_ARG};

absl::Status Set(rd_kafka_conf_t* conf, const Properties& properties) {
  for (const auto& [name, value] : properties) {
    std::array<char, 512> text{};
    const bool unset = value.empty() && name == "transactional.id";
    if (rd_kafka_conf_set(conf, name.c_str(), unset ? nullptr : value.c_str(), text.data(),
                          text.size()) != RD_KAFKA_CONF_OK) {
      return absl::InvalidArgumentError(
          absl::StrCat("the Kafka property ", Quote(name), " is refused: ", text.data()));
    }
  }
  return absl::OkStatus();
}

void LogLine(const rd_kafka_t*, int level, const char* facility, const char* text) {
  // Every client gets all of the user's properties, and remarks on the other kind's.
  if (level <= LOG_WARNING && std::string_view(facility) != "CONFWARN") {
    WarnSparingly(Concern::kLibrary, absl::StrCat("Kafka: ", text));
  } else if (server::Logs(server::Level::kDebug)) {
    server::Log(server::Level::kDebug, absl::StrCat("Kafka: ", text));
  }
}

absl::Status Refusal(rd_kafka_t* handle, const char* reason) {
  std::string text = absl::StrCat("Kafka refuses the credentials: ", reason);
  // Before that release it sent its nonce twice, which the brokers no longer pass.
  constexpr int kScramMended = 0x020601ff;
  if (rd_kafka_version() < kScramMended &&
      absl::StartsWith(PropertyOf(handle, "sasl.mechanisms"), "SCRAM")) {
    absl::StrAppend(&text, ". They may be right: this is librdkafka ", rd_kafka_version_str(),
                    ", and SCRAM with Kafka 4 needs 2.6.1 or later. The Debian package and the "
                    "wheel of priorstream bring one");
  }
  return absl::UnauthenticatedError(text);
}

// librdkafka waits for this, and keeps the group's assignment apart from what it fetches.
void Acknowledge(rd_kafka_t* consumer, rd_kafka_resp_err_t event) {
  const bool gained = event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
  const PartitionList none = ListOf({});
  if (absl::NullSafeStringView(rd_kafka_rebalance_protocol(consumer)) == "COOPERATIVE") {
    const auto change = gained ? rd_kafka_incremental_assign : rd_kafka_incremental_unassign;
    const Error error(change(consumer, none.get()));
  } else {
    rd_kafka_assign(consumer, gained ? none.get() : nullptr);
  }
}

}  // namespace

std::uint64_t RandomId() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>(1)(device);
}

std::string PropertyOf(rd_kafka_t* handle, const char* name) {
  std::array<char, 256> text{};
  std::size_t size = text.size() - 1;
  rd_kafka_conf_get(rd_kafka_conf(handle), name, text.data(), &size);
  return text.data();
}

std::string Place::Name() const {
  return absl::StrCat("partition ", partition, " of topic ", Quote(topic));
}

PartitionList ListOf(const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [place, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), place.topic.c_str(), place.partition)->offset =
        offset;
  }
  return list;
}

absl::Status Failure(rd_kafka_resp_err_t code, std::string_view doing, const char* detail) {
  const bool lasting = std::ranges::find(kLasting, code) != kLasting.end();
  return {lasting ? absl::StatusCode::kFailedPrecondition : absl::StatusCode::kUnavailable,
          absl::StrCat("cannot ", std::string(doing), ": ",
                       detail != nullptr ? detail : rd_kafka_err2str(code))};
}

absl::Status Failure(const Error& error, std::string_view doing) {
  if (error == nullptr) return absl::OkStatus();
  return Failure(rd_kafka_error_code(error.get()), doing, rd_kafka_error_string(error.get()));
}

void WarnSparingly(Concern concern, const std::string& text) {
  using Clock = std::chrono::steady_clock;
  static std::array<std::atomic<Clock::time_point>, 3> times;
  std::atomic<Clock::time_point>& next = times.at(static_cast<std::size_t>(concern));
  const Clock::time_point now = Clock::now();
  const bool due = now >= next.load();
  if (due) next = now + std::chrono::seconds(2);
  server::Log(due ? server::Level::kWarning : server::Level::kDebug, text);
}

absl::StatusOr<std::unique_ptr<Client>> Client::Make(const Cluster& cluster, Setup setup) {
  for (const auto& [name, value] : cluster.properties) {
    if (std::ranges::find(kReserved, name) == kReserved.end()) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("the Kafka property ", Quote(name), " is set by priorstream; leave it out"));
  }
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  RETURN_IF_ERROR(Set(conf.get(), {{"bootstrap.servers", cluster.brokers},
                                   {"client.id", "priorstream"},
                                   {"allow.auto.create.topics", "false"},
                                   {"socket.nagle.disable", "true"},
                                   {"reconnect.backoff.max.ms", "2000"}}));
  RETURN_IF_ERROR(Set(conf.get(), setup.defaults));
  RETURN_IF_ERROR(Set(conf.get(), cluster.properties));
  RETURN_IF_ERROR(Set(conf.get(), setup.required));

  std::unique_ptr<Client> client(new Client(std::move(setup)));
  client->SetCallbacks(conf.get());
  std::array<char, 512> text{};
  const rd_kafka_type_t type = client->hooks_->setup.type;
  client->handle_.reset(rd_kafka_new(type, conf.get(), text.data(), text.size()));
  if (client->handle_ == nullptr) {
    return absl::InvalidArgumentError(
        absl::StrCat("the Kafka properties are refused: ", text.data(),
                     absl::StrContains(text.data(), "GSSAPI")
                         ? " For Kerberos, use your system's librdkafka; see docs/kafka.md"
                         : ""));
  }
  std::ignore = conf.release();  // The handle has taken it.
  if (type == RD_KAFKA_CONSUMER) rd_kafka_poll_set_consumer(client->get());
  return client;
}

// librdkafka can wait for ever here: for a rebalance, or for a topic that has been deleted.
Client::~Client() {
  constexpr auto kPatience = std::chrono::seconds(3);
  if (handle_ == nullptr) return;
  rd_kafka_set_log_level(get(), 0);
  hooks_->setup.on_delivery = [](auto&&...) {};
  hooks_->setup.on_rebalance = [](auto&&...) {};
  std::packaged_task<void()> end([hooks = hooks_.release(), handle = handle_.release()] {
    if (hooks->setup.type == RD_KAFKA_CONSUMER) rd_kafka_consumer_close(handle);
    // Release 2.0 aborts on a member that has half joined. The process is about to end anyway.
    if (hooks->joining) return;
    rd_kafka_destroy(handle);
    delete hooks;
  });
  const std::future<void> ended = end.get_future();
  std::thread thread(std::move(end));
  ended.wait_for(kPatience) == std::future_status::ready ? thread.join() : thread.detach();
}

void Client::SetCallbacks(rd_kafka_conf_t* conf) {
  rd_kafka_conf_set_opaque(conf, hooks_.get());
  rd_kafka_conf_set_log_cb(conf, LogLine);
  // These errors are in the log already, and librdkafka goes on trying by itself.
  rd_kafka_conf_set_error_cb(conf, [](rd_kafka_t* handle, int code, const char* why, void* hooks) {
    if (code != RD_KAFKA_RESP_ERR__AUTHENTICATION) return;
    static_cast<Hooks*>(hooks)->refusal = Refusal(handle, why);
  });
  if (hooks_->setup.on_delivery) {
    rd_kafka_conf_set_dr_msg_cb(conf,
                                [](rd_kafka_t*, const rd_kafka_message_t* message, void* hooks) {
                                  static_cast<Hooks*>(hooks)->setup.on_delivery(*message);
                                });
  }
  if (hooks_->setup.on_rebalance) {
    rd_kafka_conf_set_rebalance_cb(conf, [](rd_kafka_t* handle, rd_kafka_resp_err_t event,
                                            rd_kafka_topic_partition_list_t* list, void* hooks) {
      static_cast<Hooks*>(hooks)->setup.on_rebalance(handle, event, list);
      if (event == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS)
        static_cast<Hooks*>(hooks)->joining = false;
      Acknowledge(handle, event);
    });
  }
}

}  // namespace priorstream::kafka
