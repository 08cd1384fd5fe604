#include "core/state/job_decision.h"

namespace trimtab::core {

std::string_view clusterOf(const JobAction& action, const api::JobStatus& status) {
  return std::visit(
      [&]<class Action>(const Action& each) -> std::string_view {
        if constexpr (requires { each.cluster; }) {
          return each.cluster;
        } else if constexpr (std::is_same_v<Action, CheckPod>) {
          return (each.forRequest ? status.capacityRequest : status.reservation)->placement.cluster;
        } else if constexpr (std::is_same_v<Action, CreateWorkload>) {
          return status.reservation->placement.cluster;
        } else if constexpr (std::is_same_v<Action, Launch> || std::is_same_v<Action, LimitAttempt> ||
                             std::is_same_v<Action, UngatePods>) {
          return status.attempts.back().placement.cluster;
        } else {
          return api::kLocalCluster;
        }
      },
      action);
}

}  // namespace trimtab::core
