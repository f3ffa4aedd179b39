#include "tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "api/messages.h"

namespace priorstream::client {
namespace {

std::string TlsReason() {
  const auto first = ERR_peek_error();
  if (ERR_SYSTEM_ERROR(first)) return std::generic_category().message(ERR_GET_REASON(first));
  const char* reason = first == 0 ? nullptr : ERR_reason_error_string(first);
  return reason == nullptr ? "the server closed the connection" : reason;
}

int SendQuietly(BIO* bio, const char* bytes, int size) {
  const ssize_t sent = send(*static_cast<int*>(BIO_get_data(bio)), bytes, size, MSG_NOSIGNAL);
  BIO_clear_retry_flags(bio);
  if (sent < 0 && (errno == EAGAIN || errno == EINTR)) BIO_set_retry_write(bio);
  return static_cast<int>(sent);
}

// OpenSSL's own way to write to a socket raises SIGPIPE, which is the program's to decide on.
const BIO_METHOD* QuietSender() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "send");
    BIO_meth_set_write(made, SendQuietly);
    BIO_meth_set_ctrl(made, [](BIO*, int command, long, void*) -> long {
      return command == BIO_CTRL_FLUSH ? 1 : 0;
    });
    return made;
  }();
  return method;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Tls>> Tls::Make(const std::string& host,
                                               const std::string& ca_file) {
  ERR_clear_error();
  std::unique_ptr<Tls> tls(new Tls(host));
  SSL_CTX* context = tls->context_ = SSL_CTX_new(TLS_client_method());
  if (context == nullptr) return absl::InternalError("cannot set up TLS: " + TlsReason());
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) {
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  }
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (ca_file.empty()) {
    SSL_CTX_set_default_verify_paths(context);
  } else if (SSL_CTX_load_verify_locations(context, ca_file.c_str(), nullptr) != 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot read a PEM certificate from the CA file ", Quote(ca_file), ": ", TlsReason()));
  }
  return tls;
}

Tls::~Tls() {
  SSL_free(session_);
  SSL_CTX_free(context_);
}

absl::Status Tls::Begin(int socket) {
  ERR_clear_error();
  socket_ = socket;
  SSL_free(session_);
  session_ = SSL_new(context_);
  BIO* sender = session_ == nullptr ? nullptr : BIO_new(QuietSender());
  if (sender == nullptr) return absl::InternalError("cannot set up TLS: " + TlsReason());
  BIO_set_data(sender, &socket_);
  BIO_set_init(sender, 1);
  SSL_set0_wbio(session_, sender);
  SSL_set_hostflags(session_, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  // To OpenSSL a name with a leading dot stands for any subdomain.
  const bool named = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session_), host_.c_str()) == 1 ||
                     (!host_.starts_with('.') && SSL_set1_host(session_, host_.c_str()) == 1 &&
                      SSL_set_tlsext_host_name(session_, host_.c_str()) == 1);
  if (named && SSL_set_rfd(session_, socket) == 1) return absl::OkStatus();
  return absl::FailedPreconditionError("cannot ask for a certificate of " + Quote(host_));
}

absl::StatusOr<int> Tls::Handshake() {
  ERR_clear_error();
  const int outcome = SSL_get_error(session_, SSL_connect(session_));
  if (outcome == SSL_ERROR_NONE) return 0;
  if (outcome == SSL_ERROR_WANT_READ) return POLLIN;
  if (outcome == SSL_ERROR_WANT_WRITE) return POLLOUT;
  if (const long verdict = SSL_get_verify_result(session_); verdict != X509_V_OK) {
    const bool other_name =
        verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
    const bool untimely =
        verdict == X509_V_ERR_CERT_HAS_EXPIRED || verdict == X509_V_ERR_CERT_NOT_YET_VALID;
    return absl::FailedPreconditionError(absl::StrCat(
        "the server's certificate is refused: ", X509_verify_cert_error_string(verdict),
        other_name ? "; it is not for " + Quote(host_)
        : untimely ? ""
                   : "; give its authority's certificate with --tls-ca or tls_ca"));
  }
  const int reason = ERR_GET_REASON(ERR_peek_error());
  if (outcome != SSL_ERROR_SSL || reason == SSL_R_UNEXPECTED_EOF_WHILE_READING) {
    return absl::UnavailableError("the server closed the connection during the TLS handshake");
  }
  return absl::FailedPreconditionError(
      reason == SSL_R_WRONG_VERSION_NUMBER
          ? "the server does not speak TLS; start it with --tls-cert, or connect without TLS"
          : "the TLS handshake failed: " + TlsReason());
}

// A connection that cannot be written to has hung up, which `Receive` reports.
std::size_t Tls::Send(std::string_view bytes) {
  std::size_t sent = 0;
  for (std::size_t more = 0; sent < bytes.size(); sent += more) {
    ERR_clear_error();
    if (SSL_write_ex(session_, bytes.data() + sent, bytes.size() - sent, &more) != 1) break;
  }
  return sent;
}

absl::StatusOr<std::size_t> Tls::Receive(std::span<char> buffer) {
  ERR_clear_error();
  std::size_t size = 0;
  const int outcome =
      SSL_get_error(session_, SSL_read_ex(session_, buffer.data(), buffer.size(), &size));
  if (outcome == SSL_ERROR_NONE) return size;
  if (outcome == SSL_ERROR_WANT_READ || outcome == SSL_ERROR_WANT_WRITE) return 0;
  return absl::UnavailableError(TlsReason());
}

}  // namespace priorstream::client
