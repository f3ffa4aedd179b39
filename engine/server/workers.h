#ifndef PRIORSTREAM_SERVER_WORKERS_H_
#define PRIORSTREAM_SERVER_WORKERS_H_

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace priorstream::server {

// Threads for jobs that block. A job never waits for another: the pool grows
// instead. A connection has one job at a time, which bounds it. (In a pool of
// fixed size, that many writers waiting for a sync would hold up every read.)
class Workers {
 public:
  // Runs a job's two parts in turn. Before `announce`, which may lead to another
  // job, the thread counts as free. `work` must not throw, and `announce` is tried
  // again if it does.
  struct Job {
    std::function<void()> work;
    std::function<void()> announce;
  };

  Workers() = default;
  // Waits for the jobs.
  ~Workers();

  // For use from one thread.
  void Submit(Job job);

 private:
  void Serve();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Job> queue_;
  // Jobs that are queued or at work.
  std::size_t unfinished_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_WORKERS_H_
