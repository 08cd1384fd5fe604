// Calls to the Kubernetes API. A failure carries the server's own message and status.
#pragma once

#include <mutex>

#include "clients/http/http.h"
#include "clients/kube/config.h"

namespace trimtab::kube {

// "/api/v1/namespaces/ns/pods/name". The namespace and the name may be empty.
std::string pathOf(std::string_view apiVersion, std::string_view plural, std::string_view ns = "",
                   std::string_view name = "");
std::string logPathOf(std::string_view ns, std::string_view pod, std::string_view container);
std::string withParameter(std::string path, std::string_view name, std::string_view value);

// Treats "it is already gone" as success.
Result<> unlessGone(const Result<Json>& result);

enum class Patch { Merge, Strategic };

// DependentsFirst is Kubernetes' foreground deletion. Confirmed is for a kubelet, whose pod has ended.
enum class Removal { Ordinary, DependentsFirst, Confirmed };

struct ClientOptions {
  Duration timeout = 30s;
  int retries = 10;  // after 429, or 5xx with Retry-After
  int pageSize = 500;
  std::stop_token stop;                     // ends every call
  std::function<void(int status)> onReply;  // 0 if there was none
  std::function<bool()> mayWrite;           // asked just before each request that is not a read
};

// Safe to use from several threads.
class Client {
 public:
  explicit Client(Config config, ClientOptions options = {});

  Result<Json> get(const std::string& path);
  Result<Json> create(const std::string& path, const Json& object);
  // Creates the object without parsing the reply.
  Result<> add(const std::string& path, const Json& object);
  Result<Json> replace(const std::string& path, const Json& object);
  // Replaces the object, and returns only its new resourceVersion.
  Result<std::string> store(const std::string& path, const Json& object);
  Result<Json> patch(const std::string& path, Patch kind, const Json& change);
  // Removes only the object with that UID.
  Result<Json> remove(const std::string& path, const std::string& uid, Removal removal = Removal::Ordinary);

  // Reads page by page, and returns the list's resourceVersion.
  Result<std::string> list(const std::string& path, const std::function<void(const Json&)>& onItem);
  // Reads plain text, such as a log, piece by piece until it ends or `onText` returns false.
  Result<> readText(const std::string& path, Duration silence,
                    const std::function<bool(std::string_view)>& onText);
  // Reads a watch, one event a line, until it ends or `onEvent` returns false.
  Result<> stream(const std::string& path, Duration silence, const std::stop_token& stop,
                  const std::function<bool(const Json&)>& onEvent);

 private:
  Result<Json> call(const std::string& method, const std::string& path, const std::string& body,
                    const char* type);
  Result<http::Response> send(const http::Request& request, const http::Transfer& transfer);
  Result<http::Response> sendOnce(http::Request request, const http::Transfer& transfer);
  Result<std::shared_ptr<http::HttpClient>> connectionFor(const Credentials& credentials);

  Config config_;
  ClientOptions options_;
  std::mutex mutex_;
  http::Tls tls_;
  std::shared_ptr<http::HttpClient> http_;
};

// Whether the error is about the object itself, and not about the connection or the server's health.
inline bool isRefusal(const Error& error) {
  return error.httpStatus == 400 || error.httpStatus == 403 || error.httpStatus == 422;
}

}  // namespace trimtab::kube
