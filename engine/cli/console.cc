#include "cli/console.h"

#include <unistd.h>

#include <iostream>

#include "absl/strings/str_cat.h"
#include "replay/text.h"

namespace priorstream::cli {

Console::Console() : terminal_(isatty(STDERR_FILENO) == 1) {}

void Console::Warn(const std::string& warning) {
  Erase();
  std::cerr << "priorstream: warning: " << warning << "\n";
}

void Console::Progress(const char* doing, std::uint64_t rows, replay::InputFile& input) {
  if (!terminal_ || Clock::now() - last_ < std::chrono::milliseconds(200)) return;
  last_ = Clock::now();
  std::string line = doing;
  if (const auto share = input.Progress())
    absl::StrAppend(&line, " ", static_cast<int>(100 * *share), "%");
  if (rows > 0) {
    const double rate =
        static_cast<double>(rows) / std::chrono::duration<double>(last_ - start_).count();
    absl::StrAppend(&line, "  ", replay::Counted(rows, "row"), "  ",
                    replay::Grouped(static_cast<std::uint64_t>(rate)), " a second");
  } else {
    start_ = last_;
  }
  std::cerr << "\r" + line + "\x1b[K";
  shown_ = true;
}

void Console::Erase() {
  if (shown_) std::cerr << "\r\x1b[K";
  shown_ = false;
}

}  // namespace priorstream::cli
