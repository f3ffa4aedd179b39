// A simulated group of three workers beside one engine, on a real log. Unlike workers on Kafka, it
// can be asked for a list just before each event.
//
//     group_accuracy ratings|choices|columns FILE [DELAY [RUN]]
//
// FILE has a header and the columns user,item,rating; or for `columns` a label, the user and more.

#include <ctime>
#include <fstream>

#include "absl/strings/str_split.h"
#include "unit/group/simulation.h"

namespace priorstream::test {
namespace {

struct Stream {
  v1::ModelOptions options;
  std::vector<v1::Request> events;
};

Stream ReadStream(const std::string& kind, const char* path) {
  std::ifstream file(path);
  Stream stream;
  std::string line;
  std::getline(file, line);
  const std::vector<std::string> names = absl::StrSplit(line, ',');
  if (kind == "columns") {
    stream.options.mutable_loss()->mutable_logistic();
    stream.options.mutable_shared()->mutable_columns()->Assign(names.begin() + 1, names.end());
  } else {
    stream.options.mutable_items();
  }
  if (kind == "choices") stream.options.mutable_loss()->mutable_choice();
  stream.options = WithDefaults(stream.options);
  while (std::getline(file, line)) {
    const std::vector<std::string> cells = absl::StrSplit(line, ',');
    v1::ObserveRequest& observe = *stream.events.emplace_back().mutable_observe();
    v1::Rows& rows = *observe.mutable_rows();
    observe.set_task(cells[kind == "columns" ? 1 : 0]);
    if (kind == "columns") {
      rows.mutable_shared()->Assign(cells.begin() + 1, cells.end());
    } else {
      rows.add_items(cells[1]);
    }
    if (kind != "choices") rows.add_labels(std::stod(cells[kind == "columns" ? 0 : 2]));
  }
  return stream;
}

template <class Run>
double Score(const Stream& stream, Run run) {
  const bool choices = stream.options.loss().has_choice();
  std::vector<bool> hits(stream.events.size());
  const Onlooker rank = [&](std::size_t i, const learn::Learner& learner, const Store& store) {
    const v1::ObserveRequest& next = stream.events[i].observe();
    v1::RecommendRequest request;
    request.set_task(next.task());
    v1::RecommendReply reply;
    Must(learner.Recommend(request, store.Task(next.task()), store, reply));
    hits[i] = std::ranges::count(reply.items(), next.rows().items(0)) > 0;
  };
  const std::vector<v1::Reply>& replies = run(choices ? rank : nullptr);
  double sum = 0;
  for (std::size_t i = 0; i < replies.size(); ++i) {
    sum += choices ? static_cast<double>(hits[i]) : replies[i].observe().predictions().loss(0);
  }
  return sum / static_cast<double>(replies.size());
}

void Compare(const Stream& stream, const Simulation::Weather& weather) {
  Single single(stream.options);
  const double alone = Score(
      stream, [&](const Onlooker& onlooker) -> auto& {
        single.Run(stream.events, onlooker);
        return single.replies;
      });
  Simulation group(stream.options, weather);
  const double together = Score(
      stream, [&](const Onlooker& onlooker) -> auto& {
        group.Run(stream.events, onlooker);
        return group.replies();
      });
  std::printf("%s: one engine %.4f, the group %.4f (%+.2f%%)\n",
              stream.options.loss().has_choice() ? "hit rate" : "loss", alone, together,
              100 * (together / alone - 1));
  std::printf("%d rounds, %d crashes; for each event %zu B of log and %zu B of tasks\n",
              group.rounds(), group.crashes(), group.log_bytes() / stream.events.size(),
              group.task_bytes() / stream.events.size());
  const std::clock_t start = std::clock();
  const std::unique_ptr<learn::Member> copy = group.Listener();
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  std::printf("a copy hears an event in %.1f microseconds of CPU, and ends with %zu B\n",
              1e6 * seconds / static_cast<double>(stream.events.size()), copy->MemoryBytes());
}

}  // namespace
}  // namespace priorstream::test

int main(int count, char** words) {
  if (count < 3) {
    std::fputs("usage: group_accuracy ratings|choices|columns FILE [DELAY [RUN]]\n", stderr);
    return 2;
  }
  priorstream::test::Compare(priorstream::test::ReadStream(words[1], words[2]),
                             {.delay = count > 3 ? std::stoi(words[3]) : 0,
                              .batch = 2000,
                              .run = count > 4 ? std::stoi(words[4]) : 1,
                              .crashes = 23,
                              .failovers = 31});
  return 0;
}
