// Servers and folders that exist for the length of a test.
#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "clients/http/http.h"

namespace trimtab::test {

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }
  // Returns the file's path. A script is made executable.
  std::string write(const std::string& name, const std::string& content) const;

 private:
  std::string path_;
};

// Speaks raw HTTP on loopback, so that it can misbehave. Each connection gets the next reply; once
// they are used up, connections stay open and silent.
class ScriptedServer {
 public:
  struct Reply {
    std::string bytes;
    bool thenHang = false;
  };
  static Reply whole(int status, const std::string& body, const std::string& headers = "");
  static Reply stream(const std::vector<std::string>& chunks, bool thenHang = false);

  explicit ScriptedServer(std::deque<Reply> replies);
  ScriptedServer(const ScriptedServer&) = delete;
  ScriptedServer& operator=(const ScriptedServer&) = delete;
  ~ScriptedServer();

  const std::string& url() const { return url_; }
  // The heads of the requests so far, once there are at least `count`.
  std::vector<std::string> requests(std::size_t count);

 private:
  void serve();

  std::deque<Reply> replies_;
  int listener_;
  std::string url_;
  std::mutex mutex_;
  std::condition_variable arrived_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

// Answers in process, and keeps what it was asked.
class RecordingClient final : public http::HttpClient {
 public:
  explicit RecordingClient(http::Handler answer) : handler(std::move(answer)) {}
  Result<http::Response> send(const http::Request& request, const http::Transfer& /*transfer*/) override {
    requests.push_back(request);
    return handler(request);
  }

  http::Handler handler;
  std::vector<http::Request> requests;
};

}  // namespace trimtab::test
