#include "server/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <vector>

#include "absl/status/status.h"
#include "server/log.h"
#include "server/verbs.h"

namespace priorstream::server {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Gauge;
using prometheus::Histogram;
using prometheus::Registry;

constexpr std::array kSecondsBuckets = {1e-4,  2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01,
                                        0.025, 0.05,   0.1,  0.25, 1.0,    5.0,  30.0};

constexpr std::array<std::pair<const char*, const char*>, RowCounts::Sums().size()> kSums = {{
    {"weight_total", "The weight of the rows learned."},
    {"loss_total", "Their weighted loss, each scored before it was learned."},
    {"baseline_loss_total", "The same for a guess that knows nothing of the task or the row."},
    {"cold_weight_total", "The weight of the rows that were their task's first."},
    {"interval_weight_total", "The weight of the rows that had a 90% interval."},
    {"covered_weight_total", "The weight of those whose label fell in it."},
}};

Family<Counter>& Counters(Registry& registry, const std::string& name, const std::string& help) {
  return prometheus::BuildCounter().Name("priorstream_" + name).Help(help).Register(registry);
}

Family<Gauge>& Gauges(Registry& registry, const std::string& name, const std::string& help) {
  return prometheus::BuildGauge().Name("priorstream_" + name).Help(help).Register(registry);
}

double ResidentBytes() {
  double total_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

void AddModel(const v1::StatsReply::Model& model, RowCounts& rows, Registry& registry) {
  // The format has an escape for a line feed, and for no other control character.
  const prometheus::Labels labels = {{"model", EscapeControls(model.name(), "\n")}};
  const auto gauge = [&](const char* name, const char* help, auto value) {
    Gauges(registry, name, help).Add(labels).Set(static_cast<double>(value));
  };
  const auto counter = [&](const char* name, const char* help, auto value) {
    Counters(registry, name, help).Add(labels).Increment(static_cast<double>(value));
  };
  counter("rows_total", "Rows learned.", rows.Of(model.name()));
  counter("wild_rows_total", "Rows that lay so far out that they counted for little.",
          rows.FollowWild(model.name(), model.wild_rows()));
  const v1::StatsReply::Sums& now = model.sums();
  const RowCounts::Sums sums = rows.FollowSums(
      model.name(), {now.weight(), now.loss(), now.baseline_loss(), now.cold_weight(),
                     now.interval_weight(), now.covered_weight()});
  for (std::size_t k = 0; k < sums.size(); ++k) counter(kSums[k].first, kSums[k].second, sums[k]);
  gauge("tasks", "Tasks held.", model.tasks());
  gauge("tasks_in_memory", "Tasks held in memory.", model.tasks_in_memory());
  gauge("prior_version", "The version of the prior in use.", model.prior_version());
  gauge("progressive_loss", "Mean loss of the rows, each scored before it was learned.",
        model.progressive_loss());
  gauge("progressive_log_density", "Mean log density of the rows, likewise.",
        model.progressive_log_density());
  if (!model.has_shared()) return;
  gauge("shared_bytes", "Memory of the shared columns' effects.", model.shared().bytes());
  gauge("shared_evicted_values", "Effects dropped to keep within their budget.",
        model.shared().evicted_values());
}

void AddPartition(const v1::StatsReply::Partition& partition, Registry& registry) {
  const prometheus::Labels labels = {{"topic", partition.topic()},
                                     {"partition", std::to_string(partition.partition())}};
  Gauges(registry, "kafka_restoring", "1 while a partition's state is read from its changelog.")
      .Add(labels)
      .Set(partition.restoring() ? 1 : 0);
  Gauges(registry, "kafka_standby", "1 while another worker writes a partition's outputs.")
      .Add(labels)
      .Set(partition.standby() ? 1 : 0);
  if (partition.has_stale_seconds()) {
    Gauges(registry, "kafka_stale_seconds", "Reads have every event that is older than this.")
        .Add(labels)
        .Set(partition.stale_seconds());
  }
  if (!partition.has_lag()) return;
  Gauges(registry, "kafka_lag", "Offsets of a partition that are not yet committed.")
      .Add(labels)
      .Set(static_cast<double>(partition.lag()));
}

// Made afresh for each scrape, so that a deleted model's series end.
std::vector<prometheus::MetricFamily> EngineSeries(const v1::StatsReply& stats, RowCounts& rows) {
  Registry registry;
  Gauges(registry, "memory_bytes", "Memory that the engine accounts for.")
      .Add({})
      .Set(static_cast<double>(stats.memory_bytes()));
  Gauges(registry, "resident_memory_bytes", "Resident memory of the process.")
      .Add({})
      .Set(ResidentBytes());
  Gauges(registry, "write_failure", "1 while changes are being refused.")
      .Add({})
      .Set(stats.write_failure().empty() ? 0 : 1);
  for (const auto& model : stats.models()) AddModel(model, rows, registry);
  for (const auto& partition : stats.partitions()) AddPartition(partition, registry);
  return registry.Collect();
}

}  // namespace

struct Metrics::Series {
  struct Verb {
    std::string name;
    Counter* successes;
    Histogram* seconds;
  };

  Registry registry;
  Family<Counter>& requests = Counters(registry, "requests_total", "Requests answered.");
  Family<Counter>& drops =
      Counters(registry, "dropped_connections_total", "Connections that the server ended.");
  Gauge& connections = Gauges(registry, "connections", "Open connections.").Add({});
  Gauge& queued = Gauges(registry, "queued_bytes", "Requests and replies held.").Add({});
  // By field number.
  std::map<int, Verb> verbs;
};

Metrics::Metrics() : series_(std::make_unique<Series>()) {
  const Histogram::BucketBoundaries buckets(kSecondsBuckets.begin(), kSecondsBuckets.end());
  auto& seconds = prometheus::BuildHistogram()
                      .Name("priorstream_request_duration_seconds")
                      .Help("From the arrival of a request's batch until its reply is ready.")
                      .Register(series_->registry);
  const auto add = [&](int number, const std::string& name) {
    series_->verbs[number] = {name, &series_->requests.Add({{"verb", name}, {"code", "OK"}}),
                              &seconds.Add({{"verb", name}}, buckets)};
  };
  add(v1::Request::VERB_NOT_SET, "none");
  for (const auto& [name, field] : Verbs()) add(field->number(), name);
}

Metrics::~Metrics() = default;

void Metrics::CountRequests(v1::Request::VerbCase verb, int code, double seconds,
                            std::size_t count) {
  const Series::Verb& series = series_->verbs.at(verb);
  const auto requests = static_cast<double>(count);
  std::vector<double> buckets(kSecondsBuckets.size() + 1);
  buckets[std::ranges::lower_bound(kSecondsBuckets, seconds) - kSecondsBuckets.begin()] = requests;
  series.seconds->ObserveMultiple(buckets, requests * seconds);
  if (code == 0) {
    series.successes->Increment(requests);
    return;
  }
  const std::string name = absl::StatusCodeToString(static_cast<absl::StatusCode>(code));
  series_->requests.Add({{"verb", series.name}, {"code", name}}).Increment(requests);
}

void Metrics::CountDrop(const std::string& reason) {
  series_->drops.Add({{"reason", reason}}).Increment();
}

void Metrics::SetLoad(std::size_t connections, std::size_t queued_bytes) {
  series_->connections.Set(static_cast<double>(connections));
  series_->queued.Set(static_cast<double>(queued_bytes));
}

std::string Metrics::Render(const v1::StatsReply& stats) const {
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(series_->registry.Collect()) +
         serializer.Serialize(EngineSeries(stats, rows_));
}

}  // namespace priorstream::server
