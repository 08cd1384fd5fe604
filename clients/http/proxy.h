// Which proxy a server is reached through. The rules are those of Go's net/http, and so of kubectl.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"

namespace trimtab::http {

struct Proxy {
  std::string host;  // an IPv6 address has no brackets
  int port = 80;
  std::string user;
  std::string password;
  bool socks = false;  // SOCKS5 rather than HTTP
};

// Reads [http://][user:password@]host[:port] or socks5://host[:port]. An error never quotes the password.
Result<Proxy> parseProxy(const std::string& url);

// What HTTPS_PROXY or HTTP_PROXY, and NO_PROXY, say for a server. Each may also be in lower case.
// REQUIRES: `host` is in lower case, and has no brackets.
Result<std::optional<Proxy>> proxyFromEnvironment(bool secure, const std::string& host, int port);

// Whether the URL names this machine.
bool isLoopback(const std::string& url);

// "::1" for "[::1]". Any other host is unchanged.
std::string withoutBrackets(const std::string& host);

}  // namespace trimtab::http
