#include <filesystem>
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

constexpr char kOnePartition[] = "On a topic of one partition";

class Work final : public Command {
 public:
  void Declare(Flags& flags) override {
    server_flags_.DeclareListening(flags, "127.0.0.1:0");
    flags.Add("--advertise", "ADDRESS", &options_.address,
              "Where other workers send clients (default: that of --listen)");
    kafka_flags_.DeclareCluster(flags);
    kafka_flags_.DeclareInput(flags, "The events: requests, keyed by task");
    flags.Add("--group", "NAME", &options_.group, "The consumer group, which names its topics");
    flags.Add("--output-topic", "NAME", &options_.output_topic, "Default: GROUP.predictions");
    flags.Add("--dead-letter-topic", "NAME", &options_.dead_letter_topic,
              "Default: GROUP.dead-letters");
    flags.Group("State");
    flags.Add("--data-dir", "DIR", &options_.data_dir,
              "Keep this worker's tasks here, and not in memory");
    flags.Add("--cache", "SIZE", &cache_, "Memory for reading them");
    flags.Add("--checkpoint-every", "SECONDS", &checkpoint_seconds_,
              "How often a checkpoint goes to Kafka (default: 60; with many partitions, 21600)");
    flags.Group(kOnePartition);
    flags.Add("--memory-budget", "SIZE", &budget_, "With --data-dir (default: 8 times --cache)");
    flags.Add("--threads", "N", &options_.threads, "Threads that share a batch of events");
    flags.Add("--backup-dir", "DIR", &backup_dir_, "Allow Backup, into this directory only");
    model_flags_.Declare(flags);
    flags.Add("--features", "A,B", &features_, "The columns of the events' features, in order");
    flags.Add("--item", "NAME", &item_, "The events have items, whatever their column was called");
    flags.Add("--shared", "A,B", &shared_, "The columns of the events' shared values, in order");
    flags.Add("--time", "NAME", &time_, "Changes nothing, as events bring their own times");
    server_flags_.DeclareGuards(flags);
  }

  absl::Status Run(const Flags& given) override {
    Daemon::IgnoreHarmlessSignals();
    Flags flags = given;
    ASSIGN_OR_RETURN(ServeOptions serving, server_flags_.Resolve(flags));
    RETURN_IF_ERROR(ResolveOptions(flags));
    if (!backup_dir_.empty()) serving.server.backup_dir = std::filesystem::absolute(backup_dir_);
    RETURN_IF_ERROR(MakeBackupDirectory(serving.server.backup_dir));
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
    RETURN_IF_ERROR(ResolveOnePartition(flags));
    if (flags.Given("--checkpoint-every")) {
      if (checkpoint_seconds_ < 0.1 || checkpoint_seconds_ > 86'400) {
        return absl::InvalidArgumentError("--checkpoint-every " + Number(checkpoint_seconds_) +
                                          " is outside 0.1 to 86400 seconds");
      }
      options_.checkpoint_interval = std::chrono::round<std::chrono::milliseconds>(
          std::chrono::duration<double>(checkpoint_seconds_));
    }
    if (!options_.address.empty()) RETURN_IF_ERROR(ParseAddress(options_.address).status());
    SplitAtCommas(features_);
    options_.model_options.mutable_features()->Assign(features_.begin(), features_.end());
    SplitAtCommas(shared_);
    for (const std::string& name : shared_)
      options_.model_options.mutable_shared()->add_columns(name);
    if (!item_.empty()) options_.model_options.mutable_items();
    ASSIGN_OR_RETURN(const replay::ModelChoice choice, model_flags_.Choose(flags));
    options_.model = choice.name;
    return choice.adjust(options_.model_options);
  }

  absl::Status ResolveOnePartition(const Flags& flags) {
    for (const Flag& flag : flags.all()) {
      if (flag.given && flag.group == kOnePartition) options_.one_partition_flag = flag.name;
    }
    RETURN_IF_ERROR(CheckCount("--threads", options_.threads, 256));
    if (budget_.empty()) return absl::OkStatus();
    if (options_.data_dir.empty() || flags.Given("--cache")) {
      return absl::InvalidArgumentError(
          "--memory-budget needs --data-dir, where cold tasks stay, and takes the place of "
          "--cache");
    }
    ASSIGN_OR_RETURN(const std::size_t budget, server::ParseSize("--memory-budget", budget_));
    options_.cache_bytes = budget / kafka::kBudgetPerCache;
    return absl::OkStatus();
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
  std::vector<std::string> shared_;
  std::string item_;
  std::string time_;
  std::string budget_;
  double checkpoint_seconds_ = 0;
  std::string backup_dir_;
  std::string cache_ = "256MiB";
  kafka::WorkerOptions options_;
};

const bool kWorker = Register<Work>(
    "worker", "Learn a Kafka topic, as one member of a consumer group",
    "priorstream worker --brokers localhost:9092 --topic ratings --group shop --features x1,x2");

}  // namespace
}  // namespace priorstream::cli
