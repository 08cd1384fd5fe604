// Kubernetes' own objects, cut down to what decisions need.
#pragma once

#include "api/node_pool.h"
#include "lifecycle/job_step.h"

namespace trimtab::controllers {

struct Pod {
  std::string space;
  std::string uid;
  lifecycle::PodView view;  // for a pod that is not a job's, only name, node, ended and deleteTime
  std::string jobUid;
  std::string jobLabel;
  std::string placeholderFor;
  std::string zone;  // that a placeholder asks for
  int chips = 0;
  api::Requests requests;
  bool daemon = false;  // runs on every node, and so keeps none

  // Whether its node must stay for it.
  bool isWorkload() const { return !view.ended && placeholderFor.empty() && (!daemon || chips > 0); }
  bool operator==(const Pod&) const = default;
};

struct Node {
  lifecycle::NodeView view;  // without what depends on its pods or its pool
  int chips = 0;
  bool up = false;  // its Ready condition alone

  bool sameAs(const Node& other) const;
};

Pod parsePod(const Json& object);
Node parseNode(const Json& object);

// The node pools that these nodes belong to, as far as labels tell.
std::vector<api::NodePoolFacts> nodePoolsOf(const std::vector<const Node*>& nodes);

}  // namespace trimtab::controllers
