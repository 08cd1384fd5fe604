#include <cpprest/http_listener.h>

#include "base/threads.h"
#include "clients/http/cpprest_support.h"

namespace trimtab::http {
namespace {

namespace listener = web::http::experimental::listener;

// A task's exception must be observed, or it aborts the program. These mean only that the client left.
void ignoreOutcome(const pplx::task<void>& task) {
  task.then([](const pplx::task<void>& finished) {
    try {
      finished.wait();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    }
  });
}

class CpprestServer final : public HttpServer {
 public:
  CpprestServer(const std::string& url, Handler handler, const listener::http_listener_config& config)
      : handler_(std::move(handler)), listener_(url, config) {
    listener_.support([this](const web::http::http_request& request) {
      workers_.submit([this, request] { answer(request); });
    });
    listener_.open().wait();
  }

 private:
  void answer(web::http::http_request request) const {
    Response response;
    try {
      response = handler_({request.method(), request.request_uri().to_string(),
                           fromCpprest(request.headers()), request.extract_utf8string(true).get()});
    } catch (const std::exception& error) {
      response = {.status = 500, .body = error.what()};
    }
    web::http::http_response outgoing(static_cast<web::http::status_code>(response.status));
    fill(outgoing, response.headers, std::move(response.body));
    ignoreOutcome(request.reply(outgoing));
  }

  Handler handler_;
  WorkerPool workers_{2};
  listener::http_listener listener_;  // last, so that it closes first
};

}  // namespace

Result<std::unique_ptr<HttpServer>> serve(const std::string& url, Handler handler, const Tls& tls) {
  if (const auto usable = checkTls(tls); !usable) return fail(usable.error());
  startIoThreads();
  listener::http_listener_config config;
  config.set_ssl_context_callback([tls](boost::asio::ssl::context& context) {
    applyTls(context, tls);
    if (!tls.authority.empty())
      context.set_verify_mode(boost::asio::ssl::verify_peer | boost::asio::ssl::verify_fail_if_no_peer_cert);
  });
  try {
    return std::unique_ptr<HttpServer>(std::make_unique<CpprestServer>(url, std::move(handler), config));
  } catch (const std::exception& error) {
    return fail("cannot listen on " + url + ": " + error.what());
  }
}

}  // namespace trimtab::http
