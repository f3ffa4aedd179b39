#include "core/catalog.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "api/defaults.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "core/checks.h"

namespace priorstream::core {
namespace {

// Producers' positions under names that have no model.
constexpr int kAbsentPositions = 1024;

absl::Status ParseStored(std::string_view bytes, google::protobuf::Message& message) {
  if (message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return absl::OkStatus();
  return store::Damaged("the checkpoint", "a malformed " + message.GetTypeName());
}

absl::StatusOr<std::shared_ptr<Model>> LoadModel(Commons& commons, std::string_view bytes) {
  stored::Model stored;
  RETURN_IF_ERROR(ParseStored(bytes, stored));
  FillFirstDefaults(*stored.mutable_options());
  absl::StatusOr<std::shared_ptr<Model>> model =
      store::Damaged("the checkpoint", "no state for model " + Quote(stored.name()));
  RETURN_IF_ERROR(
      commons.database->Get(Key(Table::kLearner, stored.number()), [&](std::string_view learner) {
        model = Model::Make(commons, stored, learner);
        return absl::OkStatus();
      }));
  return model;
}

auto IsPositionOf(const std::string& model, const std::string& producer) {
  return [&](const stored::Catalog::Position& position) {
    return position.model() == model && position.producer().name() == producer;
  };
}

}  // namespace

std::shared_ptr<Model> Catalog::Find(const std::string& name) const {
  const std::lock_guard lock(models_mutex_);
  const auto found = models_.find(name);
  return found == models_.end() ? nullptr : found->second;
}

std::vector<std::shared_ptr<Model>> Catalog::All() const {
  const std::lock_guard lock(models_mutex_);
  std::vector<std::shared_ptr<Model>> all;
  all.reserve(models_.size());
  for (const auto& [name, model] : models_) all.push_back(model);
  return all;
}

absl::Status Catalog::Read(const v1::Request& request, v1::Reply& reply) const {
  RETURN_IF_ERROR(CheckContents(request));
  if (request.has_stats()) {
    reply.clear_result();
    return GetStats(request.stats(), *reply.mutable_stats());
  }
  if (request.has_list_models()) {
    reply.clear_result();
    v1::ListModelsReply& list = *reply.mutable_list_models();
    for (const auto& model : All()) {
      v1::ListModelsReply::Model& listed = *list.add_models();
      listed.set_name(model->name());
      *listed.mutable_options() = model->options();
    }
    return absl::OkStatus();
  }
  const std::shared_ptr<Model> model = Find(ModelOf(request));
  return model == nullptr ? UnknownModel(ModelOf(request)) : model->Read(request, reply);
}

absl::Status Catalog::GetStats(const v1::StatsRequest& request, v1::StatsReply& reply) const {
  if (request.model().empty()) {
    for (const auto& model : All()) model->GetStats(*reply.add_models());
  } else if (const std::shared_ptr<Model> model = Find(request.model())) {
    model->GetStats(*reply.add_models());
  } else {
    return UnknownModel(request.model());
  }
  return absl::OkStatus();
}

std::size_t Catalog::Change(std::span<const v1::Request> requests, std::span<v1::Reply> replies) {
  const std::string& name = ModelOf(requests[0]);
  // Again, if the model is deleted or created while this waits for the lock.
  while (true) {
    if (const std::shared_ptr<Model> model = Find(name)) {
      const std::lock_guard writer(model->writer());
      if (!model->retired()) return ChangeModel(*model, requests, replies);
    } else if (const std::lock_guard writer(names_); Find(name) == nullptr) {
      ChangeAbsent(requests[0], replies[0]);
      return 1;
    }
  }
}

bool Catalog::Observe(const std::string& name, RowBlock& block) {
  const std::shared_ptr<Model> model = Find(name.empty() ? ModelOf(v1::Request()) : name);
  if (model == nullptr) return false;
  const std::lock_guard writer(model->writer());
  return !model->retired() && commons_.log.abandoned().ok() && model->Observe(block);
}

std::size_t Catalog::ChangeModel(Model& model, std::span<const v1::Request> requests,
                                 std::span<v1::Reply> replies) {
  const v1::Request& request = requests[0];
  if (const absl::Status abandoned = commons_.log.abandoned(); !abandoned.ok()) {
    SetError(absl::UnavailableError(absl::StrCat("changes are refused: ", abandoned.message())),
             replies[0]);
    return 1;
  }
  if (!model.Admit(request, replies[0])) return 1;
  absl::Status status = CheckContents(request);
  if (status.ok() && request.has_observe()) return model.Observe(requests, replies);
  if (status.ok()) status = ApplyToModel(model, request, replies[0]);
  if (!status.ok()) {
    SetError(status, replies[0]);
    model.Skip(request);
  }
  return 1;
}

absl::Status Catalog::ApplyToModel(Model& model, const v1::Request& request, v1::Reply& reply) {
  reply.clear_result();
  if (request.has_forget_task()) return model.Forget(request, *reply.mutable_forget_task());
  if (request.has_retract()) return model.Retract(request, *reply.mutable_retract());
  if (request.has_update_items()) return model.UpdateItems(request, *reply.mutable_update_items());
  if (request.has_update_model()) return model.Update(request, *reply.mutable_update_model());
  if (request.has_create_model()) return model.CreateAgain(request, *reply.mutable_create_model());
  if (!request.has_delete_model()) return model.Fit(request, reply);
  Delete(model, request);
  reply.mutable_delete_model();
  return absl::OkStatus();
}

void Catalog::Delete(Model& model, const v1::Request& request) {
  const std::lock_guard writer(names_);
  const Changing changing(commons_);
  model.Retire();
  if (commons_.database != nullptr) deleted_.push_back(model.number());
  UseWhileAbsent(model.name(), request);
  commons_.log.Deleted(request);
  const std::lock_guard lock(models_mutex_);
  models_.erase(model.name());
}

void Catalog::ChangeAbsent(const v1::Request& request, v1::Reply& reply) {
  if (!AdmitAfter(LastWhileAbsent(request), request, reply)) {
    // The missing model, not the gap, is what the sender has to mend.
    if (!reply.duplicate() && !request.has_create_model()) {
      SetError(UnknownModel(ModelOf(request)), reply);
    }
    return;
  }
  reply.clear_result();
  const absl::Status status = request.has_create_model()
                                  ? Create(request, *reply.mutable_create_model())
                                  : UnknownModel(ModelOf(request));
  if (status.ok()) return;
  SetError(status, reply);
  const Changing changing(commons_);
  UseWhileAbsent(ModelOf(request), request);
  commons_.log.Unchanged(request);
}

absl::Status Catalog::Create(const v1::Request& request, v1::CreateModelReply& reply) {
  const std::string& name = ModelOf(request);
  RETURN_IF_ERROR(CheckContents(request));
  if (models_.size() >= max_models_) {
    return absl::ResourceExhaustedError(absl::StrCat("model = ", Quote(name),
                                                     " would pass the limit of ", max_models_,
                                                     " models; delete one, or raise max_models"));
  }
  stored::Model stored;
  stored.set_number(stored_.last_model_number() + 1);
  stored.set_name(name);
  stored.set_newest(kNoTime);
  v1::ModelOptions given = request.create_model().options();
  FillNewDefaults(given);
  ASSIGN_OR_RETURN(*stored.mutable_options(), learn::ResolveOptions(std::move(given)));
  Producers producers;
  for (const auto& position : stored_.positions()) {
    if (position.model() != name) continue;
    const stored::Producer& producer = position.producer();
    producers.Use(producer.name(), producer.sequence(), producer.bookmark());
  }
  producers.Use(request);
  producers.Export(stored);
  ASSIGN_OR_RETURN(auto model, Model::Make(commons_, stored, std::nullopt));
  *reply.mutable_options() = stored.options();
  reply.set_created(true);

  const Changing changing(commons_);
  stored_.set_last_model_number(stored.number());
  auto& positions = *stored_.mutable_positions();
  positions.erase(std::remove_if(positions.begin(), positions.end(),
                                 [&](const auto& position) { return position.model() == name; }),
                  positions.end());
  // In the log before any other writer can find it.
  commons_.log.Created(request, stored.options());
  const std::lock_guard lock(models_mutex_);
  models_.emplace(name, std::move(model));
  return absl::OkStatus();
}

std::uint64_t Catalog::LastWhileAbsent(const v1::Request& request) const {
  const auto& positions = stored_.positions();
  const auto found = std::find_if(positions.begin(), positions.end(),
                                  IsPositionOf(ModelOf(request), request.producer()));
  return found == positions.end() ? 0 : found->producer().sequence();
}

void Catalog::UseWhileAbsent(const std::string& model, const v1::Request& request) {
  const std::string& producer = request.producer();
  if (producer.empty()) return;
  auto& positions = *stored_.mutable_positions();
  const auto found =
      std::find_if(positions.begin(), positions.end(), IsPositionOf(model, producer));
  if (found != positions.end()) positions.erase(found);
  if (positions.size() == kAbsentPositions) positions.erase(positions.begin());
  stored::Catalog::Position& position = *positions.Add();
  position.set_model(model);
  position.mutable_producer()->set_name(producer);
  position.mutable_producer()->set_sequence(request.sequence());
  position.mutable_producer()->set_bookmark(request.bookmark());
}

absl::Status Catalog::Load() {
  RETURN_IF_ERROR(commons_.database->Get(
      kCatalogKey, [&](std::string_view bytes) { return ParseStored(bytes, stored_); }));
  store::Cursor cursor =
      commons_.database->Scan(Key(Table::kModel, 0), Key(Table::kModel, UINT64_MAX));
  while (cursor.Next()) {
    ASSIGN_OR_RETURN(const auto model, LoadModel(commons_, cursor.value()));
    models_.emplace(model->name(), model);
  }
  return cursor.status();
}

absl::Status Catalog::Restate(const stored::Entry& entry, const v1::Request& envelope) {
  if (const std::shared_ptr<Model> model = Find(entry.model()))
    return model->Restate(entry, envelope);
  if (entry.change_case() != stored::Entry::CHANGE_NOT_SET) return UnknownModel(entry.model());
  UseWhileAbsent(entry.model(), envelope);
  return absl::OkStatus();
}

void Catalog::ExportNames(store::Changes& changes) const {
  changes.Put(kCatalogKey, stored_.SerializeAsString());
  for (const std::uint64_t number : deleted_) {
    changes.Delete(Key(Table::kModel, number));
    changes.Delete(Key(Table::kLearner, number));
    for (const Table table :
         {Table::kExpiry, Table::kEffects, Table::kPage, Table::kShared, Table::kTask}) {
      changes.DiscardRange(Key(table, number), Key(table, number + 1));
    }
  }
}

void Catalog::Export(store::Changes& changes) const {
  ExportNames(changes);
  for (const auto& model : All()) model->Export(changes);
}

std::vector<std::shared_ptr<Model>> Catalog::Seal() {
  // With room for all, so that no writer waits for it to grow. Pages that stay unused cost nothing.
  const std::size_t most = commons_.changed_bytes + commons_.changed_learner_bytes;
  commons_.draft.changes = std::make_unique<store::Changes>(most + most / 4 + (1 << 20));
  ExportNames(*commons_.draft.changes);
  deleted_.clear();
  std::vector<std::shared_ptr<Model>> sealed;
  for (const auto& model : All()) {
    if (model->Seal()) sealed.push_back(model);
  }
  return sealed;
}

std::size_t Catalog::LargestLearnerBytes() const {
  std::size_t largest = 0;
  for (const auto& model : All()) largest = std::max(largest, model->learner_bytes());
  return largest;
}

std::optional<std::string> Catalog::SavedLearner(const std::string& name) const {
  const std::shared_ptr<Model> model = Find(name);
  return model == nullptr ? std::nullopt : std::optional(model->SavedLearner());
}

// In small pieces, since readers wait for each.
void Catalog::EvictDownTo(std::size_t limit) {
  const std::size_t piece = std::clamp<std::size_t>(limit / 16, 1, std::size_t{128} << 10);
  while (commons_.bytes > limit && Evict(piece)) {
  }
}

bool Catalog::Evict(std::size_t wanted) {
  const std::vector<std::shared_ptr<Model>> all = All();
  const auto most = std::max_element(all.begin(), all.end(), [](const auto& a, const auto& b) {
    return a->evictable_bytes() < b->evictable_bytes();
  });
  if (most == all.end() || (*most)->evictable_bytes() == 0) return false;
  (*most)->Evict(wanted);
  return true;
}

}  // namespace priorstream::core
