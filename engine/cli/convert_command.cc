#include <iostream>

#include "absl/strings/str_cat.h"
#include "api/status_macros.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/model_flags.h"
#include "cli/table_flags.h"
#include "cli/time_flags.h"
#include "replay/export.h"
#include "replay/log.h"
#include "replay/summary.h"
#include "replay/text.h"

namespace priorstream::cli {
namespace {

class Convert final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("FILE", "", &path_, "A table, a recording (.pb), or - for standard input");
    flags.Add("OUT", "", &out_path_,
              "A recording (.pb), a table (.csv, .tsv, .parquet, .arrow), or - for CSV; add .gz or "
              ".zst to compress");
    flags.AddSwitch("--salvage", &salvage_,
                    "Copy what is whole of a truncated or damaged recording");
    table_flags_.Declare(flags);
    time_flags_.Declare(flags);
    model_flags_.Declare(flags);
  }

  absl::Status Run(const Flags& flags) override {
    std::vector<std::string> inputs = model_flags_.prior_files();
    inputs.push_back(path_);
    RETURN_IF_ERROR(replay::CheckOutputs(inputs, {out_path_}));
    RETURN_IF_ERROR(replay::CheckExportName(out_path_));
    ASSIGN_OR_RETURN(choice_, model_flags_.Choose(flags));
    ASSIGN_OR_RETURN(input_, replay::InputFile::Open(path_));
    ASSIGN_OR_RETURN(table_, table_flags_.Options(flags, *input_));
    ASSIGN_OR_RETURN(choice_.times, time_flags_.Selection(flags, table_));
    const bool to_recording = replay::HasExtension(out_path_, ".pb");
    if (salvage_ && (!to_recording || ModelFlags::SetsOptions(flags) || !choice_.name.empty() ||
                     !choice_.times.keeps_all())) {
      return absl::InvalidArgumentError(
          "--salvage copies a recording into a .pb file, and takes no other flag");
    }
    ASSIGN_OR_RETURN(output_, replay::OutputFile::OpenTable(out_path_));
    ASSIGN_OR_RETURN(const std::string written, salvage_       ? Salvage()
                                                : to_recording ? ToRecording()
                                                               : ToTable());
    RETURN_IF_ERROR(output_->Commit());
    if (out_path_ != "-")
      std::cout << "Wrote " << written << " to " << replay::Printable(out_path_) << "\n";
    (out_path_ == "-" ? std::cerr : std::cout) << replay::LeftOutLine(left_out_);
    return absl::OkStatus();
  }

 private:
  replay::Listeners Warnings() {
    return {[this](const std::string& text) { console_.Warn(input_->name() + ": " + text); }, {}};
  }

  // An error is the input's unless the output has failed.
  absl::StatusOr<std::string> Written(const absl::StatusOr<std::uint64_t>& count,
                                      const char* noun) {
    if (count.ok()) return replay::Counted(*count, noun);
    return output_->stream().good() ? input_->Named(count.status()) : count.status();
  }

  absl::StatusOr<std::string> Salvage() {
    absl::Status damage;
    const auto requests = replay::SalvageRecording(input_->stream(), *output_, damage);
    if (requests.ok() && !damage.ok()) {
      const std::string message(input_->Named(damage).message());
      console_.Warn(message.substr(0, message.find(';')) + "; what follows is left out");
    }
    return Written(requests, "request");
  }

  absl::StatusOr<std::string> ToRecording() {
    ASSIGN_OR_RETURN(const auto source, input_->Read(table_, choice_, Warnings()));
    const auto rows = replay::WriteRecording(source->model(), source->options(), *source, *output_);
    left_out_ = source->left_out();
    return Written(rows, "row");
  }

  absl::StatusOr<std::string> ToTable() {
    if (!input_->is_regular()) {
      return input_->Named(absl::InvalidArgumentError(
          "a table's columns are found in a first pass, which a pipe does not allow; convert it "
          "to a .pb file first"));
    }
    ASSIGN_OR_RETURN(auto source, input_->Read(table_, choice_, Warnings()));
    const absl::StatusOr<replay::TableShape> shape = replay::FindShape(*source);
    RETURN_IF_ERROR(input_->Named(shape.status()));
    if (shape->other_changes > 0) {
      Warnings().Warn("left out " + replay::Counted(shape->other_changes, "request") +
                      " that a table of one model's rows cannot hold");
    }
    if (!shape->barred_list.empty() && !output_->takes_types()) {
      Warnings().Warn("the tags of " + replay::Show(shape->barred_list) +
                      " are written with | between them, and some have a | of their own");
    }
    left_out_ = source->left_out();
    source.reset();
    ASSIGN_OR_RETURN(input_, replay::InputFile::Open(path_));
    ASSIGN_OR_RETURN(source, input_->Read(table_, choice_, {}));
    return Written(replay::WriteTable(source->options(), *shape, *source, *output_), "row");
  }

  std::string path_;
  std::string out_path_;
  bool salvage_ = false;
  TableFlags table_flags_;
  TimeFlags time_flags_;
  ModelFlags model_flags_;

  Console console_;
  replay::ModelChoice choice_;
  replay::TableOptions table_;
  std::unique_ptr<replay::InputFile> input_;
  std::unique_ptr<replay::OutputFile> output_;
  std::uint64_t left_out_ = 0;
};

const bool kConvert =
    Register<Convert>("convert", "Turn a table into a recording, or back",
                      "priorstream convert ratings.csv ratings.pb --task user --label rating\n"
                      "priorstream convert killed.pb whole.pb --salvage");

}  // namespace
}  // namespace priorstream::cli
