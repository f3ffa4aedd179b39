// Runs the load until it is killed, and writes each acknowledgement to standard
// output. Usage: crash_victim DATA_DIR SEED POSITION...

#include <unistd.h>

#include <cstdlib>
#include <string>

#include "crash/load.h"

int main(int argc, char** argv) {
  namespace test = priorstream::test;
  test::Positions positions;
  for (int i = 3; i < argc; ++i) positions.push_back(std::stoull(argv[i]));
  const auto engine = test::OpenForLoad(argv[1]).value();
  test::RunLoad(*engine, positions, std::stoull(argv[2]), [](test::Acknowledgement message) {
    if (write(STDOUT_FILENO, &message, sizeof(message)) != sizeof(message)) std::abort();
  });
  return 1;
}
