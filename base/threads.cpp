#include "base/threads.h"

#include <algorithm>
#include <csignal>

#include "base/clock.h"

namespace trimtab {
namespace {

sigset_t terminationSet() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  return signals;
}

}  // namespace

bool sleepFor(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  return !stop.stop_requested();
}

void Mailbox::post(Task task) {
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  arrived_.notify_one();
}

void Mailbox::runPending(Time deadline, const std::stop_token& stop) {
  std::deque<Task> pending;
  {
    std::unique_lock lock(mutex_);
    // The cap keeps kNever from overflowing the condition variable's finer clock.
    const Duration wait = std::clamp<Duration>(deadline - currentTime(), 0ms, 1h);
    arrived_.wait_for(lock, stop, wait, [&] { return !tasks_.empty(); });
    pending.swap(tasks_);
  }
  for (const Task& task : pending) task();
}

WorkerPool::WorkerPool(int threads) {
  for (int count = 0; count < threads; ++count) {
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

void WorkerPool::submit(Task task) {
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  arrived_.notify_one();
}

std::size_t WorkerPool::queued() const {
  const std::scoped_lock lock(mutex_);
  return tasks_.size();
}

void WorkerPool::work(const std::stop_token& stop) {
  while (true) {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, stop, [&] { return !tasks_.empty(); });
    if (stop.stop_requested()) return;
    const Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

TerminationSignals::TerminationSignals() {
  const sigset_t signals = terminationSet();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

void TerminationSignals::wait() const {
  const sigset_t signals = terminationSet();
  int received = 0;
  sigwait(&signals, &received);
}

}  // namespace trimtab
