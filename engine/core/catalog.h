#ifndef PRIORSTREAM_CORE_CATALOG_H_
#define PRIORSTREAM_CORE_CATALOG_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/model.h"
#include "core/stored.pb.h"
#include "store/database.h"

namespace priorstream::core {

// The models by name: takes each request to its model, and creates and deletes
// them. Thread-safe. Requests have passed `CheckEnvelope`.
class Catalog {
 public:
  explicit Catalog(Commons& commons) : commons_(commons) {}

  // Reads the last checkpoint. Tasks stay on disk until they are needed.
  absl::Status Load();
  // Recovers an entry that holds a learner, options or no change.
  absl::Status Restate(const stored::Entry& entry, const v1::Request& envelope);
  // There is no limit before this is called: recovery must not meet one.
  void LimitModels(std::size_t limit) { max_models_ = limit; }

  // Applies one change or a batch from the front of `requests`, and returns how
  // many it has answered.
  std::size_t Change(std::span<const v1::Request> requests, std::span<v1::Reply> replies);
  // As in `BlockService`. There is no database.
  bool Observe(const std::string& name, RowBlock& block);
  // Any verb that is not a change, but for Backup.
  absl::Status Read(const v1::Request& request, v1::Reply& reply) const;

  // These need the gate to themselves. `Export` gives all that changed since `Seal`.
  void Export(store::Changes& changes) const;
  // Begins the draft, and returns the models that have more to copy to it.
  std::vector<std::shared_ptr<Model>> Seal();
  std::size_t LargestLearnerBytes() const;

  // Evicts tasks until memory is within `limit`, or none is left that is stored.
  void EvictDownTo(std::size_t limit);
  // No change may be under way. Nothing if there is no such model.
  std::optional<std::string> SavedLearner(const std::string& name) const;

 private:
  // From the model that has most to give. False if none has anything.
  bool Evict(std::size_t wanted);
  std::shared_ptr<Model> Find(const std::string& name) const;
  std::vector<std::shared_ptr<Model>> All() const;
  void ExportNames(store::Changes& changes) const;
  absl::Status GetStats(const v1::StatsRequest& request, v1::StatsReply& reply) const;

  // These need the model's writer lock.
  std::size_t ChangeModel(Model& model, std::span<const v1::Request> requests,
                          std::span<v1::Reply> replies);
  absl::Status ApplyToModel(Model& model, const v1::Request& request, v1::Reply& reply);
  void Delete(Model& model, const v1::Request& request);

  // These need `names_`.
  void ChangeAbsent(const v1::Request& request, v1::Reply& reply);
  absl::Status Create(const v1::Request& request, v1::CreateModelReply& reply);
  std::uint64_t LastWhileAbsent(const v1::Request& request) const;
  void UseWhileAbsent(const std::string& model, const v1::Request& request);

  Commons& commons_;
  std::size_t max_models_ = SIZE_MAX;

  // The writer's lock for all names that have no model. It comes after a model's
  // writer lock, and before the gate. The two members change under both.
  std::mutex names_;
  stored::Catalog stored_;
  // Since the last checkpoint.
  std::vector<std::uint64_t> deleted_;

  mutable std::mutex models_mutex_;
  std::map<std::string, std::shared_ptr<Model>> models_;
};

}  // namespace priorstream::core

#endif  // PRIORSTREAM_CORE_CATALOG_H_
