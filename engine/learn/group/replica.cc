#include "learn/group/replica.h"

#include <cstring>
#include <vector>

#include "api/status_macros.h"
#include "learn/catalogue.h"
#include "learn/checks.h"

namespace priorstream::learn {
namespace {

// A checkpoint is a run of sections, each after its kind and its length. A table has one for each
// record, in order.
enum class Section : std::uint32_t { kItem, kEffects, kLearner, kVersion };
struct SectionHead {
  Section kind;
  std::uint32_t bytes;
};

void AppendSection(Section kind, std::string_view bytes, std::string& out) {
  const SectionHead head{kind, static_cast<std::uint32_t>(bytes.size())};
  out.append(reinterpret_cast<const char*>(&head), sizeof(head)).append(bytes);
}

}  // namespace

absl::StatusOr<exchange::Report> ParseReport(std::string_view message) {
  exchange::Report report;
  if (report.ParseFromArray(message.data(), static_cast<int>(message.size()))) return report;
  return Invalid("the message is not a worker's report");
}

absl::StatusOr<std::unique_ptr<Replica>> Replica::Make(const v1::ModelOptions& options,
                                                       std::string_view checkpoint,
                                                       exchange::Version& version) {
  std::unique_ptr<Replica> replica(new Replica(options));
  ASSIGN_OR_RETURN(replica->learner_, MakeLearner(options, {&replica->items_, &replica->effects_}));
  if (replica->learner_->peer() == nullptr) return Invalid("a group cannot learn this model");
  if (!checkpoint.empty()) RETURN_IF_ERROR(replica->Load(checkpoint, version));
  return replica;
}

std::string Replica::Checkpoint(const exchange::Version& version) const {
  std::string out;
  out.reserve(items_.MemoryBytes() + effects_.MemoryBytes());
  items_.Export(/*all=*/true, [&](std::uint64_t, std::string_view value) {
    AppendSection(Section::kItem, value, out);
  });
  effects_.Export(/*all=*/true, [&](std::uint64_t, std::string_view value) {
    AppendSection(Section::kEffects, value, out);
  });
  AppendSection(Section::kLearner, peer().Save(), out);
  AppendSection(Section::kVersion, version.SerializeAsString(), out);
  return out;
}

absl::Status Replica::Load(std::string_view checkpoint, exchange::Version& version) {
  std::uint64_t blocks = 0;
  for (SectionHead head{}; checkpoint.size() >= sizeof(head);) {
    std::memcpy(&head, checkpoint.data(), sizeof(head));
    const std::string_view bytes = checkpoint.substr(sizeof(head), head.bytes);
    if (bytes.size() < head.bytes) break;
    checkpoint.remove_prefix(sizeof(head) + bytes.size());
    if (head.kind == Section::kVersion) {
      if (!version.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) break;
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(head.kind == Section::kItem      ? items_.Load(items_.size(), bytes)
                    : head.kind == Section::kEffects ? effects_.Load(blocks++, bytes)
                                                     : learner_->Load(bytes));
  }
  return absl::DataLossError("the group's checkpoint is damaged");
}

std::size_t Replica::MemoryBytes() const {
  return items_.MemoryBytes() + effects_.MemoryBytes() + learner_->MemoryBytes() +
         learner_->IndexBytes();
}

void Replica::set_outbox(Outbox* outbox) {
  items_.set_outbox(outbox);
  effects_.set_outbox(outbox);
}

absl::Status Replica::Hear(const exchange::Report& report, bool own) {
  google::protobuf::Arena arena;
  std::vector<const exchange::Note*> notes;
  const auto read = [&](std::string_view run) {
    for (Outbox::Length length = 0; run.size() >= sizeof(length);) {
      std::memcpy(&length, run.data(), sizeof(length));
      run.remove_prefix(sizeof(length));
      auto* note = google::protobuf::Arena::CreateMessage<exchange::Note>(&arena);
      if (length > run.size() || !note->ParseFromArray(run.data(), static_cast<int>(length)) ||
          !peer().Fits(*note) ||
          (note->has_update() && !CheckUpdates(items_, note->update()).ok())) {
        return false;
      }
      notes.push_back(note);
      run.remove_prefix(length);
    }
    return run.empty();
  };
  const auto is_name = [&](const std::string& name) {
    return options_.has_items() && CheckName("item", name).ok();
  };
  if (!(own || std::ranges::all_of(report.notes(), read)) ||
      !std::ranges::all_of(report.updates(), read) ||
      !std::ranges::all_of(report.items(), is_name)) {
    return Invalid("the report has a change that does not fit the model");
  }
  if (!own && report.rows() > 0) peer().Count(report.rows(), report.clock());
  for (const exchange::Note* note : notes) peer().Hear(*note);
  for (const std::string& name : report.items()) {
    if (items_.size() < SharedTable::kLimit) items_.Insert(SharedTable::Key(name));
  }
  return absl::OkStatus();
}

}  // namespace priorstream::learn
