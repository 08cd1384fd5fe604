#include <iostream>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "base/files.h"
#include "sandbox/bring_up.h"
#include "sandbox/components.h"
#include "sandbox/stand_ins.h"

namespace {

using namespace trimtab;
using namespace trimtab::sandbox;

struct Options {
  std::string folder;
  std::string pools;
  std::string home;
  std::string name;
  std::string subject;
  std::string state;
  std::string zone;
  std::string ns = "default";
  std::string resource;
  int count = 0;
  bool audit = false;
  bool autopilot = false;
};

Result<> up(Layout& layout, const Options& options) {
  const bool usesExample = options.pools.empty() && options.home.empty();
  auto done = bringUp(layout, TRIMTAB_SOURCE_DIR,
                      {usesExample ? TRIMTAB_SOURCE_DIR "/examples/pools.yaml" : options.pools, options.audit,
                       options.autopilot, options.home, options.name});
  if (!done) return done;
  if (layout.isMember()) {
    std::cout << fmt::format(
        "The member {0} is up. Apply jobs and pools to the sandbox in {1}, with clusters: [{0}] and cluster: "
        "{0}.\n"
        "To look inside the member: kubectl --kubeconfig \"{2}\" get nodes,pods\n",
        options.name, layout.homeFolder(), layout.path("kubeconfig"));
    return {};
  }
  std::cout << fmt::format(
      "The sandbox is up. To use it:\n  export KUBECONFIG=\"{}\" PATH=\"{}:$PATH\"\n"
      "Prometheus: {}\nOperator metrics: {}/metrics\nLogs: {}\n",
      layout.path("kubeconfig"), layout.path("bin"), layout.url("prometheus"), layout.url("operator"),
      layout.path("logs"));
  return {};
}

Result<> run(const std::string& command, const Options& options) {
  Layout layout(options.folder);
  if (command == "up") return up(layout, options);
  if (command == "down") {
    bringDown(layout);
    return {};
  }
  if (auto loaded = layout.loadEndpoints(); !loaded) return loaded;
  if (command == "stand-ins") return runStandIns(layout);
  if (command == "stop") {
    stopComponent(layout, options.subject, 5s);
    return {};
  }
  if (command != "start") {
    const std::string name = command == "exceed" ? options.ns + "/" + options.subject : options.subject;
    const auto subject = command == "node-pools" ? readFile(name) : name;
    if (!subject) return fail(subject.error());
    const auto answer = sendOrder(
        layout, {command, *subject, options.state == "on", options.zone, options.count, options.resource});
    if (answer) std::cout << *answer;
    return outcomeOf(answer);
  }
  if (layout.isMember() && options.subject == "operator") return fail("a member has no operator of its own");
  const auto started = startComponent(layout, options.subject);
  return started ? waitUntilReady(layout, options.subject) : started;
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app("A local Kubernetes cluster with Trimtab, Prometheus, and stand-ins for GKE and its nodes.",
               "trimtab-sandbox");
  app.set_version_flag("--version", TRIMTAB_VERSION);
  app.require_subcommand(1);
  Options options;
  const auto add = [&](const char* name, const char* description) {
    CLI::App* command = app.add_subcommand(name, description);
    command->add_option("--dir", options.folder, "The sandbox's folder")->required();
    return command;
  };
  const CLI::IsMember onOrOff({"on", "off"});
  const CLI::IsMember component(
      {"etcd", "apiserver", "controller-manager", "scheduler", "prometheus", "operator"});

  CLI::App* up = add("up", "Start a sandbox, and return when the operator is ready");
  up->add_option("--pools", options.pools,
                 "A file of AcceleratorPools, in place of examples/pools.yaml, or of none for a member");
  up->add_flag("--audit", options.audit, "Log every ServiceAccount's requests to logs/audit.log");
  up->add_flag("--autopilot", options.autopilot, "Refuse what GKE Autopilot refuses");
  CLI::Option* join = up->add_option("--join", options.home,
                                     "Start no operator, and be a member of the sandbox in this folder");
  join->needs(up->add_option("--name", options.name, "The member's name")->needs(join));
  add("down", "Stop the sandbox and every pod in it");
  CLI::App* preempt = add("preempt", "Preempt a spot node, or the whole slice it belongs to");
  preempt->add_option("NODE", options.subject)->required();
  preempt->add_flag("--abrupt{on}", options.state,
                    "Give its pods no notice, and leave its Node to the next VM");
  const auto addSwitch = [&](const char* name, const char* subject, const char* description) {
    CLI::App* command = add(name, description);
    if (subject != nullptr) command->add_option(subject, options.subject)->required();
    command->add_option("STATE", options.state)->required()->check(onOrOff);
    return command;
  };
  addSwitch("partition", "NODE",
            "Cut a node off from the API server while its pods run on, or join it again");
  addSwitch("pressure", "NODE",
            "Put a node under disk pressure, so that it evicts its pods and rejects others");
  CLI::App* exceed = add("exceed", "Have a pod pass a limit of its own, so that it is OOM-killed or evicted");
  exceed->add_option("POD", options.subject)->required();
  exceed->add_option("RESOURCE", options.resource)
      ->required()
      ->check(CLI::IsMember({"memory", "ephemeral-storage"}));
  exceed->add_option("-n,--namespace", options.ns, "The pod's namespace");
  CLI::App* stockout =
      addSwitch("stockout", "POOL", "Make a pool unable, or able again, to supply new nodes");
  stockout->add_option("--zone", options.zone, "In this zone alone");
  stockout->add_option("--after", options.count, "Once it has this many there");
  addSwitch("quota", "POOL", "Refuse a pool's new nodes for want of quota")
      ->add_option("--after", options.count, "Once it has this many");
  addSwitch("drivers", "POOL", "While off, a pool's new nodes are Ready with no chips");
  addSwitch("cut", nullptr, "Cut the link from the operator to this member's API server, or mend it");
  addSwitch("outage", nullptr, "Make the GKE and Compute APIs fail, or work again");
  addSwitch("upgrade", nullptr, "Have GKE turn operations away, as it does during one of its own");
  addSwitch("slow", nullptr, "Keep GKE's operations pending");
  add("node-pools",
      "Create the node pools that a file of AcceleratorPools describes, and not those resources")
      ->add_option("FILE", options.subject)
      ->required();
  add("bill", "Print what the stand-in cloud charges for each pool so far");
  add("stop", "Stop one component")->add_option("COMPONENT", options.subject)->required()->check(component);
  add("start", "Start a component that was stopped or killed")
      ->add_option("COMPONENT", options.subject)
      ->required()
      ->check(component);
  add("stand-ins", "Run the stand-ins in the foreground; \"up\" does this")->group("");
  CLI11_PARSE(app, argc, argv);

  try {
    const auto done = run(app.get_subcommands().front()->get_name(), options);
    if (done) return 0;
    std::cerr << done.error().message << '\n';
  } catch (const std::filesystem::filesystem_error& error) {
    std::cerr << error.what() << '\n';
  }
  return 1;
}
