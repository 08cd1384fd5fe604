// Credentials for HTTP servers other than Kubernetes. No error from here holds a secret.
#pragma once

#include "clients/http/http.h"

namespace trimtab::http {

// Safe to use from several threads.
class Secret {
 public:
  virtual ~Secret() = default;
  virtual Result<std::string> current() = 0;
  // The server turned it down.
  virtual void forget() {}
};

// Read for each request, so that a rotated one is used at once. A pipe is read only once.
std::shared_ptr<Secret> secretInFile(std::string path);

// A Google access token from GKE's metadata server, renewed before it expires.
std::shared_ptr<Secret> workloadIdentityToken(std::shared_ptr<HttpClient> metadataServer,
                                              std::stop_token stop, std::function<Time()> clock);

struct Authorization {
  std::shared_ptr<Secret> secret;  // may be null
  std::string user;                // if set, the secret is this user's password, and not a bearer token
  Headers headers;
};

// Adds these to every request, and repeats one that gets a 401 if there is then a new secret.
std::shared_ptr<HttpClient> authorized(std::shared_ptr<HttpClient> client, Authorization authorization);

}  // namespace trimtab::http
