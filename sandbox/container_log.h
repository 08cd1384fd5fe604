// A container's log, as containerd writes it and a kubelet serves it. The sources are containerd's
// internal/cri/io/logger.go, and pkg/logs/logs.go in k8s.io/cri-client.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"

namespace trimtab::sandbox {

struct LogQuery {
  std::optional<std::size_t> tailLines;
  std::optional<std::size_t> limitBytes;
  Time since;
  bool timestamps = false;
};

class ContainerLog {
 public:
  // The process appends its two streams to files whose names begin with `stem`.
  explicit ContainerLog(const std::string& stem) : streams_{{{stem + ".stdout"}, {stem + ".stderr"}}} {}

  const std::string& outputFile() const { return streams_[0].file; }
  const std::string& errorFile() const { return streams_[1].file; }

  // Takes in what has been written since. Each stream holds back an unfinished line until it has 16 KiB of
  // it, or until the container has `exited`.
  void collect(Time now, bool exited = false);
  std::string read(const LogQuery& query) const;

 private:
  struct Stream {
    std::string file;
    std::size_t offset = 0;
    std::string pending;
  };
  struct Record {
    Time at;
    std::string text;  // It lacks a line end if it is partial.
  };

  void add(Time at, std::string text);

  std::array<Stream, 2> streams_;
  std::vector<Record> records_;
  std::size_t bytes_ = 0;
};

}  // namespace trimtab::sandbox
