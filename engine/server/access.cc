#include "server/access.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "api/messages.h"
#include "server/certificate.h"
#include "server/verbs.h"

namespace priorstream::server {
namespace {

bool IsLocal(const SocketAddress& address) {
  if (address.storage.ss_family == AF_INET) {
    sockaddr_in v4{};
    std::memcpy(&v4, &address.storage, sizeof(v4));
    return ntohl(v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  if (address.storage.ss_family == AF_INET6) {
    sockaddr_in6 v6{};
    std::memcpy(&v6, &address.storage, sizeof(v6));
    return IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr);
  }
  return address.storage.ss_family == AF_UNIX;
}

bool IsIpAddress(const std::string& host) {
  in6_addr parsed{};
  return inet_pton(AF_INET, host.c_str(), &parsed) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &parsed) == 1;
}

bool IsToken(const std::string& token, std::string_view given) {
  // As many bytes are compared whether or not the lengths agree.
  const bool same_length = given.size() == token.size();
  const char* other = same_length ? given.data() : token.data();
  return CRYPTO_memcmp(token.data(), other, token.size()) == 0 && same_length;
}

}  // namespace

absl::Status CheckExposure(const std::string& name, const SocketAddress& address,
                           const ServerOptions& options) {
  if (IsLocal(address) || !options.token.empty() || options.allow_unauthenticated) {
    return absl::OkStatus();
  }
  return absl::FailedPreconditionError(absl::StrCat(
      Quote(name),
      " is not a loopback address, so it needs a token: use --token-file or PRIORSTREAM_TOKEN, "
      "or --allow-unauthenticated to let in everyone who can reach it"));
}

Access AccessOf(const ServerOptions& options, std::string_view given) {
  if (options.token.empty()) return Access::kFull;
  const bool full = IsToken(options.token, given);
  const bool read = !options.read_token.empty() && IsToken(options.read_token, given);
  return full ? Access::kFull : read ? Access::kRead : Access::kNone;
}

std::string BearerToken(std::string_view header) {
  const absl::string_view scheme = "Bearer ";
  const absl::string_view text(header.data(), header.size());
  if (!absl::StartsWithIgnoreCase(text, scheme)) return "";
  return std::string(absl::StripAsciiWhitespace(text.substr(scheme.size())));
}

bool IsRead(v1::Request::VerbCase verb) {
  using Request = v1::Request;
  constexpr std::array kReads = {Request::kPredict,      Request::kRank,    Request::kRecommend,
                                 Request::kListItems,    Request::kGetTask, Request::kGetPrior,
                                 Request::kSimilarItems, Request::kStats,   Request::kListModels};
  return std::ranges::find(kReads, verb) != kReads.end();
}

absl::Status CheckVerb(Access access, v1::Request::VerbCase verb) {
  if (access == Access::kFull || IsRead(verb)) return absl::OkStatus();
  std::string asked = "a request without a known verb";
  for (const auto& [name, field] : Verbs()) {
    if (field->number() == verb) asked = name;
  }
  return absl::PermissionDeniedError(absl::StrCat(
      "the token is read-only, and ", asked, " is not a read; it needs the server's full token"));
}

bool HostAllowed(const ServerOptions& options, std::string_view header) {
  const bool has_port = header.find(':') != std::string_view::npos && !header.ends_with(']');
  const auto address = ParseAddress(std::string(header) + (has_port ? "" : ":80"));
  if (!address.ok() || address->tls) return false;
  const auto matches = [&address](const std::string& name) {
    return absl::EqualsIgnoreCase(name, address->host);
  };
  return IsIpAddress(address->host) || matches("localhost") ||
         std::ranges::any_of(options.allowed_hosts, matches) ||
         (options.certificate != nullptr && options.certificate->Covers(address->host));
}

absl::StatusOr<std::string> ConfineBackup(const ServerOptions& options,
                                          const std::string& requested) {
  namespace fs = std::filesystem;
  if (options.backup_dir.empty()) {
    return absl::FailedPreconditionError(
        "this server makes no backups; start it with --backup-dir DIR to allow them there");
  }
  const fs::path root = (fs::path(options.backup_dir) / "").lexically_normal().parent_path();
  const fs::path target = (root / requested / "").lexically_normal().parent_path();
  if (target.parent_path() != root || target == root || absl::StrContains(requested, '\0')) {
    return absl::InvalidArgumentError(
        absl::StrCat("directory = ", Quote(requested), " is not directly inside the server's ",
                     "--backup-dir, ", Quote(root.string()), "; give a plain name"));
  }
  return target.string();
}

}  // namespace priorstream::server
