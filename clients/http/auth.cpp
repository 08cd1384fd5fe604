#include "clients/http/auth.h"

#include <algorithm>
#include <filesystem>
#include <mutex>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/json.h"
#include "base/text.h"
#include "clients/http/encoding.h"

namespace trimtab::http {
namespace {

class FileSecret final : public Secret {
 public:
  explicit FileSecret(std::string path) : path_(std::move(path)) {}

  Result<std::string> current() override {
    auto content = readFile(path_);
    if (!content) return content;
    std::string secret = trim(*content);
    if (secret.empty() || secret.find_first_of("\r\n") != std::string::npos)
      return fail(path_ + " must hold one line, with the secret alone");
    return secret;
  }

 private:
  std::string path_;
};

// A pipe gives its content only once.
class PipedSecret final : public Secret {
 public:
  explicit PipedSecret(std::string path) : pipe_(std::move(path)) {}

  Result<std::string> current() override {
    std::call_once(once_, [this] { secret_ = pipe_.current(); });
    return secret_;
  }

 private:
  FileSecret pipe_;
  std::once_flag once_;
  Result<std::string> secret_;
};

class WorkloadIdentity final : public Secret {
 public:
  WorkloadIdentity(std::shared_ptr<HttpClient> server, std::stop_token stop, std::function<Time()> clock)
      : server_(std::move(server)), stop_(std::move(stop)), clock_(std::move(clock)) {}

  Result<std::string> current() override {
    const std::scoped_lock lock(mutex_);
    const Time now = clock_();
    if (now < renewAt_) return token_;
    const auto renewed = renew(now);
    // The server caches tokens, so the same old one may come back.
    renewAt_ = std::max(expiry_ - kMargin, std::min(now + kPause, expiry_));
    if (renewed || now < expiry_) return token_;
    return fail("no Workload Identity token; check that the node pool has GKE_METADATA on", renewed.error());
  }

  void forget() override {
    const std::scoped_lock lock(mutex_);
    renewAt_ = expiry_ = {};
  }

 private:
  // A token is renewed this early, so that a short outage of the server goes unnoticed.
  static constexpr Duration kMargin = 225s;
  static constexpr Duration kPause = 10s;

  Result<> renew(Time now) {
    const auto response =
        server_->send({.target = "/computeMetadata/v1/instance/service-accounts/default/token",
                       .headers = {{"metadata-flavor", "Google"}}},
                      {.silence = 10s, .stop = stop_});
    if (!response) return fail(response.error());
    if (!response->ok()) return fail(fmt::format("the metadata server answered HTTP {}", response->status));
    const Json reply = parseJson(response->body).value_or(Json());
    const std::string token = textAt(reply, {"access_token"});
    if (token.empty()) return fail("the metadata server's reply has no access_token");
    token_ = token;
    expiry_ = now + fromSeconds(static_cast<double>(integerAt(reply, {"expires_in"})));
    return {};
  }

  std::shared_ptr<HttpClient> server_;
  std::stop_token stop_;
  std::function<Time()> clock_;
  std::mutex mutex_;
  std::string token_;
  Time expiry_;
  Time renewAt_;
};

class AuthorizedClient final : public HttpClient {
 public:
  AuthorizedClient(std::shared_ptr<HttpClient> client, Authorization authorization)
      : client_(std::move(client)), with_(std::move(authorization)) {}

  Result<Response> send(const Request& request, const Transfer& transfer) override {
    Request full = request;
    full.headers.insert(with_.headers.begin(), with_.headers.end());
    if (!with_.secret) return client_->send(full, transfer);
    const auto secret = with_.secret->current();
    if (!secret) return fail(secret.error());
    auto response = sendWith(*secret, full, transfer);
    if (!response || response->status != 401) return response;
    with_.secret->forget();
    const auto next = with_.secret->current();
    return next && *next != *secret ? sendWith(*next, full, transfer) : response;
  }

 private:
  Result<Response> sendWith(const std::string& secret, Request request, const Transfer& transfer) {
    const std::string sent = with_.user.empty() ? secret : encodeBase64(with_.user + ":" + secret);
    request.headers["authorization"] = (with_.user.empty() ? "Bearer " : "Basic ") + sent;
    auto response = client_->send(request, transfer);
    if (!response || response->ok()) return response;
    // A refusal is logged, and some servers quote the request in it.
    for (const std::string& text : {sent, secret}) {
      for (auto at = response->body.find(text); at != std::string::npos;
           at = response->body.find(text, at + 3))
        response->body.replace(at, text.size(), "***");
    }
    return response;
  }

  std::shared_ptr<HttpClient> client_;
  Authorization with_;
};

}  // namespace

std::shared_ptr<Secret> secretInFile(std::string path) {
  if (std::error_code absent; std::filesystem::is_fifo(path, absent))
    return std::make_shared<PipedSecret>(std::move(path));
  return std::make_shared<FileSecret>(std::move(path));
}

std::shared_ptr<Secret> workloadIdentityToken(std::shared_ptr<HttpClient> metadataServer,
                                              std::stop_token stop, std::function<Time()> clock) {
  return std::make_shared<WorkloadIdentity>(std::move(metadataServer), std::move(stop), std::move(clock));
}

std::shared_ptr<HttpClient> authorized(std::shared_ptr<HttpClient> client, Authorization authorization) {
  return std::make_shared<AuthorizedClient>(std::move(client), std::move(authorization));
}

}  // namespace trimtab::http
