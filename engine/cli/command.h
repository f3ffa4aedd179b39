#ifndef PRIORSTREAM_CLI_COMMAND_H_
#define PRIORSTREAM_CLI_COMMAND_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/status.h"

// Commands describe their flags as plain data, so that only main.cc compiles
// the parser.
namespace priorstream::cli {

struct Flag {
  // A bool is a switch. A vector may be repeated. A value already in the target
  // is the default, which --help shows unless it is empty or 0.
  using Target = std::variant<bool*, std::string*, int*, std::uint64_t*, double*,
                              std::optional<double>*, std::vector<std::string>*>;

  // "--name", or "NAME" for a positional argument, required unless it has a default.
  std::string name;
  // What --help calls the value, such as "FILE".
  std::string value;
  Target target;
  std::string help;
  // For text: if not empty, the only values that are allowed.
  std::vector<std::string> choices;
  // Empty hides it from --help.
  std::string group;
  bool given = false;
};

class Flags {
 public:
  // The heading in --help of the flags that are added next.
  void Group(std::string heading) { group_ = std::move(heading); }
  // `target` must outlive the parse.
  Flag& Add(std::string name, std::string value, Flag::Target target, std::string help);
  void AddSwitch(std::string name, bool* target, std::string help);

  // Whether the command line has this flag.
  bool Given(std::string_view name) const;

  std::deque<Flag>& all() { return flags_; }
  const std::deque<Flag>& all() const { return flags_; }

 private:
  std::deque<Flag> flags_;
  std::string group_ = "Options";
};

// Stores `text` in the flag's target, or says why it does not fit.
absl::Status SetFlag(Flag& flag, const std::string& text);

// As from an unset shell variable. Taken as absent, an empty --data-dir would
// store nothing and an empty --token-file would let everyone in.
absl::Status RefuseEmptyValues(const Flags& flags);

// Fails unless the flag's `count` is from 1 to `most`.
absl::Status CheckCount(const char* flag, std::uint64_t count, std::uint64_t most);

class Command {
 public:
  virtual ~Command() = default;
  virtual void Declare(Flags& flags) = 0;
  // Results go to standard output. An error becomes one line on standard error
  // and exit status 1.
  virtual absl::Status Run(const Flags& flags) = 0;
};

struct CommandEntry {
  std::string name;
  std::string summary;
  // One or more command lines, for --help.
  std::string example;
  std::function<std::unique_ptr<Command>()> make;
};

std::vector<CommandEntry>& Commands();

// Each command's file ends with one line such as
//   const bool kInspect = Register<Inspect>("inspect", "Show ...", "priorstream inspect ...");
template <typename T>
bool Register(const char* name, const char* summary, const char* example) noexcept {
  Commands().push_back({name, summary, example, [] { return std::make_unique<T>(); }});
  return true;
}

}  // namespace priorstream::cli

#endif  // PRIORSTREAM_CLI_COMMAND_H_
