#ifndef PRIORSTREAM_SERVER_METRICS_H_
#define PRIORSTREAM_SERVER_METRICS_H_

#include <cstddef>
#include <memory>
#include <string>

#include "priorstream/v1/service.pb.h"
#include "server/row_counts.h"

namespace priorstream::server {

// What /metrics shows. Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void CountRequests(v1::Request::VerbCase verb, int code, double seconds, std::size_t count);
  // A connection that the server ended. `reason` is one of a few fixed words.
  void CountDrop(const std::string& reason);
  void SetLoad(std::size_t connections, std::size_t queued_bytes);
  RowCounts& rows() { return rows_; }

  // In Prometheus's text format, with the models' figures from `stats`.
  std::string Render(const v1::StatsReply& stats) const;

 private:
  struct Series;
  std::unique_ptr<Series> series_;
  // A scrape brings its figures up to date.
  mutable RowCounts rows_;
};

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_METRICS_H_
