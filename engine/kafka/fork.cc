// Which kind of group a worker is in.

#include <atomic>

#include "absl/strings/str_cat.h"
#include "api/defaults.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "core/checks.h"
#include "kafka/reader.h"
#include "kafka/replica/ledger.h"
#include "kafka/replica/member.h"
#include "kafka/worker.h"
#include "learn/learner.h"
#include "server/log.h"

namespace priorstream::kafka {
namespace {

// Whether the group has begun, and not as one of replicas. Release 0.1.0 had no other kind.
absl::StatusOr<bool> HasBegunSharing(const WorkerOptions& options, const std::stop_token& stop) {
  const Place priors{PriorsTopic(options.group), 0};
  const absl::Status found = FindTopic(options.cluster, priors.topic, stop).status();
  if (absl::IsNotFound(found)) return false;
  RETURN_IF_ERROR(found);
  ASSIGN_OR_RETURN(Reader reader, Reader::Make(options.cluster, options.group, false));
  RETURN_IF_ERROR(reader.Start(priors, 0));
  while (!stop.stop_requested()) {
    ASSIGN_OR_RETURN(const auto message, reader.Next(std::chrono::milliseconds(100)));
    if (!message) continue;
    if (message->is_gap()) RETURN_IF_ERROR(reader.Restart(priors));
    // A founding is written before its version.
    if (message->is_end() || message->key() == replica::kFoundingKey) return false;
    if (message->key() == "version") return true;
  }
  return Stopped();
}

class Fork final : public Participant, public Service {
 public:
  explicit Fork(WorkerOptions options) : options_(std::move(options)) {}

  Service& service() override { return *this; }

  void CallMany(std::span<const v1::Request> requests, std::span<v1::Reply> replies) override {
    constexpr char kWaiting[] = "this worker is waiting for Kafka";
    if (Service* chosen = service_) return chosen->CallMany(requests, replies);
    for (std::size_t i = 0; i < requests.size(); ++i) {
      replies[i].Clear();
      replies[i].set_id(requests[i].id());
      if (requests[i].has_stats() && requests[i].stats().model().empty()) {
        replies[i].mutable_stats()->set_write_failure(kWaiting);
      } else {
        SetError(absl::UnavailableError(kWaiting), replies[i]);
      }
    }
  }

  absl::Status Run(const std::stop_token& stop) override {
    RETURN_IF_ERROR(CheckTopicUses(options_));
    server::Log(server::Level::kInfo, absl::StrCat("using librdkafka ", rd_kafka_version_str()));
    ASSIGN_OR_RETURN(const Topic input, FindTopic(options_.cluster, options_.input.topic, stop));
    bool shares = input.partitions > 1;
    if (!shares) {
      ASSIGN_OR_RETURN(shares, HasBegunSharing(options_, stop));
    }
    if (shares && !options_.one_partition_flag.empty()) {
      return absl::InvalidArgumentError(absl::StrCat(
          options_.one_partition_flag, " is for a group on a topic of one partition",
          input.partitions > 1 ? "" : " that this release has begun", "; leave it out"));
    }
    if (shares && input.partitions == 1) {
      server::Log(server::Level::kInfo,
                  "release 0.1.0 began this group, so it goes on as one of many partitions does");
    }
    ASSIGN_OR_RETURN(chosen_,
                     shares ? MakeSharingWorker(options_) : replica::MakeMember(options_, stop));
    service_ = &chosen_->service();
    return chosen_->Run(stop);
  }

 private:
  const WorkerOptions options_;
  std::unique_ptr<Participant> chosen_;
  std::atomic<Service*> service_ = nullptr;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Participant>> MakeWorker(WorkerOptions options) {
  RETURN_IF_ERROR(CheckTopicName("--topic", options.input.topic));
  RETURN_IF_ERROR(CheckTopicName("--group", options.group));
  for (const auto& [flag, name] : {std::pair("--output-topic", options.output_topic),
                                   {"--dead-letter-topic", options.dead_letter_topic}}) {
    if (!name.empty()) RETURN_IF_ERROR(CheckTopicName(flag, name));
  }
  v1::Request create;
  create.mutable_create_model()->set_model(options.model);
  *create.mutable_create_model()->mutable_options() = options.model_options;
  RETURN_IF_ERROR(core::CheckEnvelope(create));
  RETURN_IF_ERROR(core::CheckContents(create));
  options.model = ModelOf(create);
  v1::ModelOptions filled = options.model_options;
  FillNewDefaults(filled);
  RETURN_IF_ERROR(learn::ResolveOptions(std::move(filled)).status());
  return std::make_unique<Fork>(std::move(options));
}

}  // namespace priorstream::kafka
