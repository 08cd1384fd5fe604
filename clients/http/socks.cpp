#include "clients/http/socks.h"

#include <array>
#include <functional>
#include <mutex>
#include <tuple>
#include <utility>

#include <boost/asio.hpp>
#include <fmt/core.h>
#include <pplx/threadpool.h>

#include "base/time.h"

namespace trimtab::http {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using Status = boost::system::error_code;

constexpr auto kConnectTimeout = 30s;

constexpr char kVersion = 5;
constexpr char kNoLogin = 0;
constexpr char kConnect = 1;
constexpr char kIpv4 = 1;
constexpr char kName = 3;
constexpr char kIpv6 = 4;

// A name is left for the proxy to resolve, as it may exist only on the far side.
std::string connectRequest(const std::string& host, int port) {
  std::string request{kVersion, kConnect, 0};
  const auto append = [&](char type, const auto& bytes) {
    (request += type).append(bytes.begin(), bytes.end());
  };
  Status notAnAddress;
  const auto address = asio::ip::make_address(host, notAnAddress);
  if (notAnAddress) {
    if (host.size() > 255) throw std::invalid_argument("the host's name is too long");
    append(kName, static_cast<char>(host.size()) + host);
  } else if (address.is_v4()) {
    append(kIpv4, address.to_v4().to_bytes());
  } else {
    append(kIpv6, address.to_v6().to_bytes());
  }
  return request + static_cast<char>(port / 256) + static_cast<char>(port % 256);
}

}  // namespace

// Every handler of a listener and its connections runs on the acceptor's strand.
struct SocksForwarder::Listener : std::enable_shared_from_this<Listener> {
  Listener(Proxy through, std::string connect) : proxy(std::move(through)), request(std::move(connect)) {}

  void accept();

  const Proxy proxy;
  const std::string request;
  tcp::acceptor acceptor{asio::make_strand(crossplat::threadpool::shared_instance().service()),
                         {asio::ip::address_v4::loopback(), 0}};
  const int port = acceptor.local_endpoint().port();
  std::mutex mutex;  // guards `failure`
  std::string failure;
};

// It lives for as long as a handler holds it.
class SocksForwarder::Connection : public std::enable_shared_from_this<Connection> {
  // Makes a handler that goes on to `next` unless its step has failed.
  template <class Next>
  auto then(const Next& next) {
    return [self = shared_from_this(), next](const Status& error, const auto& result) {
      error ? self->close(error.message()) : next(result);
    };
  }

 public:
  Connection(std::shared_ptr<Listener> listener, tcp::socket client)
      : listener_(std::move(listener)), client_(std::move(client)) {}

  void start() {
    timer_.async_wait([self = shared_from_this()](const Status& cancelled) {
      if (!cancelled) self->close("it did not answer in time");
    });
    resolver_.async_resolve(
        listener_->proxy.host, std::to_string(listener_->proxy.port), then([this](const auto& addresses) {
          asio::async_connect(proxy_, addresses, then([this](const auto& /*address*/) { greet(); }));
        }));
  }

 private:
  using Buffer = std::array<char, 16384>;

  // Sends `message`, then reads `size` bytes into `down_`.
  void exchange(std::string message, std::size_t size, const std::function<void()>& next) {
    message_ = std::move(message);
    asio::async_write(proxy_, asio::buffer(message_), then([this, size, next](std::size_t /*sent*/) {
                        asio::async_read(proxy_, asio::buffer(down_, size),
                                         then([next](std::size_t /*read*/) { next(); }));
                      }));
  }

  void greet() {
    exchange({kVersion, 1, kNoLogin}, 2, [this] {
      if (down_[0] != kVersion || down_[1] != kNoLogin) return close("it wants a login, or is not SOCKS5");
      // The reply ends with an address and a port, and its first five bytes tell how long those are.
      exchange(listener_->request, 5, [this] {
        if (down_[1] != 0)
          return close(fmt::format("it could not reach the server (SOCKS5 reply {})", int{down_[1]}));
        const std::size_t restOfIp = down_[3] == kIpv4 ? 3 : 15;
        const std::size_t rest = down_[3] == kName ? static_cast<unsigned char>(down_[4]) : restOfIp;
        exchange("", rest + 2, [this] { join(); });
      });
    });
  }

  void join() {
    settled_ = true;
    timer_.cancel();
    Status ignored;
    for (tcp::socket* end : {&client_, &proxy_}) std::ignore = end->set_option(tcp::no_delay(true), ignored);
    copy(client_, proxy_, up_);
    copy(proxy_, client_, down_);
  }

  void copy(tcp::socket& from, tcp::socket& to, Buffer& buffer) {
    const std::function<void(std::size_t)> again = [&](std::size_t /*sent*/) { copy(from, to, buffer); };
    from.async_read_some(asio::buffer(buffer), then([&, again](std::size_t size) {
                           asio::async_write(to, asio::buffer(buffer, size), then(again));
                         }));
  }

  void close(const std::string& reason) {
    if (!std::exchange(settled_, true)) {
      const std::scoped_lock lock(listener_->mutex);
      listener_->failure = reason;
    }
    timer_.cancel();
    Status ignored;
    for (tcp::socket* end : {&client_, &proxy_}) std::ignore = end->close(ignored);
  }

  std::shared_ptr<Listener> listener_;
  tcp::socket client_;
  tcp::socket proxy_{client_.get_executor()};
  tcp::resolver resolver_{client_.get_executor()};
  asio::steady_timer timer_{client_.get_executor(), kConnectTimeout};
  bool settled_ = false;  // whether connecting has succeeded or failed
  std::string message_;
  Buffer up_{};
  Buffer down_{};
};

void SocksForwarder::Listener::accept() {
  acceptor.async_accept([self = shared_from_this()](const Status& error, tcp::socket client) {
    if (!error) std::make_shared<Connection>(self, std::move(client))->start();
    if (self->acceptor.is_open()) self->accept();
  });
}

SocksForwarder::SocksForwarder(const Proxy& proxy, const std::string& host, int port)
    : listener_(std::make_shared<Listener>(proxy, connectRequest(host, port))) {
  asio::post(listener_->acceptor.get_executor(), [listener = listener_] { listener->accept(); });
}

SocksForwarder::~SocksForwarder() {
  asio::post(listener_->acceptor.get_executor(), [listener = listener_] { listener->acceptor.close(); });
}

int SocksForwarder::localPort() const { return listener_->port; }

std::string SocksForwarder::takeFailure() {
  const std::scoped_lock lock(listener_->mutex);
  return std::exchange(listener_->failure, {});
}

}  // namespace trimtab::http
