#include "clients/http/proxy.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <bitset>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <cpprest/base_uri.h>

#include "base/files.h"
#include "base/text.h"

namespace trimtab::http {
namespace {

using Address = std::bitset<128>;  // IPv4 is mapped into IPv6

std::optional<Address> parseAddress(const std::string& text) {
  std::array<unsigned char, 16> bytes{};
  const std::string mapped = text.find(':') == std::string::npos ? "::ffff:" + text : text;
  if (inet_pton(AF_INET6, mapped.c_str(), bytes.data()) != 1) return std::nullopt;
  Address address;
  for (const unsigned char byte : bytes) address = address << 8U | Address(byte);
  return address;
}

// `range` is one address, or a CIDR block.
bool isInRange(const Address& address, const std::string& range) {
  const auto parts = split(range, '/');
  const auto first = parseAddress(parts.front());
  const std::size_t width = range.find(':') == std::string::npos ? 32 : 128;
  std::size_t prefix = width;
  if (!first || (parts.size() > 1 && !absl::SimpleAtoi(parts[1], &prefix)) || prefix > width) return false;
  return ((address ^ *first) >> (width - prefix)).none();
}

// Whether one entry of NO_PROXY covers the server.
bool covers(std::string entry, const std::string& host, int port) {
  if (entry == "*") return true;
  if (const std::string suffix = ":" + std::to_string(port); entry.ends_with(suffix) && !parseAddress(entry))
    entry = withoutBrackets(entry.substr(0, entry.size() - suffix.size()));
  if (const auto address = parseAddress(host)) return isInRange(*address, entry);
  if (entry.starts_with("*.")) entry.erase(0, 1);
  if (entry.starts_with('.')) return host.ends_with(entry);
  return !entry.empty() && (host == entry || host.ends_with("." + entry));
}

bool isLoopbackHost(const std::string& host) {
  const auto address = parseAddress(host);
  return address ? isInRange(*address, "127.0.0.0/8") || isInRange(*address, "::1") : host == "localhost";
}

// The name under which a variable is set.
std::string spellingOf(const char* name) {
  return environmentVariable(name).empty() ? absl::AsciiStrToLower(name) : name;
}

}  // namespace

Result<Proxy> parseProxy(const std::string& url) {
  const auto schemeEnd = url.find("://");
  const bool hasScheme = schemeEnd != std::string::npos;
  const std::string scheme = hasScheme ? absl::AsciiStrToLower(url.substr(0, schemeEnd)) : "http";
  const bool socks = scheme == "socks5" || scheme == "socks5h";
  // A SOCKS proxy is reached through a local port, which would lend the login to every user of the machine.
  if (socks ? url.find('@') != std::string::npos : scheme != "http") {
    return fail(
        "Trimtab can use an http:// proxy, or a socks5:// proxy without a login; name one of those, or run "
        "\"kubectl proxy\" and give its address as the server");
  }
  const int defaultPort = socks ? 1080 : 80;
  try {
    const std::string rest = hasScheme ? url.substr(schemeEnd + 3) : url;
    const auto at = rest.rfind('@');  // a password may have one too
    const std::string login = at == std::string::npos ? "" : rest.substr(0, at);
    const auto colon = login.find(':');
    const web::uri address("http://" + rest.substr(at + 1));
    if (address.host().empty()) throw std::invalid_argument("no host");
    return Proxy{withoutBrackets(address.host()), address.is_port_default() ? defaultPort : address.port(),
                 web::uri::decode(login.substr(0, colon)),
                 colon == std::string::npos ? "" : web::uri::decode(login.substr(colon + 1)), socks};
  } catch (const std::exception&) {
    return fail("it is not a URL; write it like http://user:password@host:port");
  }
}

Result<std::optional<Proxy>> proxyFromEnvironment(bool secure, const std::string& host, int port) {
  const std::string variable = spellingOf(secure ? "HTTPS_PROXY" : "HTTP_PROXY");
  const std::string url = environmentVariable(variable.c_str());
  // Google's metadata server exists only on the node, and its tokens travel unencrypted.
  const std::string direct = "metadata.google.internal,169.254.169.254," +
                             absl::AsciiStrToLower(environmentVariable(spellingOf("NO_PROXY").c_str()));
  const auto coversServer = [&](const std::string& entry) { return covers(trim(entry), host, port); };
  if (url.empty() || isLoopbackHost(host) || std::ranges::any_of(split(direct, ','), coversServer))
    return std::nullopt;
  const auto proxy = parseProxy(url);
  if (!proxy) return fail(variable, proxy.error());
  return *proxy;
}

bool isLoopback(const std::string& url) {
  return web::uri::validate(url) && isLoopbackHost(withoutBrackets(web::uri(url).host()));
}

std::string withoutBrackets(const std::string& host) {
  return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
}

}  // namespace trimtab::http
