// Stands in for a pod's network without root. "Any address" and localhost both mean the pod's own loopback
// address, so pods can share a port. The pod's host name and the names of headless Services' pods resolve,
// and nothing leaves the machine.
#include <arpa/inet.h>
#include <dlfcn.h>
#include <netdb.h>
#include <nss.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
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

// Each of these puts the pod's address where the pod itself is meant, and says whether the result is on
// loopback.
bool confine(in_addr& address, in_addr pod) {
  if (address.s_addr == htonl(INADDR_ANY) || address.s_addr == htonl(INADDR_LOOPBACK)) address = pod;
  return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool confine(in6_addr& address, in_addr pod, int socket) {
  const bool self = IN6_IS_ADDR_UNSPECIFIED(&address) || IN6_IS_ADDR_LOOPBACK(&address);
  in_addr four = self ? pod : in_addr{address.s6_addr32[3]};
  if ((!self && !IN6_IS_ADDR_V4MAPPED(&address)) || !confine(four, pod)) return false;
  const int off = 0;
  setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  address.s6_addr32[2] = htonl(0xffff);
  address.s6_addr32[3] = four.s_addr;
  return true;
}

// Calls bind or connect with the address as the pod means it. One beyond loopback fails with `refusal`.
int callInPod(const char* call, int refusal, int socket, const sockaddr* address, socklen_t length) {
  auto* const real = original<decltype(connect)>(call);
  in_addr pod{};
  if (address == nullptr || !podAddress(pod)) return real(socket, address, length);

  if (address->sa_family == AF_INET && length >= sizeof(sockaddr_in)) {
    sockaddr_in four = *reinterpret_cast<const sockaddr_in*>(address);
    if (confine(four.sin_addr, pod)) return real(socket, reinterpret_cast<sockaddr*>(&four), sizeof four);
  } else if (address->sa_family == AF_INET6 && length >= sizeof(sockaddr_in6)) {
    sockaddr_in6 six = *reinterpret_cast<const sockaddr_in6*>(address);
    if (confine(six.sin6_addr, pod, socket))
      return real(socket, reinterpret_cast<sockaddr*>(&six), sizeof six);
  } else {
    return real(socket, address, length);
  }
  errno = refusal;
  return -1;
}

// No lookup, forward or reverse, may reach a real name server.
[[gnu::constructor]] void resolveLocally() {
  __nss_configure_lookup("hosts", "files");
  // gRPC, which JAX's coordinator speaks, would otherwise bypass getaddrinfo.
  setenv("GRPC_DNS_RESOLVER", "native", 0);
}

}  // namespace

extern "C" int bind(int socket, const sockaddr* address, socklen_t length) noexcept {
  return callInPod("bind", EADDRNOTAVAIL, socket, address, length);
}

extern "C" int connect(int socket, const sockaddr* address, socklen_t length) {
  return callInPod("connect", ENETUNREACH, socket, address, length);
}

// Gloo listens on the address that this name resolves to.
extern "C" int gethostname(char* name, std::size_t size) noexcept {
  const char* own = std::getenv("HOSTNAME");
  if (own == nullptr) return original<decltype(gethostname)>("gethostname")(name, size);
  if (static_cast<std::size_t>(std::snprintf(name, size, "%s", own)) < size) return 0;
  errno = ENAMETOOLONG;
  return -1;
}

extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints, addrinfo** result) {
  auto* const real = original<decltype(getaddrinfo)>("getaddrinfo");
  const char* folder = std::getenv("SANDBOX_DNS");
  const char* ownName = std::getenv("HOSTNAME");
  const char* ownAddress = std::getenv("SANDBOX_POD_IP");
  if (name == nullptr || folder == nullptr) return real(name, service, hints, result);

  if (ownName != nullptr && std::strcmp(name, ownName) == 0) return real(ownAddress, service, hints, result);
  std::array<char, 64> address{};
  return real(lookUp(folder, name, address) ? address.data() : name, service, hints, result);
}
