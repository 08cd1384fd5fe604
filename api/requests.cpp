#include "api/requests.h"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/quantity.h"

namespace trimtab::api {
namespace {

using Amount = std::pair<std::string, double>;

constexpr std::string_view kHostPort = "host port ";
constexpr double kMaxCount = 1e6;
constexpr double kRounding = 1e-6;

// YAML turns "cpu: 8" into a number.
double amountOf(const Json& amount) {
  return amount.is_number() ? amount.get<double>() : parseQuantity(textAt(amount, {})).value_or(0);
}

int countOf(const Json& amount) { return static_cast<int>(std::clamp(amountOf(amount), 0.0, kMaxCount)); }

bool isHostPort(const std::string& name) { return name.starts_with(kHostPort); }

const double* find(const Requests& requests, const std::string& name) {
  const auto found = std::ranges::lower_bound(requests.others, name, {}, &Amount::first);
  return found != requests.others.end() && found->first == name ? &found->second : nullptr;
}

double& entryFor(Requests& requests, const std::string& name, double initial = 0) {
  const auto found = std::ranges::lower_bound(requests.others, name, {}, &Amount::first);
  if (found != requests.others.end() && found->first == name) return found->second;
  return requests.others.emplace(found, name, initial)->second;
}

const Amount* firstMisfit(const Requests& requests, const Requests& room) {
  const auto misfit = std::ranges::find_if(requests.others, [&](const Amount& wanted) {
    const double* left = find(room, wanted.first);
    return left != nullptr && wanted.second > *left + kRounding;
  });
  return misfit == requests.others.end() ? nullptr : &*misfit;
}

// A limit stands in for a request that is absent.
Json askedIn(const Json& resources) {
  Json asked = Json::object();
  for (const char* kind : {"limits", "requests"}) {
    if (const Json& amounts = jsonAt(resources, {kind}); amounts.is_object()) asked.update(amounts);
  }
  return asked;
}

// On the host's network, every port that a container lists is a host port.
Requests hostPortsOf(const Json& container, bool hostNetwork) {
  Requests ports;
  for (const Json& each : itemsAt(container, {"ports"})) {
    if (const auto port = integerAt(each, {hostNetwork ? "containerPort" : "hostPort"}); port > 0)
      entryFor(ports, hostPort(port, textAt(each, {"protocol"})).others.front().first) = 1;
  }
  return ports;
}

}  // namespace

Requests Requests::operator+(const Requests& other) const {
  Requests sum{cpus + other.cpus, memoryBytes + other.memoryBytes, pods + other.pods, others};
  for (const auto& [name, amount] : other.others) entryFor(sum, name) += amount;
  return sum;
}

Requests Requests::operator-(const Requests& other) const {
  // A room with no pods left is told from one that does not list them by a count below zero.
  const int podsLeft = pods > other.pods || pods == 0 ? std::max(0, pods - other.pods) : -1;
  Requests left{cpus - other.cpus, memoryBytes - other.memoryBytes, podsLeft, others};
  for (const auto& [name, amount] : other.others) {
    if (isHostPort(name) || find(left, name) != nullptr) entryFor(left, name, 1) -= amount;
  }
  return left;
}

Requests Requests::atLeast(const Requests& other) const {
  Requests most{std::max(cpus, other.cpus), std::max(memoryBytes, other.memoryBytes),
                std::max(pods, other.pods), others};
  for (const auto& [name, amount] : other.others) {
    double& entry = entryFor(most, name);
    entry = std::max(entry, amount);
  }
  return most;
}

bool Requests::fitsIn(const Requests& room) const {
  return (cpus == 0 || cpus <= room.cpus + kRounding) &&
         (memoryBytes == 0 || memoryBytes <= room.memoryBytes) && room.pods >= 0 &&
         firstMisfit(*this, room) == nullptr;
}

bool Requests::needsDevices() const {
  return std::ranges::any_of(others, [](const Amount& each) {
    return !isHostPort(each.first) && each.first != "ephemeral-storage";
  });
}

std::string describe(const Requests& requests) {
  return fmt::format("{:.4g} CPUs and {:.4g} GiB", requests.cpus, requests.memoryBytes / kGibibyte);
}

std::string shortageOf(const Requests& requests, const Requests& room) {
  const Amount* misfit = firstMisfit(requests, room);
  if (misfit == nullptr) return "";
  const auto& [name, amount] = *misfit;
  if (isHostPort(name)) return name + ", which a DaemonSet uses on its nodes";
  const bool bytes = name == "ephemeral-storage" || name.starts_with("hugepages-");
  const auto text = [&](double value) {
    return bytes ? fmt::format("{:.4g} GiB", value / kGibibyte) : fmt::format("{:g}", value);
  };
  return fmt::format("{} of {}, and its nodes have {} to give", text(amount), name, text(*find(room, name)));
}

Requests amountsIn(const Json& resources) {
  Requests amounts{amountOf(jsonAt(resources, {"cpu"})), amountOf(jsonAt(resources, {"memory"})),
                   countOf(jsonAt(resources, {"pods"}))};
  if (!resources.is_object()) return amounts;
  for (const auto& [name, amount] : resources.items()) {
    const bool counted = name == "cpu" || name == "memory" || name == "pods" ||
                         name == resourceOf(Family::Gpu) || name == resourceOf(Family::Tpu);
    if (!counted && amountOf(amount) > 0) entryFor(amounts, name) = amountOf(amount);
  }
  return amounts;
}

Requests hostPort(std::int64_t port, const std::string& protocol) {
  return {.others = {{fmt::format("{}{}/{}", kHostPort, port, protocol.empty() ? "TCP" : protocol), 1}}};
}

Requests requestsOf(const Json& podSpec) {
  const bool hostNetwork = flagAt(podSpec, {"hostNetwork"});
  const auto askedBy = [](const Json& container) {
    return amountsIn(askedIn(jsonAt(container, {"resources"})));
  };
  Requests lasting;
  Requests peak{.pods = 1};
  for (const Json& container : itemsAt(podSpec, {"initContainers"})) {
    const Requests sum = lasting + askedBy(container);
    peak = peak.atLeast(sum);
    if (isSidecar(container)) lasting = sum.atLeast(hostPortsOf(container, hostNetwork));
  }
  for (const Json& container : itemsAt(podSpec, {"containers"}))
    lasting = (lasting + askedBy(container)).atLeast(hostPortsOf(container, hostNetwork));

  // The pod's own limit stands in for its request only if no container asks for that resource.
  Requests total = lasting.atLeast(peak).atLeast(amountsIn(jsonAt(podSpec, {"resources", "requests"})));
  const Requests limits = amountsIn(jsonAt(podSpec, {"resources", "limits"}));
  if (total.cpus == 0) total.cpus = limits.cpus;
  if (total.memoryBytes == 0) total.memoryBytes = limits.memoryBytes;
  return total + amountsIn(jsonAt(podSpec, {"overhead"}));
}

PodChips chipsOf(const Json& podSpec, Family family, const std::string& except) {
  const auto askedBy = [&](const Json& container) {
    return countOf(jsonAt(container, {"resources", "limits", resourceOf(family)}));
  };
  PodChips chips;
  for (const Json& container : itemsAt(podSpec, {"initContainers"})) {
    chips.initPeak = std::max(chips.initPeak, chips.lasting + askedBy(container));
    if (isSidecar(container)) chips.lasting = std::min<int>(chips.lasting + askedBy(container), kMaxCount);
  }
  for (const Json& container : itemsAt(podSpec, {"containers"})) {
    if (except.empty() || textAt(container, {"name"}) != except)
      chips.lasting = std::min<int>(chips.lasting + askedBy(container), kMaxCount);
  }
  return chips;
}

int chipsIn(const Json& resources) {
  return countOf(jsonAt(resources, {resourceOf(Family::Gpu)})) +
         countOf(jsonAt(resources, {resourceOf(Family::Tpu)}));
}

int chipsOf(const Json& podSpec) {
  int total = 0;
  for (const Family family : {Family::Gpu, Family::Tpu}) {
    const PodChips chips = chipsOf(podSpec, family, "");
    total += std::max(chips.lasting, chips.initPeak);
  }
  return total;
}

bool isSidecar(const Json& initContainer) { return textAt(initContainer, {"restartPolicy"}) == "Always"; }

}  // namespace trimtab::api
