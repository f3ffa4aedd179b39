// What a Kafka worker reads. Each input is tried as an event, which is learned if it is
// accepted, as a member's report to the leader, and as a file for --kafka-config.

#include <algorithm>
#include <cmath>
#include <map>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "cli/kafka_properties.h"
#include "fuzz/fuzzer.h"
#include "google/protobuf/stubs/logging.h"
#include "kafka/events.h"
#include "learn/group.h"
#include "server/json.h"
#include "support/workload.h"
#include "unit/group/simulation.h"

namespace priorstream::fuzz {
namespace {

constexpr char kTask[] = "ann";

// A leader, a member and their tasks. A copy of what it has saved starts another like it.
class Group {
 public:
  using Parts = std::map<std::string, std::string>;

  Group(const v1::ModelOptions& options, Parts parts, const std::string& checkpoint)
      : parts_(std::move(parts)) {
    const auto saved = [&](learn::Leader::PartVisitor visit) {
      for (const auto& [key, value] : parts_) visit(key, value);
      return absl::OkStatus();
    };
    leader_ =
        learn::Leader::Make(learn::Member::Make(options, checkpoint, 1).value(), saved).value();
    Publish();
    member_ = learn::Member::Make(options, leader_->Checkpoint(), 2).value();
  }

  void Await(const v1::Request& request) {
    if (member_->AskFor(request) || member_->IsAhead()) Exchange();
    Require(!member_->AskFor(request) && !member_->IsAhead(),
            "an event waits for one version at most");
  }

  absl::Status Apply(const v1::Request& request, v1::Reply& reply) {
    Await(request);
    learn::Observation observed;
    return member_->Apply(request, *store_.Revisit(test::TaskOf(request)).value(), store_, reply,
                          observed);
  }

  // Returns the reports.
  std::vector<std::string> Exchange() {
    std::vector<std::string> reports = member_->TakeReports();
    for (const std::string& report : reports) {
      Require(leader_->Hear(report).ok() && member_->Hear(report).ok(),
              "a member's report is taken");
    }
    Publish();
    return reports;
  }

  void Publish() {
    const std::string version = leader_->TakeVersion().message;
    Require(version.empty() || member_ == nullptr || member_->Hear(version).ok(),
            "a version is taken");
    leader_->SaveChanges([&](std::string_view key, std::string_view value) {
      parts_[std::string(key)] = value;
      if (value.empty()) parts_.erase(std::string(key));
    });
  }

  learn::Leader& leader() { return *leader_; }
  const learn::Member& member() const { return *member_; }
  const Parts& parts() const { return parts_; }

 private:
  Parts parts_;
  std::unique_ptr<learn::Leader> leader_;
  std::unique_ptr<learn::Member> member_;
  test::Store store_;
};

// Where each input starts from: a group that has learned some tasks.
struct Start {
  Start(const std::string& loss, int tasks) {
    const v1::Request create =
        test::ParseRequest("create_model { options { features: 'x' loss { " + loss + " {} } } }");
    *charter.mutable_options() =
        learn::ResolveGroupOptions(create.create_model().options()).value();
    charter.set_model("default");
    charter.set_partitioner("murmur2");
    Group group(charter.options(), {}, "");
    for (int task = 0; task <= tasks; ++task) {
      if (task == tasks) {
        group.Exchange();
        group.leader().Repeat();
        group.Publish();
        parts = group.parts();
        checkpoint = group.leader().Checkpoint();
      }
      const v1::Request request = test::ParseRequest(
          absl::StrCat("observe { task: '", task, "' rows { features: [", task % 7,
                       ", -1] labels: [", task % 2, ", ", task % 3 / 2, "] } }"));
      v1::Reply reply;
      Require(group.Apply(request, reply).ok(), "the fuzzer's events are good");
    }
    next_reports = group.Exchange();
  }

