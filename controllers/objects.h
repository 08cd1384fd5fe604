// Kubernetes' own objects, cut down to what decisions need.
#pragma once

#include "lifecycle/job_step.h"

namespace trimtab::controllers {

struct Pod {
  std::string space;
  std::string uid;
  lifecycle::PodView view;  // for a pod that is not a job's, only name, node, ended and deleteTime
  std::string jobUid;
  std::string jobLabel;
  std::string placeholderFor;
  int chips = 0;
  bool daemon = false;  // runs on every node, and so keeps none

  // Whether its node must stay for it.
  bool isWorkload() const { return !view.ended && placeholderFor.empty() && (!daemon || chips > 0); }
  bool operator==(const Pod&) const = default;
};

struct Node {
  lifecycle::NodeView view;  // without what depends on its pods or its pool
  Labels labels;
  int chips = 0;
  bool up = false;  // its Ready condition alone

  bool operator==(const Node&) const = default;
};

struct Namespace {
  std::string name;
  Labels labels;
};

struct PriorityClass {
  std::string name;
  int value = 0;
  bool isDefault = false;
};

PriorityClass parsePriorityClass(const Json& object);
Pod parsePod(const Json& object);
Node parseNode(const Json& object);
Namespace parseNamespace(const Json& object);

}  // namespace trimtab::controllers
