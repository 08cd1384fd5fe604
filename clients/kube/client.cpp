#include "clients/kube/client.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/json_sieve.h"
#include "base/text.h"
#include "base/threads.h"
#include "clients/http/encoding.h"
#include "clients/kube/framing.h"

namespace trimtab::kube {
namespace {

constexpr const char* kJson = "application/json";
constexpr const char* kMetadataOnly =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
// A server's Retry-After is capped at this, so that one reply cannot tie up a worker.
constexpr Duration kMaxRetryWait = 30s;

std::optional<Duration> retryWait(const http::Response& response, int tries) {
  const std::string after = valueOf(response.headers, "retry-after");
  if (response.status != 429 && (response.status < 500 || after.empty())) return std::nullopt;
  return std::min(kMaxRetryWait, parseDuration(after + "s").value_or(doubling(1s, tries, kMaxRetryWait)));
}

Error errorOf(const http::Response& response) {
  const std::string message = textAt(parseJson(response.body).value_or(Json()), {"message"});
  return {message.empty() ? fmt::format("HTTP {}: {}", response.status, shorten(trim(response.body), 200))
                          : message,
          response.status};
}

}  // namespace

std::string pathOf(std::string_view apiVersion, std::string_view plural, std::string_view ns,
                   std::string_view name) {
  std::string path = fmt::format("/{}/{}", apiVersion == "v1" ? "api" : "apis", apiVersion);
  if (!ns.empty()) path += "/namespaces/" + http::escape(ns);
  path += fmt::format("/{}", plural);
  return name.empty() ? path : path + "/" + http::escape(name);
}

std::string logPathOf(std::string_view ns, std::string_view pod, std::string_view container) {
  return withParameter(pathOf("v1", "pods", ns, pod) + "/log", "container", container);
}

std::string withParameter(std::string path, std::string_view name, std::string_view value) {
  path += fmt::format("{}{}={}", path.find('?') == std::string::npos ? '?' : '&', name, http::escape(value));
  return path;
}

Result<> unlessGone(const Result<Json>& result) {
  return result.failedWith(404) ? Result<>() : outcomeOf(result);
}

Client::Client(Config config, ClientOptions options)
    : config_(std::move(config)), options_(std::move(options)) {}

Result<Json> Client::get(const std::string& path) { return call("GET", path, "", kJson); }

Result<Json> Client::create(const std::string& path, const Json& object) {
  return call("POST", path, dumpJson(object), kJson);
}

Result<> Client::add(const std::string& path, const Json& object) {
  return outcomeOf(
      send({"POST", path, {{"content-type", kJson}, {"accept", kMetadataOnly}}, dumpJson(object)},
           {options_.timeout, options_.stop}));
}

Result<Json> Client::replace(const std::string& path, const Json& object) {
  return call("PUT", path, dumpJson(object), kJson);
}

Result<std::string> Client::store(const std::string& path, const Json& object) {
  const auto response =
      send({"PUT", path, {{"content-type", kJson}, {"accept", kMetadataOnly}}, dumpJson(object)},
           {options_.timeout, options_.stop});
  if (!response) return fail(response.error());
  const auto stored = siftJson(response->body, {kUnreadField});
  if (!stored) return fail(stored.error());
  return textAt(*stored, {"metadata", "resourceVersion"});
}

Result<Json> Client::patch(const std::string& path, Patch kind, const Json& change) {
  return call(
      "PATCH", path, dumpJson(change),
      kind == Patch::Merge ? "application/merge-patch+json" : "application/strategic-merge-patch+json");
}

Result<Json> Client::remove(const std::string& path, const std::string& uid, Removal removal) {
  Json options = {{"preconditions", {{"uid", uid}}},
                  {"propagationPolicy", removal == Removal::DependentsFirst ? "Foreground" : "Background"}};
  if (removal == Removal::Confirmed) options["gracePeriodSeconds"] = 0;
  return call("DELETE", path, dumpJson(options), kJson);
}

Result<std::string> Client::list(const std::string& path, const std::function<void(const Json&)>& onItem) {
  const std::string first = withParameter(path, "limit", std::to_string(options_.pageSize));
  for (std::string next = first;;) {
    const auto response = send({.target = next}, {options_.timeout, options_.stop});
    if (!response) return fail(response.error());
    const auto page = siftJson(response->body, {kUnreadField, onItem, "items"});
    if (!page) return fail(page.error());
    const std::string token = textAt(*page, {"metadata", "continue"});
    if (token.empty()) return textAt(*page, {"metadata", "resourceVersion"});
    next = withParameter(first, "continue", token);
  }
}

Result<> Client::readText(const std::string& path, Duration silence,
                          const std::function<bool(std::string_view)>& onText) {
  return outcomeOf(
      send({"GET", path, {{"accept", "application/json, */*"}}}, {silence, options_.stop, onText}));
}

Result<> Client::stream(const std::string& path, Duration silence, const std::stop_token& stop,
                        const std::function<bool(const Json&)>& onEvent) {
  EventFramer framer(onEvent);
  const auto response =
      send({.target = path}, {silence, stop, [&](std::string_view piece) { return framer.feed(piece); }});
  return response ? framer.outcome() : fail(response.error());
}

Result<Json> Client::call(const std::string& method, const std::string& path, const std::string& body,
                          const char* type) {
  const auto response =
      send({method, path, {{"content-type", type}}, body}, {options_.timeout, options_.stop});
  if (!response) return fail(response.error());
  return siftJson(response->body, {kUnreadField});
}

Result<http::Response> Client::send(const http::Request& request, const http::Transfer& transfer) {
  for (int tries = 1;; ++tries) {
    auto response = sendOnce(request, transfer);
    if (options_.onReply) options_.onReply(response ? response->status : 0);
    if (!response || response->ok()) return response;
    if (response->status == 401) config_.credentials->forget();
    if (response->status == 401 && tries == 1) continue;
    const auto wait = retryWait(*response, tries);
    if (!wait || tries > options_.retries || !sleepFor(*wait, transfer.stop)) return fail(errorOf(*response));
  }
}

Result<http::Response> Client::sendOnce(http::Request request, const http::Transfer& transfer) {
  const auto credentials = config_.credentials->current();
  if (!credentials) return fail(credentials.error());
  const auto http = connectionFor(*credentials);
  if (!http) return fail(http.error());
  if (request.method != "GET" && options_.mayWrite && !options_.mayWrite())
    return fail("this replica no longer leads");
  request.headers.try_emplace("accept", kJson);
  request.headers["user-agent"] = "trimtab";
  if (!credentials->token.empty()) request.headers["authorization"] = "Bearer " + credentials->token;
  return (*http)->send(request, transfer);
}

// A certificate is presented when a connection opens, so a new one needs new connections.
Result<std::shared_ptr<http::HttpClient>> Client::connectionFor(const Credentials& credentials) {
  const std::scoped_lock lock(mutex_);
  const http::Tls tls{config_.authority, credentials.certificate, credentials.key, config_.serverName};
  if (http_ && tls == tls_) return http_;
  auto http = http::connect(config_.server, tls, config_.proxy);
  if (http) std::tie(http_, tls_) = std::tie(*http, tls);
  return http;
}

}  // namespace trimtab::kube
