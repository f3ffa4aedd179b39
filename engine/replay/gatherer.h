#ifndef PRIORSTREAM_REPLAY_GATHERER_H_
#define PRIORSTREAM_REPLAY_GATHERER_H_

#include <cstddef>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "priorstream/v1/service.pb.h"

namespace priorstream::replay {

// Gathers each task's rows into few `Retract` requests, since each one makes the model learn
// that task again. The same rows always give the same requests.
class Gatherer {
 public:
  // The log's columns must be the model's, in any order.
  static absl::StatusOr<Gatherer> Make(std::string model, const v1::ModelOptions& options,
                                       const v1::ModelOptions& of_log);

  // Passes over rows of weight 0, which were never learned.
  void Add(const v1::ObserveRequest& observe);
  // Roughly the memory that the requests take.
  std::size_t bytes() const { return bytes_; }
  // Leaves none.
  std::vector<v1::Request> Take();

 private:
  // A task's request that has room.
  struct Open {
    std::size_t index = 0;
    std::size_t bytes = 0;
    unsigned columns = 0;
  };

  Gatherer() = default;

  std::string model_;
  int experts_ = 0;
  // For each of the model's features, its column in the log.
  std::vector<int> order_;
  // The same for its shared columns.
  std::vector<int> shared_order_;
  std::vector<v1::Request> requests_;
  std::unordered_map<std::string, Open> open_;
  std::size_t bytes_ = 0;
};

}  // namespace priorstream::replay

#endif  // PRIORSTREAM_REPLAY_GATHERER_H_
