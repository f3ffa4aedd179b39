#include "cli/model_flags.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "api/status_macros.h"
#include "priorstream/limits.h"
#include "replay/json.h"
#include "replay/log.h"
#include "replay/spans.h"
#include "replay/text.h"
#include "server/settings.h"

namespace priorstream::cli {
namespace {

using replay::ParseRowsOrDuration;
using replay::Show;

constexpr const char* kModelGroup = "Model";
constexpr const char* kSharedGroup = "Shared columns";
constexpr const char* kFadingGroup = "Items and fading";
constexpr const char* kPaperGroup = "The paper's estimator";

// The members of a message's oneof, as flags spell them.
std::vector<std::string> KindNames(const google::protobuf::Descriptor& message) {
  std::vector<std::string> names;
  names.reserve(message.field_count());
  for (int i = 0; i < message.field_count(); ++i) {
    names.push_back(
        absl::StrReplaceAll(message.field(i)->name(), {{"_", "-"}, {"automatic", "auto"}}));
  }
  return names;
}

// Keeps the member's contents if it is the one that is set.
void SetKind(const std::string& name, google::protobuf::Message& message) {
  const std::vector<std::string> names = KindNames(*message.GetDescriptor());
  const auto index = std::find(names.begin(), names.end(), name) - names.begin();
  message.GetReflection()->MutableMessage(&message,
                                          message.GetDescriptor()->field(static_cast<int>(index)));
}

// The schema's name for a flag's choice, such as INFERENCE_MEAN_FIELD.
std::string EnumName(const char* prefix, const std::string& choice) {
  return absl::StrCat(prefix, absl::AsciiStrToUpper(absl::StrReplaceAll(choice, {{"-", "_"}})));
}

absl::StatusOr<std::int64_t> ParseMicroseconds(const std::string& flag, const std::string& text,
                                               const char* otherwise = "") {
  const absl::StatusOr<v1::HalfLife> span = ParseRowsOrDuration(flag, text);
  if (span.ok() && !span->has_rows()) return span->microseconds();
  return absl::InvalidArgumentError(absl::StrCat(
      flag, " ", Show(text), " is not a duration such as 90s, 15m, 12h or 30d", otherwise));
}

// Column names match in any letter case, so a prior's names do too.
v1::Prior SpelledAsModel(v1::Prior prior, const v1::ModelOptions& options) {
  const auto& features = options.features();
  for (std::string& name : *prior.mutable_features()) {
    if (name == "intercept" || std::find(features.begin(), features.end(), name) != features.end())
      continue;
    const std::string folded = replay::Fold(name);
    const auto alike = [&](const std::string& feature) { return replay::Fold(feature) == folded; };
    const auto match = std::find_if(features.begin(), features.end(), alike);
    if (match != features.end()) name = *match;
  }
  return prior;
}

}  // namespace

void SetLoss(const std::string& name, v1::Loss& loss) { SetKind(name, loss); }

void ModelFlags::Declare(Flags& flags) {
  flags.Group(kModelGroup);
  flags.Add("--model", "NAME", &name_, "The model (default: default, or a recording's first)");
  flags.Add("--loss", "LOSS", &loss_, "Squared by default; choice for a log with no label")
      .choices = KindNames(*v1::Loss::descriptor());
  flags.Add("--label-range", "LOW:HIGH", &label_range_, "Clip the predicted mean");
  flags.AddSwitch("--no-intercept", &no_intercept_, "Leave the intercept out");
  flags.Add("--prior", "FAMILY", &family_, "Auto by default").choices =
      KindNames(*v1::Family::descriptor());
  flags.Add("--components", "K", &components_, "Of a mixture (default: learned)");
  flags.Add("--prior-file", "FILE", &prior_files_,
            "JSON: the fixed prior or, repeated, a finite family's");
  flags.Add("--seed", "N", &seed_, "Of every random draw");
  flags.Add("--noise", "WHOSE", &noise_, "A noise level for each task (the default), or one")
      .choices = {"auto", "shared"};
  flags.Add("--tails", "KIND", &tails_, "A wild row counts for little (the default), or in full")
      .choices = {"auto", "normal"};
  flags.Add("--trail", "ROWS", &trail_, "A task's last rows that can be retracted (default: 1024)");

  flags.Group(kSharedGroup);
  flags
      .Add("--pairs", "WHICH", &pairs_,
           "Effects for the pairs of columns that pay (the default), or none")
      .choices = {"auto", "none"};
  flags.Add("--shared-memory", "SIZE", &shared_memory_,
            "Past this, the rarest values are dropped (default: 1GiB)");
  flags.Add("--own-values", "N", &own_values_,
            "Text with more values is shared unasked; 0 for never (default: 32)");

  flags.Group(kFadingGroup);
  flags.Add("--factors", "auto|K", &factors_,
            "With --item, the size of an item's embedding; 0 for none (default: auto)");
  flags.AddSwitch("--no-item-effects", &no_item_effects_,
                  "With --item, no effect shared by all tasks");
  flags.AddSwitch("--no-item-slope", &no_item_slope_,
                  "With --item, no slope of each task on that effect");
  flags.AddSwitch("--no-mood", &no_mood_, "With --item, no fading second intercept");
  flags.Add("--task-half-life", "SPAN", &task_half_life_,
            "Of a task's evidence: rows, or a time such as 30d");
  flags.Add("--prior-half-life", "SPAN", &prior_half_life_,
            "Of the prior's evidence and shared columns', likewise");
  flags.Add("--expire-after", "TIME", &expire_after_,
            "Drop tasks that are idle for this long in event time");
  flags.Add("--max-time-jump", "TIME", &max_time_jump_,
            "Refuse a row this far ahead of the newest, or allow any (default: 30 years)");

  flags.Group(kPaperGroup);
  flags.Add("--alpha", "X", &alpha_, "The temperature within a task");
  flags.Add("--beta", "X", &beta_, "The temperature across tasks");
  flags.Add("--loss-bound", "C", &loss_bound_, "The largest value of a bounded loss (default: 1)");
  flags.Add("--bernstein-constant", "c", &bernstein_constant_,
            "Use Theorem 5's temperatures for this c");
  flags.Add("--estimator", "WHICH", &estimator_, "What to take of the hyper-posterior").choices = {
      "average", "mode", "draw"};
  flags.AddSwitch("--variational", &variational_, "Use the variational hyper-posteriors");
  flags.Add("--inference", "HOW", &inference_, "Within a task").choices = {
      "default", "monte-carlo", "variational", "mean-field"};
  flags.Add("--particles", "N", &particles_, "For Monte Carlo inference");

  flags.Group(kModelGroup);
}

bool ModelFlags::IsOption(const Flag& flag) {
  const bool ours = flag.group == kModelGroup || flag.group == kSharedGroup ||
                    flag.group == kFadingGroup || flag.group == kPaperGroup;
  return ours && flag.name != "--model";
}

bool ModelFlags::SetsOptions(const Flags& flags) {
  return std::any_of(flags.all().begin(), flags.all().end(),
                     [](const Flag& flag) { return flag.given && IsOption(flag); });
}

absl::StatusOr<replay::ModelChoice> ModelFlags::Choose(const Flags& flags) {
  std::string composed;
  if (!replay::Compose(name_, composed))
    return absl::InvalidArgumentError("--model " + Show(name_) + " is not UTF-8");
  for (const std::string& path : prior_files_) {
    ASSIGN_OR_RETURN(const auto file, replay::InputFile::Open(path));
    const absl::StatusOr<std::vector<v1::Prior>> priors = replay::ReadPriors(file->stream());
    RETURN_IF_ERROR(file->Named(priors.status()));
    priors_.insert(priors_.end(), priors->begin(), priors->end());
  }
  replay::ModelChoice choice;
  choice.name = name_;
  choice.adjust = [this, &flags](v1::ModelOptions& options) { return Apply(flags, options); };
  return choice;
}

absl::Status ModelFlags::Apply(const Flags& flags, v1::ModelOptions& options) const {
  if (!loss_.empty()) SetLoss(loss_, *options.mutable_loss());
  if (options.loss().has_choice()) options.mutable_items();
  if (flags.Given("--label-range")) {
    ASSIGN_OR_RETURN(*options.mutable_label_range(),
                     replay::ParseRange("--label-range", label_range_));
  }
  if (no_intercept_) options.set_no_intercept(true);
  if (flags.Given("--seed")) options.set_seed(seed_);
  RETURN_IF_ERROR(ApplyFamily(flags, options));
  RETURN_IF_ERROR(ApplyItems(options));
  RETURN_IF_ERROR(ApplyFactors(flags, options));
  RETURN_IF_ERROR(ApplyShared(flags, options));
  RETURN_IF_ERROR(ApplyFading(options));
  RETURN_IF_ERROR(ApplyRobustness(flags, options));
  return ApplyInference(flags, options);
}

absl::Status ModelFlags::ApplyFamily(const Flags& flags, v1::ModelOptions& options) const {
  const bool has_components = flags.Given("--components");
  std::string name = family_;
  if (name.empty() && has_components) name = "mixture";
  if (name.empty() && !priors_.empty()) name = priors_.size() == 1 ? "fixed" : "finite";
  if (name.empty()) return absl::OkStatus();
  v1::Family& family = *options.mutable_family();
  SetKind(name, family);

  if (has_components && (!family.has_mixture() || components_ < 1)) {
    return absl::InvalidArgumentError(
        "--components needs --prior mixture, and a count of 1 or more");
  }
  if (has_components) family.mutable_mixture()->set_components(components_);
  if (family.has_finite() && !priors_.empty()) {
    family.mutable_finite()->clear_priors();
    for (const v1::Prior& prior : priors_)
      *family.mutable_finite()->add_priors() = SpelledAsModel(prior, options);
  } else if (family.has_fixed() && priors_.size() == 1) {
    *family.mutable_fixed()->mutable_prior() = SpelledAsModel(priors_.front(), options);
  } else if (!priors_.empty()) {
    return absl::InvalidArgumentError(
        "--prior-file gives one prior to --prior fixed, or several to --prior finite; this is " +
        replay::Counted(priors_.size(), "prior") + " for --prior " + name);
  }
  const bool lacks_prior = (family.has_fixed() && !family.fixed().has_prior()) ||
                           (family.has_finite() && family.finite().priors().empty());
  return lacks_prior ? absl::InvalidArgumentError("--prior " + name + " needs --prior-file")
                     : absl::OkStatus();
}

absl::Status ModelFlags::ApplyItems(v1::ModelOptions& options) const {
  if (!no_item_effects_ && !no_item_slope_ && !no_mood_) return absl::OkStatus();
  if (!options.has_items()) {
    return absl::InvalidArgumentError(
        "--no-item-effects, --no-item-slope and --no-mood need --item");
  }
  if (no_item_effects_) options.mutable_items()->set_no_effects(true);
  if (no_item_slope_) options.mutable_items()->set_no_slope(true);
  if (no_mood_) options.mutable_items()->set_no_mood(true);
  return absl::OkStatus();
}

absl::Status ModelFlags::ApplyFactors(const Flags& flags, v1::ModelOptions& options) const {
  if (!flags.Given("--factors")) return absl::OkStatus();
  const bool automatic = factors_ == "auto";
  int count = 0;
  if (!automatic &&
      (!absl::SimpleAtoi(factors_, &count) || count < 0 || count > limits::kFactors)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--factors ", Show(factors_), " is neither auto nor a count from 0 to ", limits::kFactors));
  }
  if (!options.has_items()) {
    return automatic || count > 0 ? absl::InvalidArgumentError("--factors needs --item")
                                  : absl::OkStatus();
  }
  options.mutable_factors()->set_automatic(automatic);
  options.mutable_factors()->set_count(count);
  return absl::OkStatus();
}

absl::Status ModelFlags::ApplyShared(const Flags& flags, v1::ModelOptions& options) const {
  if (pairs_ == "none") options.mutable_shared()->set_pairs(v1::SharedOptions::PAIRS_NONE);
  if (pairs_ == "auto" && options.has_shared()) options.mutable_shared()->clear_pairs();
  if (own_values_ > limits::kFeatures) {
    return absl::InvalidArgumentError(
        absl::StrCat("--own-values ", own_values_, " is past the limit of ", limits::kFeatures));
  }
  if (flags.Given("--own-values")) options.mutable_shared()->set_own_values(own_values_);
  if (!flags.Given("--shared-memory")) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::size_t bytes, server::ParseSize("--shared-memory", shared_memory_));
  if (bytes < limits::kLeastSharedBytes || bytes > limits::kMostSharedBytes) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--shared-memory ", Show(shared_memory_), " is not between ",
        limits::kLeastSharedBytes >> 10, "KiB and ", limits::kMostSharedBytes >> 30, "GiB"));
  }
  options.mutable_shared()->set_memory_bytes(bytes);
  return absl::OkStatus();
}

