#include "clients/kube/credentials.h"

#include <mutex>

#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"

namespace trimtab::kube {
namespace {

// A plugin may have to refresh a login over the network.
constexpr Duration kPluginTimeout = 60s;
// Credentials are renewed this early, so that none expires while a request is on its way.
constexpr Duration kExpiryMargin = 10s;
// A kubelet replaces a token minutes before it expires.
constexpr Duration kTokenFileLife = 10s;

class StoredCredentials final : public CredentialSource {
 public:
  StoredCredentials(Credentials credentials, std::string tokenFile)
      : credentials_(std::move(credentials)), tokenFile_(std::move(tokenFile)) {}

  Result<Credentials> current() override {
    if (tokenFile_.empty()) return credentials_;
    const std::scoped_lock lock(mutex_);
    if (currentTime() < readAt_) return credentials_;
    const auto token = readFile(tokenFile_);
    if (!token) return fail(token.error());
    credentials_.token = trim(*token);
    readAt_ = currentTime() + kTokenFileLife;
    return credentials_;
  }

  void forget() override {
    const std::scoped_lock lock(mutex_);
    readAt_ = {};
  }

 private:
  std::mutex mutex_;
  Time readAt_;
  Credentials credentials_;
  std::string tokenFile_;
};

class BearerCredentials final : public CredentialSource {
 public:
  explicit BearerCredentials(std::shared_ptr<http::Secret> token) : token_(std::move(token)) {}

  Result<Credentials> current() override {
    const auto token = token_->current();
    if (!token) return fail(token.error());
    return Credentials{*token};
  }

  void forget() override { token_->forget(); }

 private:
  std::shared_ptr<http::Secret> token_;
};

class PluginCredentials final : public CredentialSource {
 public:
  explicit PluginCredentials(Command plugin) : plugin_(std::move(plugin)) {}

  Result<Credentials> current() override {
    const std::scoped_lock lock(mutex_);
    if (currentTime() + kExpiryMargin < expiry_) return kept_;
    const auto output = runProcess(plugin_, kPluginTimeout);
    if (!output) return fail("the kubeconfig's exec plugin failed", output.error());
    // The parser's own message could quote a token.
    const Json answer = parseJson(*output).value_or(Json());
    kept_ = {textAt(answer, {"status", "token"}), textAt(answer, {"status", "clientCertificateData"}),
             textAt(answer, {"status", "clientKeyData"})};
    if (kept_.token.empty() && kept_.certificate.empty()) {
      return fail("the exec plugin " + plugin_.arguments.front() +
                  " printed no ExecCredential with a token or certificate");
    }
    expiry_ = timeAt(answer, {"status", "expirationTimestamp"}).value_or(kNever);
    return kept_;
  }

  void forget() override {
    const std::scoped_lock lock(mutex_);
    expiry_ = {};
  }

 private:
  Command plugin_;
  std::mutex mutex_;
  Credentials kept_;
  Time expiry_;
};

}  // namespace

std::shared_ptr<CredentialSource> storedCredentials(Credentials credentials, std::string tokenFile) {
  return std::make_shared<StoredCredentials>(std::move(credentials), std::move(tokenFile));
}

std::shared_ptr<CredentialSource> bearerCredentials(std::shared_ptr<http::Secret> token) {
  return std::make_shared<BearerCredentials>(std::move(token));
}

std::shared_ptr<CredentialSource> pluginCredentials(Command plugin) {
  return std::make_shared<PluginCredentials>(std::move(plugin));
}

}  // namespace trimtab::kube
