// What a pod takes of its node, added up as the Kubernetes scheduler does.
#pragma once

#include "api/common.h"

namespace trimtab::api {

// A pod's share of its node, or what a node has to give. Chips are counted apart from this.
struct Requests {
  double cpus = 0;
  double memoryBytes = 0;
  int pods = 0;
  // These are ephemeral storage, huge pages, extended resources and host ports, sorted by name. A node has
  // one of each host port without listing it.
  std::vector<std::pair<std::string, double>> others;

  Requests operator+(const Requests& other) const;
  // Whatever this does not list stays unlisted, apart from host ports.
  Requests operator-(const Requests& other) const;
  Requests atLeast(const Requests& other) const;
  // A resource that the room does not list is left to the scheduler, as its device plugin may yet start.
  bool fitsIn(const Requests& room) const;
  // Whether it asks for a resource that only some nodes have.
  bool needsDevices() const;
  bool operator==(const Requests&) const = default;
};

// "8 CPUs and 32 GiB".
std::string describe(const Requests& requests);
// Describes the first of the `others` that does not fit, or returns an empty string.
std::string shortageOf(const Requests& requests, const Requests& room);

// Reads a list of resources, such as a node's allocatable ones.
Requests amountsIn(const Json& resources);
// Adds up a pod's requests over its containers, init containers, sidecars and overhead.
Requests requestsOf(const Json& podSpec);
// Returns the host port as a request.
Requests hostPort(std::int64_t port, const std::string& protocol = "");

// The chips that a pod's containers take. Its init containers run before the others, so they count apart.
struct PodChips {
  int lasting = 0;
  int initPeak = 0;

  bool operator==(const PodChips&) const = default;
};

// Counts the chips of one family, and leaves out the container named `except`.
PodChips chipsOf(const Json& podSpec, Family family, const std::string& except);
// These count GPUs and TPU chips together, in a list of resources and in a whole pod.
int chipsIn(const Json& resources);
int chipsOf(const Json& podSpec);

// Whether the init container is a native sidecar, which goes on running beside the others.
bool isSidecar(const Json& initContainer);

}  // namespace trimtab::api
