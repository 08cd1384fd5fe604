#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>

#include <fmt/core.h>

#include "base/text.h"

namespace trimtab {
namespace {

std::vector<std::string> environmentOf(const Command& command) {
  std::vector<std::string> entries;
  entries.reserve(command.environment.size());
  for (const auto& [name, value] : command.environment) entries.push_back(fmt::format("{}={}", name, value));
  for (char** entry = environ; command.inheritEnvironment && *entry != nullptr; ++entry) {
    if (!command.environment.contains(split(*entry, '=').front())) entries.emplace_back(*entry);
  }
  return entries;
}

std::vector<char*> pointersTo(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

Result<pid_t> spawn(const Command& command, int output, int errors) {
  if (command.arguments.empty()) return fail("no command to run");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  if (!command.directory.empty()) posix_spawn_file_actions_addchdir_np(&actions, command.directory.c_str());

  // A child inherits blocked and ignored signals, and would then never see SIGTERM.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  auto arguments = command.arguments;
  auto environment = environmentOf(command);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, arguments.front().c_str(), &actions, &attributes,
                                 pointersTo(arguments).data(), pointersTo(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return fail(fmt::format("cannot run {}: {}", arguments.front(), std::strerror(error)));
  return pid;
}

// Reads both pipes to their end, and closes them. False if the time ran out first.
bool drain(std::array<pollfd, 2> pipes, std::array<std::string, 2>& texts, Duration timeout) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  while ((pipes[0].fd >= 0 || pipes[1].fd >= 0) && std::chrono::steady_clock::now() < deadline) {
    if (poll(pipes.data(), pipes.size(), 100) <= 0) continue;
    for (std::size_t index = 0; index < pipes.size(); ++index) {
      if (pipes[index].revents == 0) continue;
      std::array<char, 4096> buffer{};
      const auto size = read(pipes[index].fd, buffer.data(), buffer.size());
      if (size > 0) {
        texts[index].append(buffer.data(), static_cast<std::size_t>(size));
      } else {
        close(std::exchange(pipes[index].fd, -1));
      }
    }
  }
  for (const pollfd& pipe : pipes) {
    if (pipe.fd >= 0) close(pipe.fd);
  }
  return pipes[0].fd < 0 && pipes[1].fd < 0;
}

}  // namespace

Result<pid_t> startProcess(const Command& command, const std::string& logFile, const std::string& errorFile) {
  const auto append = [](const std::string& file) {
    return open(file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
  };
  const int log = append(logFile);
  const int errors = append(errorFile.empty() ? logFile : errorFile);
  auto pid = log < 0 || errors < 0 ? fail(fmt::format("cannot write {}: {}", logFile, std::strerror(errno)))
                                   : spawn(command, log, errors);
  close(log);
  close(errors);
  return pid;
}

Result<std::string> runProcess(const Command& command, Duration timeout) {
  std::array<int, 2> output{-1, -1};
  std::array<int, 2> errors{-1, -1};
  const bool piped = pipe2(output.data(), O_CLOEXEC) == 0 && pipe2(errors.data(), O_CLOEXEC) == 0;
  const auto pid = piped ? spawn(command, output[1], errors[1]) : fail("out of file descriptors");
  close(output[1]);
  close(errors[1]);
  std::array<std::string, 2> texts;
  const bool inTime = drain({{{output[0], POLLIN, 0}, {errors[0], POLLIN, 0}}}, texts, timeout);
  if (!pid) return fail(pid.error());

  if (!inTime) kill(-*pid, SIGKILL);
  int status = 0;
  waitpid(*pid, &status, 0);
  const std::string& program = command.arguments.front();
  if (!inTime) return fail(fmt::format("{} did not finish within {}", program, formatDuration(timeout)));
  if (const int code = exitCodeOf(status); code != 0) {
    return fail(fmt::format("{} exited with {}: {}", program, code, trim(texts[1])));
  }
  return texts[0];
}

int exitCodeOf(int waitStatus) {
  return WIFEXITED(waitStatus) ? WEXITSTATUS(waitStatus) : 128 + WTERMSIG(waitStatus);
}

}  // namespace trimtab
