// Stands in for a pod's network without root. A server that binds to "any address" gets the pod's own
// loopback address, so pods can share a port; and the names of headless Services' pods resolve.
#include <arpa/inet.h>
#include <dlfcn.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

template <class Function>
Function* original(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

bool podAddress(in_addr& address) {
  const char* text = std::getenv("SANDBOX_POD_IP");
  return text != nullptr && inet_pton(AF_INET, text, &address) == 1;
}

// The folder holds a symbolic link for each HOST.SUBDOMAIN, whose target is the address.
bool lookUp(const char* folder, const char* name, std::array<char, 64>& address) {
  std::array<char, 4096> path{};
  const char* dot = std::strchr(name, '.');
  const char* end = dot == nullptr ? nullptr : std::strchr(dot + 1, '.');
  const auto length =
      static_cast<int>(end == nullptr ? std::strlen(name) : static_cast<std::size_t>(end - name));
  std::snprintf(path.data(), path.size(), "%s/%.*s", folder, length, name);
  return readlink(path.data(), address.data(), address.size() - 1) > 0;
}

}  // namespace

extern "C" int bind(int socket, const sockaddr* address, socklen_t length) noexcept {
  auto* const real = original<decltype(bind)>("bind");
  in_addr pod{};
  if (address == nullptr || !podAddress(pod)) return real(socket, address, length);

  if (address->sa_family == AF_INET && length >= sizeof(sockaddr_in)) {
    sockaddr_in four = *reinterpret_cast<const sockaddr_in*>(address);
    if (four.sin_addr.s_addr == htonl(INADDR_ANY)) four.sin_addr = pod;
    return real(socket, reinterpret_cast<const sockaddr*>(&four), sizeof four);
  }
  if (address->sa_family == AF_INET6 && length >= sizeof(sockaddr_in6)) {
    sockaddr_in6 six = *reinterpret_cast<const sockaddr_in6*>(address);
    if (IN6_IS_ADDR_UNSPECIFIED(&six.sin6_addr)) {
      const int off = 0;
      setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
      six.sin6_addr.s6_addr32[2] = htonl(0xffff);
      six.sin6_addr.s6_addr32[3] = pod.s_addr;
    }
    return real(socket, reinterpret_cast<const sockaddr*>(&six), sizeof six);
  }
  return real(socket, address, length);
}

extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints, addrinfo** result) {
  auto* const real = original<decltype(getaddrinfo)>("getaddrinfo");
  const char* folder = std::getenv("SANDBOX_DNS");
  const char* subdomain = std::getenv("SANDBOX_SUBDOMAIN");
  if (name == nullptr || folder == nullptr) return real(name, service, hints, result);

  std::array<char, 64> address{};
  if (lookUp(folder, name, address)) return real(address.data(), service, hints, result);
  // A sibling that is not up yet must not be asked of a real name server.
  if (subdomain != nullptr && *subdomain != '\0' && std::strstr(name, subdomain) != nullptr)
    return EAI_NONAME;
  return real(name, service, hints, result);
}
