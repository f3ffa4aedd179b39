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
  if (IsDue()) Show(doing, rows, input.Progress());
}

void Console::Progress(const char* doing, std::uint64_t rows, std::uint64_t all_rows) {
  if (IsDue()) Show(doing, rows, static_cast<double>(rows) / static_cast<double>(all_rows));
}

bool Console::IsDue() const {
  return terminal_ && Clock::now() - last_ >= std::chrono::milliseconds(200);
}

void Console::Show(const char* doing, std::uint64_t rows, std::optional<double> share) {
  last_ = Clock::now();
  std::string line = doing;
  if (share) absl::StrAppend(&line, " ", static_cast<int>(100 * *share), "%");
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
