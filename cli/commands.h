// What each subcommand does with its flags. Each prints its output, and returns its exit code.
#pragma once

#include "cli/costs.h"
#include "cli/logs.h"
#include "cli/model_presets.h"
#include "cli/plan.h"
#include "cli/session.h"
#include "cli/smoke_plan.h"

namespace trimtab::cli {

// main.cpp describes each as a flag.
struct Arguments {
  std::string subject;  // a file, or a job's name
  std::string format;
  std::string poolsFile;
  std::string svgFile;
  std::string since;
  std::string until;
  std::string timeout;
  std::vector<std::string> by{"namespace"};
  PlanOptions plan;
  ModelQuestion model;
  LogsOptions logs;
  CostsOptions costs;
  SmokeOptions smoke;
  ClusterFlags cluster;

  bool asJson() const { return format == "json"; }
};

Result<int> runPlan(const Arguments& arguments);
Result<int> runSimulate(const Arguments& arguments);
Result<int> runConvert(const Arguments& arguments);
Result<int> runReport(Session& session, const Arguments& arguments);
Result<int> runCosts(Session& session, const Arguments& arguments);
Result<int> runExplain(Session& session, const Arguments& arguments);
Result<int> runLogs(Session& session, const Arguments& arguments);
Result<int> runDoctor(Session& session, const Arguments& arguments);
Result<int> runWait(Session& session, const Arguments& arguments);

}  // namespace trimtab::cli
