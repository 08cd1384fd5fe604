// The few ways in which threads wait for each other here.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "base/time.h"

namespace trimtab {

using Task = std::function<void()>;

// False if a stop was requested before the time was up.
bool sleepFor(Duration duration, const std::stop_token& stop);

// Carries tasks from any thread to the one that owns some state.
class Mailbox {
 public:
  void post(Task task);
  // Waits for a task, the deadline or a stop, then runs every task that has arrived.
  void runPending(Time deadline, const std::stop_token& stop);

 private:
  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<Task> tasks_;
};

// A fixed number of threads. Destruction waits for running tasks and drops queued ones.
class WorkerPool {
 public:
  explicit WorkerPool(int threads);
  void submit(Task task);
  std::size_t queued() const;

 private:
  void work(const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<Task> tasks_;
  std::vector<std::jthread> threads_;
};

// Construct before any thread starts, so that SIGTERM and SIGINT reach only wait().
class TerminationSignals {
 public:
  TerminationSignals();
  void wait() const;
};

}  // namespace trimtab
