#include "base/http.h"

#include <curl/curl.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>

#include "base/error.h"

namespace millrace {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

constexpr std::size_t kResponseBytesMax = 1 << 30;
constexpr long kUploadBufferBytes = 512 << 10;
constexpr long kDownloadBufferBytes = 128 << 10;
constexpr milliseconds kStopCheckInterval{100};

template <auto release>
struct Releaser {
  void operator()(auto* pointer) const { release(pointer); }
};

bool has_fingerprint(const X509* certificate, std::string_view fingerprint) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  return X509_digest(certificate, EVP_sha256(), digest.data(), &size) == 1 &&
         std::string_view(reinterpret_cast<const char*>(digest.data()), size) == fingerprint;
}

// Anyone can append a public certificate to a chain, so finding it there proves nothing: the chain
// must also lead to it.
int verify_against_fingerprint(X509_STORE_CTX* context, void* settings) {
  const std::string& fingerprint = static_cast<const TlsSettings*>(settings)->ca_fingerprint;
  STACK_OF(X509)* presented = X509_STORE_CTX_get0_untrusted(context);
  STACK_OF(X509)* trusted = sk_X509_new_null();
  for (int at = 0; at < sk_X509_num(presented); ++at) {
    X509* certificate = sk_X509_value(presented, at);
    if (has_fingerprint(certificate, fingerprint)) sk_X509_push(trusted, certificate);
  }
  int verdict = 0;
  if (sk_X509_num(trusted) > 0) {
    X509_STORE_CTX_set0_trusted_stack(context, trusted);
    X509_STORE_CTX_set_flags(context, X509_V_FLAG_PARTIAL_CHAIN);
    verdict = X509_verify_cert(context);
  } else {
    X509_STORE_CTX_set_error(context, X509_V_ERR_CERT_UNTRUSTED);
  }
  sk_X509_free(trusted);
  return verdict > 0;
}

CURLcode trust_fingerprint(CURL*, void* context, void* settings) {
  SSL_CTX_set_cert_verify_callback(static_cast<SSL_CTX*>(context), verify_against_fingerprint,
                                   settings);
  return CURLE_OK;
}

bool is_tls_refusal(CURLcode code, std::string_view message) {
  // With TLS 1.3 a server's verdict on our certificate comes after the handshake, as an alert.
  // A connection that merely breaks during the handshake is an outage.
  const auto mentions = [&](std::string_view text) { return message.find(text) != message.npos; };
  return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CERTPROBLEM ||
         code == CURLE_SSL_CACERT_BADFILE || code == CURLE_BAD_FUNCTION_ARGUMENT ||
         mentions("wrong version number") ||
         (mentions(" alert ") &&
          (mentions("certificate") || mentions("unknown ca") || mentions("handshake failure")));
}

class Transfer {
 public:
  Transfer(CURLM* multi, const HttpSettings& settings, const HttpRequest& request)
      : multi_(multi), handle_(curl_easy_init()) {
    MILLRACE_ASSERT(handle_);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_PROXY, "");
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_USERAGENT, "millrace");
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_WRITEFUNCTION, &receive);
    set(CURLOPT_WRITEDATA, this);
    set(CURLOPT_PREREQFUNCTION, &count_attempt);
    set(CURLOPT_PREREQDATA, this);
    set(CURLOPT_CONNECTTIMEOUT_MS, long{settings.connect_timeout.count()});
    if (!settings.username.empty()) {
      set(CURLOPT_USERNAME, settings.username.c_str());
      set(CURLOPT_PASSWORD, settings.password.c_str());
    }
    set_tls(settings.tls);
    set_request(request);
    add_header("Expect:");  // Saves a round trip before each large body.
    for (const std::string& header : settings.headers) add_header(header);
    for (const std::string& header : request.headers) add_header(header);
    set(CURLOPT_HTTPHEADER, headers_.get());
    curl_multi_add_handle(multi_, handle_.get());
  }
  Transfer(const Transfer&) = delete;
  ~Transfer() { curl_multi_remove_handle(multi_, handle_.get()); }

  CURL* handle() const { return handle_.get(); }

  HttpResponse finish(CURLcode code) {
    using enum HttpResponse::Outcome;
    if (code == CURLE_OK) {
      long status = 0;
      curl_easy_getinfo(handle(), CURLINFO_RESPONSE_CODE, &status);
      return {Answered, static_cast<int>(status), std::move(body_), {}, attempts_ > 1};
    }
    std::string failure = error_[0] != 0 ? error_.data() : curl_easy_strerror(code);
    const auto outcome = is_tls_refusal(code, failure) ? TlsRefused
                         : attempts_ == 0              ? Unreachable
                                                       : Lost;
    return {outcome, 0, {}, std::move(failure), attempts_ > 1};
  }

 private:
  void set(CURLoption option, auto value) { curl_easy_setopt(handle(), option, value); }
  void set_if_given(CURLoption option, const std::string& value) {
    if (!value.empty()) set(option, value.c_str());
  }

  void add_header(const std::string& header) {
    if (header.find_first_of("\r\n") != std::string::npos) {
      throw Error({.cause = "The HTTP header " + header.substr(0, header.find(':')) +
                            " cannot contain a line break.",
                   .fix = "Remove it from the option or variable that supplies the header."});
    }
    headers_.reset(curl_slist_append(headers_.release(), header.c_str()));
  }

  void set_tls(const TlsSettings& tls) {
    set(CURLOPT_SSL_VERIFYPEER, tls.verify ? 1L : 0L);
    set(CURLOPT_SSL_VERIFYHOST, tls.verify ? 2L : 0L);
    if (!tls.ca_file.empty()) {
      set(CURLOPT_CAINFO, tls.ca_file.c_str());
      set(CURLOPT_CAPATH, nullptr);
    }
    if (!tls.ca_pem.empty()) {
      set_blob(CURLOPT_CAINFO_BLOB, tls.ca_pem);
      set(CURLOPT_CAPATH, nullptr);
    }
    if (!tls.certificate_and_key_pem.empty()) {
      set_blob(CURLOPT_SSLCERT_BLOB, tls.certificate_and_key_pem);
      set_blob(CURLOPT_SSLKEY_BLOB, tls.certificate_and_key_pem);
    }
    if (!tls.ca_fingerprint.empty()) {
      set(CURLOPT_SSL_CTX_FUNCTION, &trust_fingerprint);
      set(CURLOPT_SSL_CTX_DATA, &tls);
    }
    set_if_given(CURLOPT_SSLCERT, tls.certificate_file);
    set_if_given(CURLOPT_SSLKEY, tls.key_file);
    // Even if empty: OpenSSL would otherwise ask on the terminal.
    set(CURLOPT_KEYPASSWD, tls.key_password.c_str());
  }

  void set_blob(CURLoption option, const std::string& bytes) {
    curl_blob blob{const_cast<char*>(bytes.data()), bytes.size(), CURL_BLOB_COPY};
    set(option, &blob);
  }

  void set_request(const HttpRequest& request) {
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_TIMEOUT_MS, long{request.timeout.count()});
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (request.method == "HEAD") set(CURLOPT_NOBODY, 1L);
    if (request.body.empty() && request.method != "POST" && request.method != "PUT") return;
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
    set(CURLOPT_UPLOAD_BUFFERSIZE, kUploadBufferBytes);
    set(CURLOPT_BUFFERSIZE, kDownloadBufferBytes);
  }

  static std::size_t receive(char* bytes, std::size_t, std::size_t count, void* self) {
    std::string& body = static_cast<Transfer*>(self)->body_;
    if (body.size() + count > kResponseBytesMax) return 0;
    body.append(bytes, count);
    return count;
  }

  static int count_attempt(void* self, char*, char*, int, int) {
    ++static_cast<Transfer*>(self)->attempts_;
    return CURL_PREREQFUNC_OK;
  }

  CURLM* multi_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<curl_slist, Releaser<curl_slist_free_all>> headers_;
  std::unique_ptr<CURL, Releaser<curl_easy_cleanup>> handle_;
  std::string body_;
  int attempts_ = 0;
};

