#include <atomic>
#include <condition_variable>
#include <cstdlib>

#include <cpprest/http_client.h>
#include <fmt/core.h>
#include <openssl/err.h>

#include "clients/http/cpprest_support.h"
#include "clients/http/default_bundle.h"
#include "clients/http/socks.h"

namespace trimtab::http {
namespace {

using Clock = std::chrono::steady_clock;

// When bytes last came. The library's threads set it.
using Pulse = std::atomic<Clock::time_point>;

// Waits for the task, and throws what it threw. The continuation also keeps an abandoned task's
// exception from going unobserved, which would abort the program.
template <class T>
T await(const pplx::task<T>& task, const Transfer& transfer, const Pulse* pulse = nullptr) {
  struct State {
    std::mutex mutex;
    std::condition_variable_any changed;
    bool done = false;
  };
  if (!task.is_done()) {
    const auto state = std::make_shared<State>();
    task.then([state](const pplx::task<T>& finished) {
      try {
        finished.wait();
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): get() below throws it again
      }
      const std::scoped_lock lock(state->mutex);
      state->done = true;
      state->changed.notify_all();
    });
    std::unique_lock lock(state->mutex);
    const auto began = Clock::now();
    const auto end = pulse != nullptr ? began + transfer.longest : Clock::time_point::max();
    const auto silentAt = [&] { return (pulse != nullptr ? pulse->load() : began) + transfer.silence; };
    while (!state->changed.wait_until(lock, transfer.stop, std::min(silentAt(), end),
                                      [&] { return state->done; })) {
      if (transfer.stop.stop_requested()) throw std::runtime_error("cancelled");
      if (Clock::now() >= silentAt())
        throw std::runtime_error("silent for " + formatDuration(transfer.silence));
      if (Clock::now() >= end)
        throw std::runtime_error("the reply has not ended after " + formatDuration(transfer.longest));
    }
  }
  return task.get();
}

void checkSize(std::size_t bytes, std::size_t maximum) {
  if (bytes > maximum)
    throw std::runtime_error(fmt::format("the reply is larger than {} MiB", maximum >> 20U));
}

std::string takeArrived(concurrency::streams::streambuf<std::uint8_t> buffer) {
  std::string piece(buffer.in_avail(), '\0');
  if (!piece.empty())
    piece.resize(buffer.getn(reinterpret_cast<std::uint8_t*>(piece.data()), piece.size()).get());
  return piece;
}

// They are read once, and only if a server without an authority of its own is called.
X509_STORE* systemAuthorities() {
  static X509_STORE* const kStore = [] {
    X509_STORE* store = X509_STORE_new();
    const std::string& bundle = configuredBundle();
    X509_STORE_load_file(store, bundle.empty() ? X509_get_default_cert_file() : bundle.c_str());
    X509_STORE_set_default_paths(store);
    ERR_clear_error();
    return store;
  }();
  return kStore;
}

// cpprestsdk takes the server's name from the Host header, port and brackets included, so OpenSSL is told the
// name instead. Its callbacks are set on the context, as only that is in reach when a proxy is in between.
void expectServer(SSL_CTX* context, std::string name) {
  if (name.ends_with('.')) name.pop_back();
  X509_VERIFY_PARAM* expected = SSL_CTX_get0_param(context);
  if (*name.c_str() == '\0' || (X509_VERIFY_PARAM_set1_ip_asc(expected, name.c_str()) != 1 &&
                                X509_VERIFY_PARAM_set1_host(expected, name.data(), name.size()) != 1))
    throw std::runtime_error("the server's name is not usable");
  // As with kubectl, the authority may be an intermediate one.
  X509_VERIFY_PARAM_set_flags(expected, X509_V_FLAG_PARTIAL_CHAIN);
  SSL_CTX_set_cert_verify_callback(
      context,
      [](X509_STORE_CTX* chain, void* /*unused*/) {
        X509_STORE_CTX_set_verify_cb(chain, [](int verified, X509_STORE_CTX* /*chain*/) { return verified; });
        return X509_verify_cert(chain) == 1 ? 1 : 0;
      },
      nullptr);
  SSL_CTX_set_info_callback(context, [](const SSL* connection, int event, int /*value*/) {
    if (event != SSL_CB_HANDSHAKE_START) return;
    auto* ssl = const_cast<SSL*>(connection);
    if (const char* host = X509_VERIFY_PARAM_get0_host(SSL_get0_param(ssl), 0))
      SSL_set_tlsext_host_name(ssl, host);
  });
}

web::web_proxy toCpprest(const Proxy& proxy) {
  web::web_proxy converted(
      web::uri_builder().set_scheme("http").set_host(proxy.host).set_port(proxy.port).to_uri());
  converted.set_credentials({proxy.user, proxy.password});
  return converted;
}

web::uri addressToCall(const web::uri& url, bool proxied, const SocksForwarder* socks) {
  if (socks != nullptr)
    return web::uri_builder(url).set_host("127.0.0.1").set_port(socks->localPort()).to_uri();
  // cpprestsdk hands a host to the resolver as it is, so an IPv6 address keeps its brackets only for a proxy.
  return proxied ? url : web::uri_builder(url).set_host(withoutBrackets(url.host())).to_uri();
}

class CpprestClient final : public HttpClient {
 public:
  CpprestClient(std::string label, const web::uri& url, const web::http::client::http_client_config& config,
                std::unique_ptr<SocksForwarder> socks)
      : label_(std::move(label)),
        host_(url.is_port_default() ? url.host() : fmt::format("{}:{}", url.host(), url.port())),
        socks_(std::move(socks)),
        client_(addressToCall(url, config.proxy().is_specified(), socks_.get()), config) {}

