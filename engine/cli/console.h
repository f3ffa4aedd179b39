#ifndef PRIORSTREAM_CLI_CONSOLE_H_
#define PRIORSTREAM_CLI_CONSOLE_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "replay/log.h"

namespace priorstream::cli {

// Standard error during a long run: warnings and, on a terminal, one line of
// progress that is rewritten and finally erased. For one thread at a time.
class Console {
 public:
  Console();
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console() { Erase(); }

  void Warn(const std::string& warning);
  // Cheap enough to call for every batch. `rows` is 0 if they are not counted.
  void Progress(const char* doing, std::uint64_t rows, replay::InputFile& input);
  void Progress(const char* doing, std::uint64_t rows, std::uint64_t all_rows);
  void Erase();

 private:
  using Clock = std::chrono::steady_clock;

  bool IsDue() const;
  void Show(const char* doing, std::uint64_t rows, std::optional<double> share);

  const bool terminal_;
  bool shown_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_ = start_;
};

}  // namespace priorstream::cli

#endif  // PRIORSTREAM_CLI_CONSOLE_H_
