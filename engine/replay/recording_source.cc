#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "replay/log.h"
#include "replay/log_auditor.h"
#include "replay/recorded_options.h"
#include "replay/recording.h"
#include "replay/rows.h"
#include "replay/text.h"

namespace priorstream::replay {
namespace {

class RecordingSource final : public FileSource {
 public:
  RecordingSource(std::istream& in, ModelChoice choice, Listeners listeners)
      : reader_(in),
        choice_(std::move(choice)),
        listeners_(std::move(listeners)),
        model_(choice_.name),
        one_model_(!choice_.name.empty()) {}

  // Reads up to the request that creates the model.
  absl::Status Open() {
    v1::Request request;
    Origin origin;
    ASSIGN_OR_RETURN(const bool more, Next(request, origin));
    if (!more && others_.empty()) return absl::NotFoundError("the recording has no requests");
    if (!more) {
      return absl::NotFoundError(absl::StrCat("the recording has no model ", Show(model_),
                                              "; give --model one of ", OtherModels()));
    }
    if (!request.has_create_model()) return Fault("comes before its model is created");
    options_ = request.create_model().options();
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Next(v1::Request& request, Origin& origin) override {
    while (true) {
      ASSIGN_OR_RETURN(const bool more, reader_.Next(request));
      if (!more) return Finish();
      origin = {++place_, Origin::Use::kNone};
      std::string* name = MutableModel(request);
      if (name == nullptr) return Fault("is not a change, and so has no place in a recording");
      // `convert` leaves the name to whoever replays.
      if (model_.empty()) model_ = ModelOf(request);
      if (name->empty()) *name = one_model_ ? model_ : ModelOf(request);
      const bool ours = *name == model_;
      if (!ours && request.has_create_model()) others_.insert(*name);
      if (!ours && one_model_) continue;
      const std::uint64_t left_out_before = left_out();
      if (!choice_.times.keeps_all()) {
        const absl::StatusOr<bool> kept = filter_.Apply(request);
        if (!kept.ok()) return Fault(std::string(kept.status().message()));
        if (!*kept) continue;
      }
      if (request.has_delete_model()) choice_.existing.erase(*name);
      if (request.has_create_model())
        RETURN_IF_ERROR(Create(*request.mutable_create_model(), ours));
      if (ours && request.has_update_model()) {
        v1::UpdateModelRequest& update = *request.mutable_update_model();
        RETURN_IF_ERROR(AdaptRecordedUpdate(choice_.adjust, options_, update));
        if (update.clear().empty() && update.options().ByteSizeLong() == 0) continue;
      }
      if (ours) RETURN_IF_ERROR(CheckRows(request));
      if (request.has_observe()) origin.use = ours ? Origin::Use::kScored : Origin::Use::kShown;
      if (keeps_bookmark_) {
        ++bookmark_.count;
        bookmark_.Add(reader_.last_frame());
        // Another part of the same request is another log.
        if (left_out() > left_out_before) {
          for (const std::int64_t time : RowsOf(request).times()) bookmark_.Add(absl::StrCat(time));
        }
      }
      return true;
    }
  }

  absl::Status Resume(std::uint64_t count) override {
    keeps_bookmark_ = one_model_ = true;
    v1::Request request;
    Origin origin;
    for (bool more = true; more && bookmark_.count < count;) {
      ASSIGN_OR_RETURN(more, Next(request, origin));
    }
    return absl::OkStatus();
  }

  const std::string& model() const override { return model_; }
  const v1::ModelOptions& options() const override { return options_; }
  std::string Describe(std::uint64_t place) const override {
    return absl::StrCat("request ", place);
  }
  Bookmark bookmark() const override { return bookmark_; }
  std::uint64_t left_out() const override { return filter_.left_out(); }

 private:
  absl::Status Create(v1::CreateModelRequest& create, bool ours) {
    v1::ModelOptions& options = *create.mutable_options();
    const bool experts = options.loss().has_experts();
    const bool choices = options.loss().has_choice();
    const auto found = choice_.existing.find(create.model());
    const v1::ModelOptions* existing = found == choice_.existing.end() ? nullptr : &found->second;
    if (!ours) return AdaptRecordedOptions(ModelChoice().adjust, existing, options);
    RETURN_IF_ERROR(AdaptRecordedOptions(choice_.adjust, existing, options));
    loss_ = options.loss();
    auditor_.Start(options);
    if (choices != loss_.has_choice()) {
      return absl::InvalidArgumentError(
          "choices and rows with labels cannot stand in for each other; make a table of the "
          "recording with `priorstream convert`, and give this --loss to that");
    }
    if (experts == loss_.has_experts()) return absl::OkStatus();
    return absl::InvalidArgumentError(
        "rows of experts' losses and rows with labels cannot stand in for each other; give "
        "this --loss to `priorstream convert` of the table");
  }

  absl::Status CheckRows(const v1::Request& request) {
    const v1::Rows& rows = request.observe().rows();
    for (const double label : rows.labels()) auditor_.AddLabel(place_, label);
    for (const std::int64_t time : rows.times()) auditor_.AddTime(place_, TaskOf(request), time);
    if (IsSquared(loss_)) return absl::OkStatus();
    for (const double label : rows.labels()) {
      if (const char* wanted = LabelRequirement(loss_, label)) {
        return Fault(absl::StrCat("has the label ", Number(label), ", which is not ", wanted));
      }
    }
    return absl::OkStatus();
  }

  bool Finish() {
    if (std::exchange(warned_, true)) return false;
    auditor_.Warn(listeners_);
    if (!others_.empty() && choice_.name.empty()) {
      listeners_.Warn(absl::StrCat("only the model ", Show(model_),
                                   " is scored; --model can also choose ", OtherModels()));
    }
    return false;
  }

  std::string OtherModels() const {
    return ShowAll(std::vector<std::string>(others_.begin(), others_.end()));
  }

  absl::Status Fault(const std::string& what) const {
    return absl::InvalidArgumentError(absl::StrCat(Describe(place_), " ", what));
  }

  RecordingReader reader_;
  ModelChoice choice_;
  RequestFilter filter_{choice_.times};
  const Listeners listeners_;
  std::string model_;
  bool one_model_;
  v1::ModelOptions options_;
  // Changes if the recording deletes the model and creates it again.
  v1::Loss loss_;
  std::set<std::string> others_;
  LogAuditor auditor_{*this};
  bool warned_ = false;
  std::uint64_t place_ = 0;
  bool keeps_bookmark_ = false;
  Bookmark bookmark_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<FileSource>> OpenRecording(std::istream& in, ModelChoice model,
                                                          Listeners listeners) {
  auto source = std::make_unique<RecordingSource>(in, std::move(model), std::move(listeners));
  RETURN_IF_ERROR(source->Open());
  return source;
}

}  // namespace priorstream::replay
