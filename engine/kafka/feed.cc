#include "kafka/feed.h"

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "kafka/cleanup.h"
#include "kafka/events.h"
#include "kafka/writer.h"
#include "replay/rows.h"
#include "replay/text.h"

namespace priorstream::kafka {
namespace {

// False at the end.
absl::StatusOr<bool> NextEvent(replay::FileSource& source, v1::Request& request) {
  if (source.options().has_items() || source.options().loss().has_experts()) {
    return absl::InvalidArgumentError("a group cannot learn rows with items or experts' losses");
  }
  if (!source.options().shared().columns().empty()) {
    return absl::InvalidArgumentError("a group cannot learn rows with shared columns");
  }
  replay::Origin origin;
  ASSIGN_OR_RETURN(const bool more, source.Next(request, origin));
  if (!more) return false;
  const std::string& model = source.model().empty() ? ModelOf({}) : source.model();
  if (const char* reason = WhyNotInGroup(request)) {
    return absl::InvalidArgumentError(absl::StrCat(source.Describe(origin.place), ": ", reason));
  }
  if ((!request.has_observe() && !request.has_forget_task()) || ModelOf(request) != model) {
    return absl::InvalidArgumentError(absl::StrCat(
        source.Describe(origin.place), " is not an Observe or a ForgetTask of the model ",
        Quote(model), ", and a topic carries nothing else"));
  }
  if (request.forget_task().purge()) {
    return absl::InvalidArgumentError(source.Describe(origin.place) +
                                      " is a purge, which a group cannot do");
  }
  request.clear_producer();
  request.clear_sequence();
  request.clear_bookmark();
  return true;
}

class Feeder {
 public:
  Feeder(const Topic& topic, const Input& input, const v1::ModelOptions& options, Writer& writer)
      : topic_(topic), input_(input), features_(FeaturesHeader(options)), writer_(writer) {}

  // Halves a request's rows until they fit the topic.
  absl::Status Send(const v1::Request& request) {
    const std::string& task =
        request.has_observe() ? request.observe().task() : request.forget_task().task();
    const Record record{&topic_,
                        PartitionOf(task, input_.partitioner, topic_.partitions),
                        task,
                        request.SerializeAsString(),
                        {{kFeaturesHeader, features_}}};
    const v1::Rows& rows = request.observe().rows();
    const int count = rows.labels_size();
    if (record.bytes() <= topic_.room || count < 2) {
      fed_.rows += count;
      ++fed_.events;
      return writer_.Send(record);
    }
    v1::Request part = request;
    for (const auto& [begin, end] : {std::pair(0, count / 2), {count / 2, count}}) {
      replay::CopyRows(rows, count, begin, end, *part.mutable_observe()->mutable_rows());
      RETURN_IF_ERROR(Send(part));
    }
    return absl::OkStatus();
  }

  const Fed& fed() const { return fed_; }

 private:
  const Topic& topic_;
  const Input& input_;
  const std::string features_;
  Writer& writer_;
  Fed fed_;
};

}  // namespace

absl::Status CheckFeed(replay::FileSource& source, const std::function<void()>& on_progress) {
  v1::Request request;
  for (bool more = true; more; on_progress()) {
    ASSIGN_OR_RETURN(more, NextEvent(source, request));
  }
  return absl::OkStatus();
}

absl::StatusOr<Fed> Feed(replay::FileSource& source, const Cluster& cluster, const Input& input,
                         const std::function<void(std::uint64_t rows)>& on_progress) {
  RETURN_IF_ERROR(CheckTopicName("--topic", input.topic));
  const auto find = [&]() -> absl::StatusOr<Topic> {
    ASSIGN_OR_RETURN(Topic found, FindTopic(cluster, input.topic, {}));
    RETURN_IF_ERROR(CheckInputCleanup(found));
    return found;
  };
  ASSIGN_OR_RETURN(const Topic topic, find());
  ASSIGN_OR_RETURN(
      const auto writer,
      Writer::Make(cluster, topic.room, {{"message.timeout.ms", "0"}}, {{"transactional.id", ""}}));
  Feeder feeder(topic, input, source.options(), *writer);
  v1::Request request;
  absl::Status status;
  while (status.ok()) {
    const absl::StatusOr<bool> more = NextEvent(source, request);
    status = more.status();
    if (!more.value_or(false)) break;
    status = feeder.Send(request);
    on_progress(feeder.fed().rows);
  }
  status.Update(writer->Flush());
  // Its policy may have changed meanwhile.
  if (status.ok()) status = find().status();
  if (status.ok()) return feeder.fed();
  return absl::Status(status.code(),
                      absl::StrCat(status.message(), " (this run has written ",
                                   replay::Counted(writer->written(), "event"), ")"));
}

}  // namespace priorstream::kafka
