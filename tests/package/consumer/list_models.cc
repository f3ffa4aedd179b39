// Prints the names of the models on the server at argv[1].
#include <iostream>

#include "priorstream/client.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const auto client = priorstream::Client::Connect(argv[1]);
  const auto reply = client.ok() ? (*client)->ListModels() : client.status();
  if (!reply.ok()) {
    std::cerr << reply.status() << '\n';
    return 1;
  }
  for (const auto& model : reply->models()) std::cout << model.name() << '\n';
}
