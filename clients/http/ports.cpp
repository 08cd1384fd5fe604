#include "clients/http/ports.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <random>

namespace trimtab::http {

Result<int> freeLoopbackPort() {
  constexpr unsigned kFirst = 12000;
  constexpr unsigned kCount = 20000;
  static std::atomic<unsigned> next = std::random_device()() % kCount;
  for (unsigned tries = 0; tries < kCount; ++tries) {
    const auto port = static_cast<std::uint16_t>(kFirst + next++ % kCount);
    const sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (probe < 0) break;
    const bool free = bind(probe, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
    close(probe);
    if (free) return port;
  }
  return fail("no free port on 127.0.0.1");
}

}  // namespace trimtab::http
