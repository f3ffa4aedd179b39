#include <algorithm>
#include <cstdio>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "cli/command.h"
#include "cli/version.h"
#include "replay/nearest.h"

namespace priorstream::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kMisused = 2;

int Fail(const absl::Status& status, int exit_status) {
  std::cerr << "priorstream: " << status.message() << "\n";
  return exit_status;
}

bool IsPositional(const Flag& flag) { return !flag.name.starts_with("--"); }

bool IsRequired(const Flag& flag) {
  auto* const* text = std::get_if<std::string*>(&flag.target);
  return IsPositional(flag) && (text == nullptr || (*text)->empty());
}

std::string HelpFor(const Flag& flag) {
  std::string shown;
  if (auto* const* text = std::get_if<std::string*>(&flag.target)) shown = **text;
  if (auto* const* count = std::get_if<int*>(&flag.target)) shown = absl::StrCat(**count);
  if (auto* const* big = std::get_if<std::uint64_t*>(&flag.target)) shown = absl::StrCat(**big);
  if (auto* const* real = std::get_if<double*>(&flag.target)) shown = Number(**real);
  std::string help = flag.help;
  if (!flag.choices.empty()) {
    absl::StrAppend(&help, ": ", absl::StrJoin(flag.choices, ", "));
  }
  if (!shown.empty() && shown != "0") absl::StrAppend(&help, " (default: ", shown, ")");
  return help;
}

CLI::Option* AddOption(const Flag& flag, CLI::App& app) {
  if (std::holds_alternative<bool*>(flag.target)) {
    return app.add_flag(flag.name)->description(flag.help)->disable_flag_override();
  }
  // Values are kept as text and converted by `SetFlag`.
  CLI::Option* option = app.add_option(flag.name, CLI::callback_t(), HelpFor(flag));
  return option->take_all()->type_name(flag.value);
}

absl::Status RefuseExtras(const std::vector<std::string>& extras, const Flags& flags) {
  std::vector<std::string> names = {"--help"};
  for (const Flag& flag : flags.all()) {
    if (!IsPositional(flag)) names.push_back(flag.name);
  }
  for (const std::string& extra : extras) {
    if (!extra.starts_with('-') || extra == "-" || extra == "--") continue;
    const std::string name = extra.substr(0, extra.find('='));
    return absl::InvalidArgumentError(
        absl::StrCat("unknown flag ", Quote(name), replay::DidYouMean(name, names)));
  }
  for (const std::string& extra : extras) {
    if (extra != "--") return absl::InvalidArgumentError("unexpected argument " + Quote(extra));
  }
  return absl::OkStatus();
}

// Sets the flags. `help` is left empty unless it was asked for.
absl::Status Parse(const CommandEntry& entry, std::vector<std::string> arguments, Flags& flags,
                   std::string& help) {
  CLI::App app(entry.summary, "priorstream " + entry.name);
  app.footer("Example:\n  " + absl::StrReplaceAll(entry.example, {{"\n", "\n  "}}));
  app.allow_extras();
  app.get_formatter()->column_width(28);
  for (const Flag& flag : flags.all()) AddOption(flag, app)->group(flag.group);
  std::reverse(arguments.begin(), arguments.end());
  try {
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    help = absl::StrReplaceAll(app.help(), {{"\n\n\n", "\n\n"}});
    for (const Flag& flag : flags.all()) {
      if (IsRequired(flag)) absl::StrReplaceAll({{"[" + flag.name + "]", flag.name}}, &help);
    }
    return absl::OkStatus();
  } catch (const CLI::ParseError& error) {
    return absl::InvalidArgumentError(error.what());
  }
  RETURN_IF_ERROR(RefuseExtras(app.remaining(), flags));
  for (Flag& flag : flags.all()) {
    const CLI::Option* option = app.get_option(flag.name);
    if (option->empty()) {
      if (IsRequired(flag)) return absl::InvalidArgumentError(flag.name + " is missing");
      continue;
    }
    if (option->count() > 1 && !std::holds_alternative<std::vector<std::string>*>(flag.target)) {
      return absl::InvalidArgumentError(flag.name + " is given more than once");
    }
    for (const std::string& text : option->results()) RETURN_IF_ERROR(SetFlag(flag, text));
  }
  return absl::OkStatus();
}

int RunCommand(const CommandEntry& entry, std::vector<std::string> arguments) {
  const std::unique_ptr<Command> command = entry.make();
  Flags flags;
  command->Declare(flags);
  std::string help;
  if (const absl::Status parsed = Parse(entry, std::move(arguments), flags, help); !parsed.ok()) {
    std::cerr << "priorstream: " << parsed.message() << " (see priorstream " << entry.name
              << " --help)\n";
    return kMisused;
  }
  std::cout << help;
  if (!help.empty()) return 0;
  if (const absl::Status status = command->Run(flags); !status.ok()) return Fail(status, kFailed);
  if (!std::cout.flush() || std::fflush(stdout) != 0) {
    return Fail(absl::UnavailableError("cannot write to standard output"), kFailed);
  }
  return 0;
}

void PrintOverview(std::ostream& out) {
  out << "Learns the prior that many small tasks share, as their rows stream in.\n"
         "Usage: priorstream COMMAND [OPTIONS]\n\nCommands:\n";
  for (const CommandEntry& entry : Commands()) {
    out << absl::StrFormat("  %-10s%s\n", entry.name, entry.summary);
  }
  out << "\nOptions:\n"
         "  --help     This page; after a command, that command's\n"
         "  --version  The version, and the kernels in use\n\n"
         "Example:\n"
         "  priorstream simulate users.csv\n"
         "  priorstream replay users.csv --compare\n";
}

int Main(std::vector<std::string> arguments) {
  std::sort(Commands().begin(), Commands().end(),
            [](const CommandEntry& a, const CommandEntry& b) { return a.name < b.name; });
  if (arguments.empty()) {
    PrintOverview(std::cerr);
    return kMisused;
  }
  const std::string name = arguments.front();
  arguments.erase(arguments.begin());
  if (name == "--help" || name == "-h" || name == "help") {
    if (!arguments.empty() && !arguments[0].starts_with('-')) return Main({arguments[0], "--help"});
    PrintOverview(std::cout);
    return 0;
  }
  if (name == "--version") {
    std::cout << Version() << "\n";
    return 0;
  }
  std::vector<std::string> names = {"--help", "--version"};
  for (const CommandEntry& entry : Commands()) {
    if (entry.name == name) return RunCommand(entry, std::move(arguments));
    names.push_back(entry.name);
  }
  return Fail(absl::InvalidArgumentError(absl::StrCat("unknown command ", Quote(name),
                                                      replay::DidYouMean(name, names),
                                                      " (see priorstream --help)")),
              kMisused);
}

}  // namespace
}  // namespace priorstream::cli

int main(int argc, char** argv) {
  try {
    return priorstream::cli::Main({argv + 1, argv + argc});
  } catch (const std::exception& error) {  // Such as running out of memory.
    std::fprintf(stderr, "priorstream: %s\n", error.what());
    return 1;
  }
}
