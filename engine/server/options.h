#ifndef PRIORSTREAM_SERVER_OPTIONS_H_
#define PRIORSTREAM_SERVER_OPTIONS_H_

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

namespace priorstream::server {

class Certificate;

struct ServerOptions {
  // Where frames are served, and HTTP and gRPC unless those are empty. Port 0 picks one.
  std::string listen = "127.0.0.1:7400";
  std::string http;
  std::string grpc;
  // With one, every TCP address takes TLS and nothing else. It is loaded before `Start`.
  std::shared_ptr<Certificate> certificate;
  // What every request must carry. Empty asks for none, which is refused beyond
  // loopback and Unix sockets unless `allow_unauthenticated` is set.
  std::string token;
  bool allow_unauthenticated = false;
  // Beside `token`: another, which admits to reads alone.
  std::string read_token;
  // Names that an HTTP Host header may give, beside localhost and IP addresses.
  std::vector<std::string> allowed_hosts;
  // The absolute path under which callers may create backups. Empty refuses them.
  std::string backup_dir;

  // For each address.
  std::size_t max_connections = 1024;
  // Requests and replies held in memory, for all peers and for one.
  std::size_t max_queued_bytes = std::size_t{256} << 20;
  std::size_t max_peer_bytes = std::size_t{8} << 20;
  // For a peer with nothing under way, and for one that has stopped in the middle
  // of sending a request or taking a reply. 0: no limit.
  std::chrono::milliseconds idle_timeout = std::chrono::seconds(300);
  std::chrono::milliseconds stall_timeout = std::chrono::seconds(30);
};

}  // namespace priorstream::server

#endif  // PRIORSTREAM_SERVER_OPTIONS_H_