  kafka::stored::Charter charter;
  Group::Parts parts;
  std::string checkpoint;
  std::vector<std::string> next_reports;
};

// In warm-up, and past it.
const std::vector<Start>& Starts() {
  static const std::vector<Start> kStarts = {{"logistic", 4}, {"squared", 400}};
  return kStarts;
}

// Always false: what was refused was not accepted.
bool Refused(const absl::Status& refusal) {
  Require(!refusal.message().empty() && !absl::IsInternal(refusal),
          "a clear refusal, not " + refusal.ToString());
  return false;
}

// These return whether the input was accepted.

bool TryEvent(std::string_view value, const Start& start) {
  kafka::Topics topics;
  topics.input.partitions = 1;
  topics.output.room = 1 << 14;
  topics.sums.room = 1 << 20;
  const kafka::EventCodec codec(topics, start.charter);
  const kafka::Content content = codec.Decode({kTask, value, 0, "x"});
  if (!content.status.ok()) return Refused(content.status);

  const v1::Request& request = content.request;
  if (request.has_update_items()) return true;
  Require(test::TaskOf(request) == kTask, "an event is of its key's task");
  Require(!codec.Decode({"another", value, 0, "x"}).status.ok(), "another key is refused");
  if (!request.has_observe()) return true;
  Require(!codec.Decode({kTask, value, 0, "y"}).status.ok(), "other features are refused");
  if (content.json) {
    const kafka::Content again = codec.Decode({kTask, request.SerializeAsString(), 0, "x"});
    Require(again.status.ok() && !again.json && test::Bytes(again.request) == test::Bytes(request),
            "an event in JSON is the same event in protobuf");
  }

  Group group(start.charter.options(), start.parts, start.checkpoint);
  group.Await(request);
  absl::Status status = codec.CheckOutputSize(content, group.member().Coefficients());
  v1::Reply reply;
  reply.set_id(request.id());
  if (status.ok()) status = group.Apply(request, reply);
  if (!status.ok()) return Refused(status);
  const auto finite = [](double number) { return std::isfinite(number); };
  Require(std::ranges::all_of(reply.observe().predictions().mean(), finite), "finite predictions");
  const std::size_t bytes =
      content.json ? server::WriteJson(reply).value().size() : reply.ByteSizeLong();
  Require(bytes <= topics.output.room, "the output of an event that was learned fits its topic");
  group.Exchange();
  return true;
}

bool TryReport(std::string_view report, const Start& start) {
  Group group(start.charter.options(), start.parts, start.checkpoint);
  const Group::Parts before = group.parts();
  const absl::Status status = group.leader().Hear(report);
  group.Publish();
  if (status.ok()) return true;
  Require(group.parts() == before, "a refused report changes nothing");
  return Refused(status);
}

bool TryProperties(std::string_view text) {
  std::istringstream file{std::string(text)};
  kafka::Properties properties;
  if (const absl::Status status = cli::ReadProperties(file, properties); !status.ok()) {
    return Refused(status);
  }
  std::stringstream written;
  for (const auto& [name, value] : properties) {
    Require((name + value).find('\0') == std::string::npos, "librdkafka gets a property whole");
    written << name << '=' << value << '\n';
  }
  kafka::Properties again;
  Require(cli::ReadProperties(written, again).ok() && again == properties,
          "properties that were read can be written and read again");
  return true;
}

}  // namespace

void TryInput(std::string_view input) {
  const google::protobuf::LogSilencer silence;
  for (const Start& start : Starts()) {
    TryEvent(input, start);
    TryReport(input, start);
  }
  TryProperties(input);
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds = {
      "\xEF\xBB\xBF# The cluster\r\nsecurity.protocol = SSL\n\nsasl.password=a=b #c\n"};
  Require(TryProperties(seeds[0]), "good properties are accepted");
  for (const char* text : {
           "id: 7 observe { task: 'ann' rows { features: [1, 2] labels: [0, 1] } }",
           "observe { task: 'ann' want_posterior: true quantiles: 0.9 queries { features: 3 }"
           " rows { features: 1 labels: 1 weights: 2 offsets: 0.5 times: 4 } }",
           "observe { model: 'default' task: 'ann' attributes { numbers { key: 'age' value: 3 } }"
           " rows { labels: 1 named { categories { key: 'day' value: 'mon' } } } }",
           "forget_task { task: 'ann' }",
       }) {
    const v1::Request request = test::ParseRequest(text);
    for (const std::string& value :
         {request.SerializeAsString(), server::WriteJson(request).value()}) {
      Require(TryEvent(value, Starts()[0]), "a good event is accepted");
      seeds.push_back(value);
    }
  }
  for (const Start& start : Starts()) {
    Require(TryReport(start.next_reports.at(0), start), "a good report is accepted");
    seeds.insert(seeds.end(), start.next_reports.begin(), start.next_reports.end());
  }
  return seeds;
}

}  // namespace priorstream::fuzz
