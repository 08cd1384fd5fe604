#include <iostream>

#include <CLI/CLI.hpp>

#include "base/clock.h"
#include "base/files.h"
#include "cli/plan.h"
#include "cli/simulate.h"

namespace {

using namespace trimtab;

Result<cli::Input> readInput(const std::string& path) {
  const auto text = readFile(path == "-" ? "/dev/stdin" : path);
  if (!text) return fail(text.error());
  return cli::Input{path == "-" ? "standard input" : path, *text};
}

Result<std::string> planFiles(const std::string& jobFile, const std::string& poolsFile, bool asJson) {
  const auto job = readInput(jobFile);
  const auto pools = poolsFile == jobFile ? job : readInput(poolsFile);
  if (!job || !pools) return fail((job ? pools : job).error());
  return cli::plan(*job, *pools, asJson, currentTime());
}

Result<std::string> simulateFile(const std::string& file, bool asJson, const std::string& svgFile) {
  const auto scenario = readInput(file);
  if (!scenario) return fail(scenario.error());
  const auto ledger = simulator::readScenario(scenario->text, scenario->name).map(simulator::simulate);
  if (!ledger) return fail(ledger.error());
  if (!svgFile.empty()) {
    if (const auto written = writeFile(svgFile, cli::timelineSvg(*ledger)); !written)
      return fail(written.error());
  }
  return asJson ? cli::ledgerJson(*ledger) : cli::ledgerSummary(*ledger);
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("Rightsizes GPU and TPU training jobs on Kubernetes.", "trimtab");
  app.set_version_flag("--version", TRIMTAB_VERSION);
  app.require_subcommand(1);

  std::string jobFile;
  std::string poolsFile;
  std::string format = "table";
  CLI::App* plan = app.add_subcommand("plan", "Rank a job's placements by cost to finish, with no cluster");
  plan->add_option("JOB", jobFile, "A file with one TrainingJob, or - for standard input")->required();
  plan->add_option("--pools", poolsFile, "A file of AcceleratorPools, or - for standard input")->required();
  plan->add_option("-o,--output", format, "The format")
      ->check(CLI::IsMember({"table", "json"}))
      ->capture_default_str();
  plan->footer("Example:\n  trimtab plan examples/llama-8b.yaml --pools examples/pools.yaml");
  std::string scenarioFile;
  std::string svgFile;
  CLI::App* simulate =
      app.add_subcommand("simulate", "Play a scenario through the operator's own logic, on virtual time");
  simulate->add_option("SCENARIO", scenarioFile, "A YAML or JSON file, or - for standard input")->required();
  simulate->add_option("-o,--output", format, "The format")
      ->check(CLI::IsMember({"table", "json"}))
      ->capture_default_str();
  simulate->add_option("--svg", svgFile, "Also draw a timeline into this file");
  simulate->footer("Example:\n  trimtab simulate examples/scenarios/deadline.yaml --svg timeline.svg");
  CLI11_PARSE(app, argc, argv);

  const bool asJson = format == "json";
  const auto output =
      *plan ? planFiles(jobFile, poolsFile, asJson) : simulateFile(scenarioFile, asJson, svgFile);
  if (!output) {
    std::cerr << output.error().message << '\n';
    return 1;
  }
  std::cout << *output;
  return 0;
}
