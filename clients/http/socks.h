// Reaches one server through a SOCKS5 proxy (RFC 1928). cpprestsdk has no way to do so, so it calls a port on
// loopback, and each connection is forwarded from there. Private to clients/http/.
#pragma once

#include <memory>
#include <string>

#include "clients/http/proxy.h"

namespace trimtab::http {

class SocksForwarder {
 public:
  // Throws if it cannot listen. REQUIRES: startIoThreads() has run, and `host` has no brackets.
  SocksForwarder(const Proxy& proxy, const std::string& host, int port);
  SocksForwarder(const SocksForwarder&) = delete;
  SocksForwarder& operator=(const SocksForwarder&) = delete;
  ~SocksForwarder();

  int localPort() const;
  // Why the proxy last failed to connect, or empty if it has not since the last call.
  std::string takeFailure();

 private:
  struct Listener;
  class Connection;

  std::shared_ptr<Listener> listener_;
};

}  // namespace trimtab::http
