#include <cerrno>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_join.h"
#include "api/messages.h"
#include "cli/command.h"
#include "rates/rates.h"

namespace priorstream::cli {
namespace {

class Rates : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("--plot", "FILE", &plot_, "Where to write the plots, as SVG");
    flags.AddSwitch("--quick", &options_.quick, "Fewer points and repetitions");
    flags.Add("--seed", "N", &options_.seed, "Seeds the simulations");
    flags.AddSwitch("--json", &json_, "Print one JSON object in place of the tables");
  }

  absl::Status Run(const Flags& /*flags*/) override {
    // Fails before the long part, and keeps an earlier plot until there is a new one.
    if (!std::ofstream(plot_, std::ios::app)) return CannotWrite();
    std::vector<rates::Panel> panels;
    std::vector<std::string> violations;
    rates::Measure(options_, [&](const rates::Panel& panel) {
      if (!json_) std::cout << rates::Table(panel) << "\n" << std::flush;
      panels.push_back(panel);
      for (const std::string& line : rates::Violations(panel)) violations.push_back(line);
    });
    if (!(std::ofstream(plot_) << rates::Svg(panels) << std::flush)) return CannotWrite();
    if (json_) std::cout << rates::Json(panels);
    if (!violations.empty()) return absl::InternalError(absl::StrJoin(violations, "; "));
    if (!json_) std::cout << "No measured risk is above its bound. Plots: " << plot_ << "\n";
    return absl::OkStatus();
  }

 private:
  absl::Status CannotWrite() const {
    const int cause = errno;
    return absl::ErrnoToStatus(cause, "cannot write --plot " + Quote(plot_));
  }

  rates::Options options_;
  std::string plot_ = "rates.svg";
  bool json_ = false;
};

const bool kRates = Register<Rates>("rates", "Measure the paper's rates beside its bounds",
                                    "priorstream rates --plot rates.svg");

}  // namespace
}  // namespace priorstream::cli
