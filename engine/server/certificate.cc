#include "server/certificate.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <ctime>
#include <new>
#include <string_view>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/time/civil_time.h"
#include "api/messages.h"
#include "api/status_macros.h"
#include "server/log.h"

namespace priorstream::server {
namespace {

// In place of OpenSSL's own, which would ask at the terminal.
int RefusePassphrase(char*, int, int, void* asked) {
  if (asked != nullptr) *static_cast<bool*>(asked) = true;
  return -1;
}

int SelectProtocol(SSL* session, const unsigned char** chosen, unsigned char* size,
                   const unsigned char* offers, unsigned offers_size, void*) {
  const std::string_view ours = static_cast<const char*>(SSL_get_app_data(session));
  // OpenSSL has checked the lengths.
  for (unsigned at = 0; at < offers_size; at += 1 + offers[at]) {
    if (std::string_view(reinterpret_cast<const char*>(offers + at + 1), offers[at]) != ours)
      continue;
    *chosen = offers + at + 1;
    *size = offers[at];
    return SSL_TLSEXT_ERR_OK;
  }
  return SSL_TLSEXT_ERR_NOACK;
}

absl::Status UsePair(SSL_CTX* context, const std::string& chain_file, const std::string& key_file) {
  const std::string chain = "--tls-cert " + Quote(chain_file);
  const std::string key = "--tls-key " + Quote(key_file);
  bool encrypted = false;
  SSL_CTX_set_default_passwd_cb(context, RefusePassphrase);
  SSL_CTX_set_default_passwd_cb_userdata(context, &encrypted);
  // The key goes first: a certificate that does not match then drops it, and is no error yet.
  const bool has_key =
      SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM) == 1;
  SSL_CTX_set_default_passwd_cb_userdata(context, nullptr);
  const std::string key_error = TakeTlsError();
  if (SSL_CTX_use_certificate_chain_file(context, chain_file.c_str()) != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot read a PEM certificate from ", chain, ": ", TakeTlsError()));
  }
  if (encrypted) {
    return absl::InvalidArgumentError(
        key + " is encrypted; write it without a passphrase, with `openssl pkey -in OLD -out NEW`");
  }
  if (!has_key) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot read a PEM private key from ", key, ": ", key_error));
  }
  if (SSL_CTX_check_private_key(context) != 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        key, " does not match ", chain, ", where the server's own certificate must come first"));
  }
  return absl::OkStatus();
}

std::string TimeText(const ASN1_TIME* time) {
  std::tm utc{};
  ASN1_TIME_to_tm(time, &utc);
  const absl::CivilSecond second(1900 + utc.tm_year, 1 + utc.tm_mon, utc.tm_mday, utc.tm_hour,
                                 utc.tm_min, utc.tm_sec);
  return absl::FormatCivilTime(second) + "Z";
}

}  // namespace

void FreeTlsSession::operator()(SSL* session) const { SSL_free(session); }

absl::Status Certificate::Load() {
  ERR_clear_error();
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  if (context == nullptr) return absl::InternalError("cannot set up TLS: " + TakeTlsError());
  if (SSL_CTX_get_min_proto_version(context.get()) < TLS1_2_VERSION) {
    SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  }
  // Every protocol here marks the ends of its own messages, so a bare end of input hides nothing.
  SSL_CTX_set_options(context.get(),
                      SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_IGNORE_UNEXPECTED_EOF);
  // Connections are long, and a session that was resumed would not see a new certificate.
  SSL_CTX_set_num_tickets(context.get(), 0);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_read_ahead(context.get(), 1);
  SSL_CTX_set_alpn_select_cb(context.get(), SelectProtocol, nullptr);
  RETURN_IF_ERROR(UsePair(context.get(), chain_file_, key_file_));

  const X509* own = SSL_CTX_get0_certificate(context.get());
  const ASN1_TIME* start = X509_get0_notBefore(own);
  const ASN1_TIME* end = X509_get0_notAfter(own);
  if (X509_cmp_current_time(start) > 0 || X509_cmp_current_time(end) < 0) {
    const std::string fault =
        absl::StrCat("--tls-cert ", Quote(chain_file_), " is valid only from ", TimeText(start),
                     " to ", TimeText(end), ", so clients will refuse it");
    if (Current() != nullptr) return absl::InvalidArgumentError(fault);
    Log(Level::kWarning, fault);
  } else {
    Log(Level::kInfo, absl::StrCat("loaded the certificate ", Quote(chain_file_), ", valid until ",
                                   TimeText(end)));
  }
  const std::scoped_lock lock(mutex_);
  context_ = std::move(context);
  return absl::OkStatus();
}

TlsSession Certificate::NewSession(int socket, const char* protocol) const {
  TlsSession session(SSL_new(Current().get()));
  if (session == nullptr || SSL_set_fd(session.get(), socket) != 1) throw std::bad_alloc();
  SSL_set_app_data(session.get(), const_cast<char*>(protocol));
  return session;
}

bool Certificate::Covers(const std::string& host) const {
  const std::shared_ptr<SSL_CTX> context = Current();
  // To OpenSSL a leading dot stands for any subdomain.
  return !host.starts_with('.') && X509_check_host(SSL_CTX_get0_certificate(context.get()),
                                                   host.data(), host.size(), 0, nullptr) == 1;
}

std::shared_ptr<SSL_CTX> Certificate::Current() const {
  const std::scoped_lock lock(mutex_);
  return context_;
}

std::string TakeTlsError() {
  const auto first = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(first)) return std::generic_category().message(ERR_GET_REASON(first));
  const char* reason = first == 0 ? nullptr : ERR_reason_error_string(first);
  return reason == nullptr ? "" : reason;
}

}  // namespace priorstream::server