absl::Status ModelFlags::ApplyFading(v1::ModelOptions& options) const {
  if (!task_half_life_.empty()) {
    ASSIGN_OR_RETURN(*options.mutable_task_half_life(),
                     ParseRowsOrDuration("--task-half-life", task_half_life_));
  }
  if (!prior_half_life_.empty()) {
    ASSIGN_OR_RETURN(*options.mutable_prior_half_life(),
                     ParseRowsOrDuration("--prior-half-life", prior_half_life_));
  }
  if (expire_after_.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::int64_t idle, ParseMicroseconds("--expire-after", expire_after_));
  options.set_expire_after_microseconds(idle);
  return absl::OkStatus();
}

absl::Status ModelFlags::ApplyRobustness(const Flags& flags, v1::ModelOptions& options) const {
  v1::ModelOptions::Noise noise{};
  if (v1::ModelOptions::Noise_Parse(EnumName("NOISE_", noise_), &noise)) options.set_noise(noise);
  v1::ModelOptions::Tails tails{};
  if (v1::ModelOptions::Tails_Parse(EnumName("TAILS_", tails_), &tails)) options.set_tails(tails);
  if (trail_ > limits::kTrailRows) {
    return absl::InvalidArgumentError(absl::StrCat("--trail ", trail_, " is past the limit of ",
                                                   replay::Counted(limits::kTrailRows, "row")));
  }
  if (flags.Given("--trail")) options.set_trail_rows(trail_);
  if (!flags.Given("--max-time-jump")) return absl::OkStatus();
  std::int64_t jump = 0;
  if (max_time_jump_ != "any") {
    ASSIGN_OR_RETURN(jump, ParseMicroseconds("--max-time-jump", max_time_jump_, ", nor any"));
  }
  options.set_max_time_jump_microseconds(jump);
  return absl::OkStatus();
}

absl::Status ModelFlags::ApplyInference(const Flags& flags, v1::ModelOptions& options) const {
  // A recorded model has the temperatures that its constants gave it.
  if (bernstein_constant_ || (loss_bound_ && options.has_bernstein_constant())) {
    options.clear_alpha();
    options.clear_beta();
  }
  if (alpha_) options.set_alpha(*alpha_);
  if (beta_) options.set_beta(*beta_);
  if (loss_bound_) options.set_loss_bound(*loss_bound_);
  if (bernstein_constant_) options.set_bernstein_constant(*bernstein_constant_);
  if (variational_) options.set_variational(true);
  v1::ModelOptions::Estimator estimator{};
  if (v1::ModelOptions::Estimator_Parse(EnumName("ESTIMATOR_", estimator_), &estimator)) {
    options.set_estimator(estimator);
  }
  v1::ModelOptions::Inference inference{};
  if (v1::ModelOptions::Inference_Parse(EnumName("INFERENCE_", inference_), &inference)) {
    options.set_inference(inference);
  }
  if (particles_ < 0) return absl::InvalidArgumentError("--particles is negative");
  if (flags.Given("--particles")) options.set_particles(particles_);
  return absl::OkStatus();
}

}  // namespace priorstream::cli
