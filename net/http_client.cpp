#include <condition_variable>

#include <cpprest/http_client.h>
#include <fmt/core.h>

#include "net/cpprest_support.h"

namespace trimtab::net {
namespace {

// Waits for the task, and throws what it threw. The continuation also keeps an abandoned task's
// exception from going unobserved, which would abort the program.
template <class T>
T await(const pplx::task<T>& task, const Transfer& transfer) {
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
    if (!state->changed.wait_for(lock, transfer.stop, transfer.silence, [&] { return state->done; })) {
      throw std::runtime_error(
          transfer.stop.stop_requested() ? "cancelled" : "silent for " + formatDuration(transfer.silence));
    }
  }
  return task.get();
}

class CpprestClient final : public HttpClient {
 public:
  CpprestClient(std::string baseUrl, const web::http::client::http_client_config& config)
      : baseUrl_(std::move(baseUrl)), client_(baseUrl_, config) {}

  Result<Response> send(const Request& request, const Transfer& transfer) override {
    const pplx::cancellation_token_source cancellation;
    try {
      web::http::http_request outgoing(request.method);
      outgoing.set_request_uri(request.target);
      fill(outgoing, request.headers, request.body);
      const auto incoming = await(client_.request(outgoing, cancellation.get_token()), transfer);
      Response response{incoming.status_code(), fromCpprest(incoming.headers())};
      if (!readBody(incoming, transfer, response)) cancellation.cancel();
      return response;
    } catch (const std::exception& error) {
      cancellation.cancel();
      return fail(baseUrl_ + ": " + error.what());
    }
  }

 private:
  // False if the reader stopped before the end.
  static bool readBody(const web::http::http_response& incoming, const Transfer& transfer,
                       Response& response) {
    auto buffer = incoming.body().streambuf();
    const auto began = std::chrono::steady_clock::now();
    // getn() waits until it can fill its buffer, so wait for one byte, then take what is there.
    while (await(buffer.getc(), transfer) != concurrency::streams::char_traits<std::uint8_t>::eof()) {
      std::string piece(buffer.in_avail(), '\0');
      piece.resize(buffer.getn(reinterpret_cast<std::uint8_t*>(piece.data()), piece.size()).get());
      if (transfer.onData && response.ok()) {
        if (!transfer.onData(piece) || transfer.stop.stop_requested()) return false;
      } else {
        response.body += piece;
        if (response.body.size() > transfer.mostBytes)
          throw std::runtime_error(fmt::format("the reply is larger than {} MiB", transfer.mostBytes >> 20U));
        if (std::chrono::steady_clock::now() - began > transfer.longest)
          throw std::runtime_error("the reply has not ended after " + formatDuration(transfer.longest));
      }
    }
    await(incoming.content_ready(), transfer);
    return true;
  }

  std::string baseUrl_;
  web::http::client::http_client client_;
};

}  // namespace

Result<std::shared_ptr<HttpClient>> connect(const std::string& baseUrl, const Tls& tls) {
  if (const auto usable = checkTls(tls); !usable) return fail(usable.error());
  startIoThreads();
  web::http::client::http_client_config config;
  config.set_timeout(24h);  // await() does the timing, with a clearer message
  config.set_max_redirects(0);
  config.set_ssl_context_callback([tls](boost::asio::ssl::context& context) { applyTls(context, tls); });
  try {
    if (!baseUrl.starts_with("http://") && !baseUrl.starts_with("https://"))
      throw std::invalid_argument("no scheme");
    return std::shared_ptr<HttpClient>(std::make_shared<CpprestClient>(baseUrl, config));
  } catch (const std::exception&) {
    return fail("\"" + baseUrl + "\" is not a URL; write it like https://host:port");
  }
}

}  // namespace trimtab::net
