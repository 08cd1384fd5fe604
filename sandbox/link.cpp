#include "sandbox/link.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <future>
#include <list>

#include "base/threads.h"

namespace trimtab::sandbox {
namespace {

constexpr int kPollMilliseconds = 100;

// Calls bind() or connect() with a port on loopback.
bool attach(decltype(&connect) call, int socket, int port) {
  const sockaddr_in address{AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}};
  return call(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

void enable(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof on);
}

// Returns false once either side has closed.
bool pass(int from, int to) {
  std::array<char, 16384> buffer{};
  const auto count = read(from, buffer.data(), buffer.size());
  return count > 0 && send(to, buffer.data(), static_cast<std::size_t>(count), MSG_NOSIGNAL) == count;
}

}  // namespace

Result<> Link::open(int port, int serverPort) {
  const int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  enable(listener, SOL_SOCKET, SO_REUSEADDR);
  if (!attach(bind, listener, port) || listen(listener, SOMAXCONN) != 0) {
    close(listener);
    return fail("the link cannot listen on port " + std::to_string(port));
  }
  thread_ = std::jthread([=, this](const std::stop_token& stop) { accept(listener, serverPort, stop); });
  return {};
}

void Link::accept(int listener, int serverPort, const std::stop_token& stop) {
  std::list<std::future<void>> relays;
  while (!stop.stop_requested()) {
    relays.remove_if([](const auto& each) { return each.wait_for(0s) == std::future_status::ready; });
    pollfd waiting{listener, POLLIN};
    const int client =
        poll(&waiting, 1, kPollMilliseconds) > 0 ? accept4(listener, nullptr, nullptr, SOCK_CLOEXEC) : -1;
    if (client >= 0)
      relays.push_back(std::async(std::launch::async, &Link::relay, this, client, serverPort, stop));
  }
  close(listener);
}

void Link::relay(int client, int serverPort, const std::stop_token& stop) const {
  const int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  for (const int each : {client, server}) enable(each, IPPROTO_TCP, TCP_NODELAY);
  for (bool open = attach(connect, server, serverPort); open && !stop.stop_requested();) {
    std::array ends{pollfd{client, POLLIN}, pollfd{server, POLLIN}};
    poll(ends.data(), ends.size(), kPollMilliseconds);
    if (cut_) {
      sleepFor(std::chrono::milliseconds(kPollMilliseconds), stop);
      continue;
    }
    open = (ends[0].revents == 0 || pass(client, server)) && (ends[1].revents == 0 || pass(server, client));
  }
  close(client);
  close(server);
}

}  // namespace trimtab::sandbox
