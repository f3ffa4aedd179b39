#include <functional>

#include "api/address.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "cli/command.h"
#include "cli/daemon.h"
#include "cli/kafka_flags.h"
#include "cli/model_flags.h"
#include "cli/serve_flags.h"
#include "cli/table_flags.h"
#include "kafka/worker.h"
#include "server/settings.h"

namespace priorstream::cli {
namespace {

class Work final : public Command {
 public:
  void Declare(Flags& flags) override {
    server_flags_.DeclareListening(flags, "127.0.0.1:0");
    flags.Add("--advertise", "ADDRESS", &options_.address,
              "Where other workers send clients (default: that of --listen)");
    kafka_flags_.DeclareCluster(flags);
    kafka_flags_.DeclareInput(flags, "The events: Observe and ForgetTask requests, keyed by task");
    flags.Add("--group", "NAME", &options_.group, "The consumer group, which names its topics");
    flags.Add("--output-topic", "NAME", &options_.output_topic, "Default: GROUP.predictions");
    flags.Add("--dead-letter-topic", "NAME", &options_.dead_letter_topic,
              "Default: GROUP.dead-letters");
    flags.Group("State");
    flags.Add("--data-dir", "DIR", &options_.data_dir,
              "Keep this worker's tasks here, and not in memory");
    flags.Add("--cache", "SIZE", &cache_, "Memory for reading them");
    model_flags_.Declare(flags, ModelFlags::Use::kGroup);
    flags.Add("--features", "A,B", &features_, "The columns of the events' features, in order");
    server_flags_.DeclareGuards(flags);
  }

  absl::Status Run(const Flags& given) override {
    Daemon::IgnoreHarmlessSignals();
    Flags flags = given;
    ASSIGN_OR_RETURN(const ServeOptions serving, server_flags_.Resolve(flags));
    RETURN_IF_ERROR(ResolveOptions(flags));
    const Daemon daemon(serving.log_level, serving.server);
    ASSIGN_OR_RETURN(const auto server, daemon.Listen());
    if (flags.Given("--listen") && options_.address.empty()) {
      ASSIGN_OR_RETURN(options_.address, Advertised(*server));
    }
    // So that no client comes without TLS, whichever worker sends it.
    if (const auto address = ParseAddress(options_.address);
        serving.server.certificate != nullptr && address.ok() && address->path.empty() &&
        !address->tls) {
      options_.address = kTlsScheme + options_.address;
    }
    options_.on_learned = std::bind_front(&server::Server::CountRows, server.get());
    ASSIGN_OR_RETURN(const auto worker, kafka::MakeWorker(options_));
    daemon.Announce(*server, "working in the group " + Quote(options_.group));
    return daemon.Run(*worker, *server);
  }

 private:
  absl::Status ResolveOptions(const Flags& flags) {
    ASSIGN_OR_RETURN(options_.cluster, kafka_flags_.Cluster());
    options_.input = kafka_flags_.input();
    ASSIGN_OR_RETURN(options_.cache_bytes, server::ParseSize("--cache", cache_));
    if (!options_.address.empty()) RETURN_IF_ERROR(ParseAddress(options_.address).status());
    SplitAtCommas(features_);
    options_.model_options.mutable_features()->Assign(features_.begin(), features_.end());
    ASSIGN_OR_RETURN(const replay::ModelChoice choice, model_flags_.Choose(flags));
    options_.model = choice.name;
    return choice.adjust(options_.model_options);
  }

  static absl::StatusOr<std::string> Advertised(const server::Server& server) {
    ASSIGN_OR_RETURN(const Address address, ParseAddress(server.address()));
    if (address.host != "0.0.0.0" && address.host != "::") return server.address();
    return absl::InvalidArgumentError(
        "--listen names no host that clients could be sent to; give --advertise HOST:PORT too");
  }

  ServeFlags server_flags_;
  KafkaFlags kafka_flags_;
  ModelFlags model_flags_;
  std::vector<std::string> features_;
  std::string cache_ = "256MiB";
  kafka::WorkerOptions options_;
};

const bool kWorker = Register<Work>(
    "worker", "Learn a Kafka topic's tasks, as one member of a consumer group",
    "priorstream worker --brokers localhost:9092 --topic ratings --group shop --features x1,x2");

}  // namespace
}  // namespace priorstream::cli
