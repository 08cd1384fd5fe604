// Who a client says it is. Every source is safe to call from several threads.
#pragma once

#include <memory>
#include <string>

#include "base/json.h"
#include "base/process.h"
#include "clients/http/auth.h"

namespace trimtab::kube {

struct Credentials {
  std::string token;
  std::string certificate;  // PEM
  std::string key;          // PEM
};

class CredentialSource {
 public:
  virtual ~CredentialSource() = default;
  virtual Result<Credentials> current() = 0;
  // The server turned them down, so any that are kept must be fetched again.
  virtual void forget() {}
};

// The token file, if named, is read for each request, so that a rotated token is used at once.
std::shared_ptr<CredentialSource> storedCredentials(Credentials credentials, std::string tokenFile = "");

// Sends the secret as a bearer token.
std::shared_ptr<CredentialSource> bearerCredentials(std::shared_ptr<http::Secret> token);

// Runs a kubeconfig exec plugin, and keeps its answer until that expires.
std::shared_ptr<CredentialSource> pluginCredentials(Command plugin);

}  // namespace trimtab::kube