  Result<Response> send(const Request& request, const Transfer& transfer) override {
    const pplx::cancellation_token_source cancellation;
    try {
      web::http::http_request outgoing(request.method);
      outgoing.set_request_uri(request.target);
      outgoing.headers()["Host"] = host_;
      fill(outgoing, request.headers, request.body);
      return transfer.onData ? stream(outgoing, transfer, cancellation)
                             : fetch(outgoing, transfer, cancellation);
    } catch (const std::exception& error) {
      cancellation.cancel();
      const std::string cause = socks_ ? socks_->takeFailure() : "";
      return fail(label_ + ": " + (cause.empty() ? error.what() : cause));
    }
  }

 private:
  // One wait for the whole reply, as each hand-over between threads costs more than parsing it does.
  Response fetch(web::http::http_request& outgoing, const Transfer& transfer,
                 const pplx::cancellation_token_source& cancellation) {
    const auto pulse = std::make_shared<Pulse>(Clock::now());
    outgoing.set_progress_handler([pulse, maximum = transfer.maxBytes](auto direction, std::size_t bytes) {
      *pulse = Clock::now();
      if (direction == web::http::message_direction::download) checkSize(bytes, maximum);
    });
    concurrency::streams::container_buffer<BodyBytes> body;
    outgoing.set_response_stream(body.create_ostream());
    const auto whole =
        client_.request(outgoing, cancellation.get_token()).then([](const web::http::http_response& head) {
          return head.content_ready();
        });
    const auto incoming = await(whole, transfer, pulse.get());
    return {incoming.status_code(), fromCpprest(incoming.headers()), body.collection().take()};
  }

  Response stream(const web::http::http_request& outgoing, const Transfer& transfer,
                  const pplx::cancellation_token_source& cancellation) {
    const auto incoming = await(client_.request(outgoing, cancellation.get_token()), transfer);
    Response response{incoming.status_code(), fromCpprest(incoming.headers())};
    auto buffer = incoming.body().streambuf();
    // getn() waits until it can fill its buffer, so wait for one byte, then take what is there.
    while (await(buffer.getc(), transfer) != concurrency::streams::char_traits<std::uint8_t>::eof()) {
      if (!response.ok()) {
        checkSize((response.body += takeArrived(buffer)).size(), transfer.maxBytes);
      } else if (!transfer.onData(takeArrived(buffer)) || transfer.stop.stop_requested()) {
        cancellation.cancel();
        return response;
      }
    }
    await(incoming.content_ready(), transfer);
    return response;
  }

  std::string label_;  // begins each error
  std::string host_;
  std::unique_ptr<SocksForwarder> socks_;
  web::http::client::http_client client_;
};

}  // namespace

Result<std::shared_ptr<HttpClient>> connect(const std::string& baseUrl, const Tls& tls,
                                            const std::optional<Proxy>& proxy) {
  if (const auto usable = checkTls(tls); !usable) return fail(usable.error());
  startIoThreads();
  try {
    if (!baseUrl.starts_with("http://") && !baseUrl.starts_with("https://"))
      throw std::invalid_argument("no scheme");
    const web::uri url(baseUrl);
    const std::string host = withoutBrackets(url.host());
    const bool secure = url.scheme() == "https";
    const int defaultPort = secure ? 443 : 80;
    const int port = url.is_port_default() ? defaultPort : url.port();
    const auto through = proxy ? proxy : proxyFromEnvironment(secure, host, port);
    if (!through) return fail(through.error());

    web::http::client::http_client_config config;
    config.set_timeout(24h);  // await() does the timing, with a clearer message
    config.set_max_redirects(0);
    // Each watch keeps a buffer of this size. TLS hands over no more than this at a time.
    config.set_chunksize(16UL << 10U);
    config.set_tlsext_sni_enabled(false);  // expectServer() sends the name
    config.set_ssl_context_callback([tls, host](boost::asio::ssl::context& context) {
      if (tls.authority.empty()) SSL_CTX_set1_cert_store(context.native_handle(), systemAuthorities());
      applyTls(context, tls);
      expectServer(context.native_handle(), tls.serverName.empty() ? host : tls.serverName);
    });
    std::string label = baseUrl;
    std::unique_ptr<SocksForwarder> socks;
    if (const std::optional<Proxy>& chosen = *through) {
      label += " through the proxy " + chosen->host;
      if (chosen->socks) {
        socks = std::make_unique<SocksForwarder>(*chosen, host, port);
      } else {
        config.set_proxy(toCpprest(*chosen));
      }
    }
    return std::shared_ptr<HttpClient>(std::make_shared<CpprestClient>(label, url, config, std::move(socks)));
  } catch (const boost::system::system_error& error) {
    return fail(std::string("cannot listen on loopback for the SOCKS proxy: ") + error.what());
  } catch (const std::exception&) {
    return fail("\"" + baseUrl + "\" is not a URL; write it like https://host:port");
  }
}

}  // namespace trimtab::http
