// Prints the names of the models on the server at argv[1].
#include <chrono>
#include <iostream>
#include <string>

#include "priorstream/client.h"

namespace {

absl::StatusOr<priorstream::v1::ListModelsReply> ListModels(const std::string& address) {
  priorstream::ClientOptions options;
  options.producer = "clicks-1";
  options.deadline = std::chrono::seconds(120);
  const auto client = priorstream::Client::Connect(address, options);
  if (!client.ok()) return client.status();
  return (*client)->ListModels();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const auto reply = ListModels(argv[1]);
  if (!reply.ok()) {
    std::cerr << reply.status() << '\n';
    return 1;
  }
  for (const auto& model : reply->models()) std::cout << model.name() << '\n';
}
