#include "kafka/feed.h"

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "kafka/bookmarks.h"
#include "kafka/cleanup.h"
#include "kafka/events.h"
#include "kafka/writer.h"
#include "replay/rows.h"
#include "replay/text.h"

namespace priorstream::kafka {
namespace {

const std::string& ModelOfLog(const replay::FileSource& source) {
  return source.model().empty() ? ModelOf({}) : source.model();
}

// False at the end.
absl::StatusOr<bool> NextEvent(replay::FileSource& source, int partitions, v1::Request& request) {
  replay::Origin origin;
  ASSIGN_OR_RETURN(const bool more, source.Next(request, origin));
  if (!more) return false;
  const auto refused = [&](const auto&... why) {
    return absl::InvalidArgumentError(absl::StrCat(source.Describe(origin.place), why...));
  };
  if (request.forget_task().purge()) return refused(" is a purge, which a group cannot do");
  if (partitions > 1) {
    if (KeyOf(request).empty() && !request.has_update_items()) {
      return refused(" is a change that only a topic of one partition carries");
    }
    if (ModelOf(request) != ModelOfLog(source)) {
      return refused(" is not of the model ", Quote(ModelOfLog(source)),
                     ", and only a topic of one partition carries several");
    }
  }
  request.clear_producer();
  request.clear_sequence();
  request.clear_bookmark();
  return true;
}

absl::StatusOr<Topic> FindInput(const Cluster& cluster, const Input& input) {
  RETURN_IF_ERROR(CheckTopicName("--topic", input.topic));
  ASSIGN_OR_RETURN(Topic found, FindTopic(cluster, input.topic, {}));
  RETURN_IF_ERROR(CheckInputCleanup(found));
  return found;
}

class Feeder {
 public:
  Feeder(replay::FileSource& source, const Topic& topic, const Input& input,
         const std::function<void(std::uint64_t rows)>& on_progress)
      : source_(source), topic_(topic), input_(input), on_progress_(on_progress) {}

  using Sink = absl::FunctionRef<absl::Status(Record)>;

  // Sends the source's next request, if there is one.
  absl::StatusOr<bool> Step(Sink sink) {
    ASSIGN_OR_RETURN(const bool more, NextEvent(source_, topic_.partitions, request_));
    if (!more) return false;
    if (request_.has_create_model() && ModelOf(request_) == ModelOfLog(source_)) {
      headers_ = ColumnNames(request_.create_model().options()).Headers();
    }
    RETURN_IF_ERROR(Send(request_, sink));
    on_progress_(fed_.rows);
    return true;
  }

  const Fed& fed() const { return fed_; }

 private:
  // Halves a request's rows until they fit the topic.
  absl::Status Send(const v1::Request& request, Sink sink) {
    const std::string& key = KeyOf(request);
    Record record{&topic_, PartitionOf(key, input_.partitioner, topic_.partitions), key,
                  request.SerializeAsString()};
    if (ModelOf(request) == ModelOfLog(source_)) record.headers = headers_;
    const v1::Rows& rows = request.observe().rows();
    const int count = replay::RowCount(rows, source_.options().loss().experts().names_size());
    if (record.bytes() <= topic_.room || count < 2) {
      fed_.rows += count;
      ++fed_.events;
      return sink(std::move(record));
    }
    v1::Request part = request;
    for (const auto& [begin, end] : {std::pair(0, count / 2), {count / 2, count}}) {
      replay::CopyRows(rows, count, begin, end, *part.mutable_observe()->mutable_rows());
      RETURN_IF_ERROR(Send(part, sink));
    }
    return absl::OkStatus();
  }

  replay::FileSource& source_;
  const Topic& topic_;
  const Input& input_;
  const std::function<void(std::uint64_t rows)>& on_progress_;
  Properties headers_ = ColumnNames(source_.options()).Headers();
  v1::Request request_;
  Fed fed_;
};

absl::Status FeedPlainly(const Cluster& cluster, const Topic& topic, Feeder& feeder, Fed& fed) {
  ASSIGN_OR_RETURN(
      const auto writer,
      Writer::Make(cluster, topic.room, {{"message.timeout.ms", "0"}}, {{"transactional.id", ""}}));
  absl::StatusOr<bool> more = true;
  while (more.value_or(false)) {
    more = feeder.Step([&](const Record& record) { return writer->Send(record); });
  }
  absl::Status status = more.status();
  status.Update(writer->Flush());
  fed = {feeder.fed().rows, writer->written()};
  return status;
}

// Each transaction has up to a second's events, and the bookmark behind them. They are read before
// it begins, and are few, so that neither a slow pipe nor a slow link makes it time out.
absl::Status FeedOnce(Bookmarks& bookmarks, replay::FileSource& source, Feeder& feeder, Fed& fed) {
  using Clock = std::chrono::steady_clock;
  constexpr std::size_t kMostBytes = std::size_t{2} << 20;
  RETURN_IF_ERROR(bookmarks.Resume(source));
  fed.earlier_events = bookmarks.events();
  for (bool more = true; more;) {
    std::vector<Record> records;
    std::size_t bytes = 0;
    const auto add = [&](Record record) {
      bytes += records.emplace_back(std::move(record)).bytes();
      return absl::OkStatus();
    };
    for (const auto end = Clock::now() + std::chrono::seconds(1);
         more && bytes < kMostBytes && Clock::now() < end;) {
      ASSIGN_OR_RETURN(more, feeder.Step(add));
    }
    records.push_back(bookmarks.At(source.bookmark(), fed.earlier_events + feeder.fed().events));
    RETURN_IF_ERROR(bookmarks.transactor().Commit(records));
    fed = {feeder.fed().rows, feeder.fed().events, fed.earlier_events};
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int> PartitionsOf(const Cluster& cluster, const Input& input) {
  ASSIGN_OR_RETURN(const Topic topic, FindInput(cluster, input));
  return topic.partitions;
}

absl::Status CheckFeed(replay::FileSource& source, int partitions,
                       const std::function<void()>& on_progress) {
  v1::Request request;
  for (bool more = true; more; on_progress()) {
    ASSIGN_OR_RETURN(more, NextEvent(source, partitions, request));
  }
  return absl::OkStatus();
}

absl::StatusOr<Fed> Feed(replay::FileSource& source, const Cluster& cluster, const Input& input,
                         const std::string& producer,
                         const std::function<void(std::uint64_t rows)>& on_progress) {
  ASSIGN_OR_RETURN(const Topic topic, FindInput(cluster, input));
  Feeder feeder(source, topic, input, on_progress);
  Fed fed;
  absl::Status status;
  if (producer.empty()) {
    status = FeedPlainly(cluster, topic, feeder, fed);
  } else {
    ASSIGN_OR_RETURN(const auto bookmarks, Bookmarks::Open(cluster, topic, producer));
    status = FeedOnce(*bookmarks, source, feeder, fed);
  }
  // Its policy may have changed meanwhile.
  if (status.ok()) status = FindInput(cluster, input).status();
  if (status.ok()) return fed;
  const bool resumable = !producer.empty() && absl::IsUnavailable(status);
  return absl::Status(status.code(), absl::StrCat(status.message(), " (this run has written ",
                                                  replay::Counted(fed.events, "event"),
                                                  resumable ? "; run it again to go on)" : ")"));
}

}  // namespace priorstream::kafka
