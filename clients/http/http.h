// HTTP, blocking and cancellable. cpprestsdk does the work, and is seen nowhere outside this folder.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"
#include "clients/http/proxy.h"

namespace trimtab::http {

using Headers = std::map<std::string, std::string>;  // names in lower case

struct Request {
  std::string method = "GET";
  std::string target;  // path and query, already escaped
  Headers headers;
  std::string body;
};

struct Response {
  int status = 200;
  Headers headers;
  std::string body;

  bool ok() const { return status >= 200 && status < 300; }
};

// Certificates and keys are in PEM.
struct Tls {
  std::string authority;  // if set, nothing else is trusted
  std::string certificate;
  std::string key;
  std::string serverName;  // if set, the name to ask for and to verify, in place of the URL's host

  bool operator==(const Tls&) const = default;
};

struct Transfer {
  Duration silence = 30s;  // the longest wait for the next byte
  std::stop_token stop;
  // If set, takes a successful reply's body piece by piece; returning false ends the transfer.
  std::function<bool(std::string_view)> onData;
  std::size_t maxBytes = 256UL << 20U;  // This limit and the next apply only when onData is not set.
  Duration longest = 2min;
};

class HttpClient {
 public:
  virtual ~HttpClient() = default;
  // Any reply is a Response, whatever its status. Safe to call from several threads.
  virtual Result<Response> send(const Request& request, const Transfer& transfer) = 0;
};

// The server's certificate and name are always verified, and redirects are never followed. Without a
// `proxy`, the environment says whether to use one.
Result<std::shared_ptr<HttpClient>> connect(const std::string& baseUrl, const Tls& tls = {},
                                            const std::optional<Proxy>& proxy = {});

using Handler = std::function<Response(const Request&)>;

// Serves until destroyed.
class HttpServer {
 public:
  virtual ~HttpServer() = default;
};

// `url` is like http://127.0.0.1:8080. With https, `tls.authority`, if set, must have signed each client's
// certificate. Handlers run on the server's own threads, and may block.
Result<std::unique_ptr<HttpServer>> serve(const std::string& url, Handler handler, const Tls& tls = {});

}  // namespace trimtab::http