CURLM* make_multi() {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  MILLRACE_ASSERT(initialised == CURLE_OK);
  CURLM* multi = curl_multi_init();
  // By default the pool shrinks with the number of transfers, closing connections between bursts.
  curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, 128L);
  return multi;
}

}  // namespace

struct HttpClient::State {
  HttpSettings settings;
  const StopSignal& stop;
  std::unique_ptr<CURLM, Releaser<curl_multi_cleanup>> multi{make_multi()};
  std::map<std::uint64_t, Transfer> running;
  std::deque<Finished> finished;
  std::uint64_t last_ticket = 0;

  void advance(milliseconds patience) {
    if (stop.requested()) throw Stopped();
    if (patience.count() > 0) {
      const auto limit = static_cast<int>(std::min(patience, kStopCheckInterval).count());
      curl_multi_poll(multi.get(), nullptr, 0, limit, nullptr);
    }
    int count = 0;
    curl_multi_perform(multi.get(), &count);
    while (const CURLMsg* message = curl_multi_info_read(multi.get(), &count)) {
      const auto done = std::ranges::find(running, message->easy_handle,
                                          [](const auto& entry) { return entry.second.handle(); });
      finished.push_back({done->first, done->second.finish(message->data.result)});
      running.erase(done);
    }
  }
};

HttpClient::HttpClient(HttpSettings settings, const StopSignal& stop)
    : state_(new State{std::move(settings), stop}) {}

HttpClient::~HttpClient() = default;

HttpResponse HttpClient::send(const HttpRequest& request) {
  const std::uint64_t ticket = start(request);
  try {
    while (state_->running.contains(ticket)) state_->advance(kStopCheckInterval);
  } catch (const Stopped&) {
    state_->running.erase(ticket);  // It borrows the caller's body.
    throw;
  }
  const auto found = std::ranges::find(state_->finished, ticket, &Finished::ticket);
  HttpResponse response = std::move(found->response);
  state_->finished.erase(found);
  return response;
}

std::uint64_t HttpClient::start(const HttpRequest& request) {
  const std::uint64_t ticket = ++state_->last_ticket;
  state_->running.try_emplace(ticket, state_->multi.get(), state_->settings, request);
  return ticket;
}

std::optional<HttpClient::Finished> HttpClient::wait(milliseconds timeout) {
  const Clock::time_point deadline = Clock::now() + timeout;
  while (state_->finished.empty()) {
    state_->advance(std::chrono::ceil<milliseconds>(deadline - Clock::now()));
    if (state_->finished.empty() && Clock::now() >= deadline) return std::nullopt;
  }
  Finished first = std::move(state_->finished.front());
  state_->finished.pop_front();
  return first;
}

void HttpClient::abandon() {
  state_->running.clear();
  state_->finished.clear();
}

}  // namespace millrace
