#ifndef PRIORSTREAM_CLIENT_REDIRECTS_H_
#define PRIORSTREAM_CLIENT_REDIRECTS_H_

#include <functional>
#include <memory>
#include <string>

#include "priorstream/client.h"

namespace priorstream::client {

using Dial = std::function<absl::StatusOr<std::unique_ptr<Client>>(const std::string& address,
                                                                   const ClientOptions& options)>;

// Asks `first`, and takes a read to the worker that its reply names as the task's owner.
std::unique_ptr<Client> FollowRedirects(std::unique_ptr<Client> first, const ClientOptions& options,
                                        Dial dial);

}  // namespace priorstream::client

#endif  // PRIORSTREAM_CLIENT_REDIRECTS_H_
