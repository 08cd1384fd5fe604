#include "tests/support/servers.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include <fmt/core.h>

#include "base/files.h"

namespace trimtab::test {

namespace fs = std::filesystem;

TemporaryFolder::TemporaryFolder() : path_(fs::temp_directory_path() / "trimtab-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

TemporaryFolder::~TemporaryFolder() { fs::remove_all(path_); }

std::string TemporaryFolder::write(const std::string& name, const std::string& content) const {
  std::string file = fs::path(path_) / name;
  if (const auto written = writeFile(file, content); !written)
    throw std::runtime_error(written.error().message);
  if (content.starts_with("#!")) fs::permissions(file, fs::perms::owner_all);
  return file;
}

ScriptedServer::Reply ScriptedServer::whole(int status, const std::string& body, const std::string& headers) {
  return {fmt::format("HTTP/1.1 {} X\r\nConnection: close\r\n{}Content-Length: {}\r\n\r\n{}", status, headers,
                      body.size(), body)};
}

ScriptedServer::Reply ScriptedServer::stream(const std::vector<std::string>& chunks, bool thenHang) {
  std::string bytes = "HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n";
  for (const std::string& chunk : chunks) bytes += fmt::format("{:x}\r\n{}\r\n", chunk.size(), chunk);
  return {thenHang ? bytes : bytes + "0\r\n\r\n", thenHang};
}

ScriptedServer::ScriptedServer(std::deque<Reply> replies)
    : replies_(std::move(replies)), listener_(socket(AF_INET, SOCK_STREAM, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener_, generic, size) != 0 || listen(listener_, 16) != 0 ||
      getsockname(listener_, generic, &size) != 0) {
    throw std::runtime_error("cannot listen on loopback");
  }
  url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
  thread_ = std::thread([this] { serve(); });
}

ScriptedServer::~ScriptedServer() {
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
}

void ScriptedServer::serve() {
  std::vector<int> connections;
  for (int connection = 0; (connection = accept(listener_, nullptr, nullptr)) >= 0;) {
    connections.push_back(connection);
    std::string request;
    std::array<char, 4096> buffer{};
    for (ssize_t size = 1; size > 0 && request.find("\r\n\r\n") == std::string::npos;) {
      size = read(connection, buffer.data(), buffer.size());
      request.append(buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
    }
    const std::scoped_lock lock(mutex_);
    requests_.push_back(request);
    arrived_.notify_all();
    if (replies_.empty()) continue;
    send(connection, replies_.front().bytes.data(), replies_.front().bytes.size(), MSG_NOSIGNAL);
    if (!replies_.front().thenHang) shutdown(connection, SHUT_WR);
    replies_.pop_front();
  }
  for (const int connection : connections) close(connection);
}

std::vector<std::string> ScriptedServer::requests(std::size_t count) {
  std::unique_lock lock(mutex_);
  if (!arrived_.wait_for(lock, 60s, [&] { return requests_.size() >= count; }))
    throw std::runtime_error("too few requests came");
  return requests_;
}

}  // namespace trimtab::test
