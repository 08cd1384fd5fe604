// The stand-in runs each pod that a real kubelet ran for tests/fixtures/kubelet, and must write the same
// status.
#include "sandbox/pod_run.h"

#include <filesystem>
#include <regex>
#include <thread>

#include <gtest/gtest.h>

#include "base/files.h"
#include "base/text.h"
#include "tests/support/resources.h"
#include "tests/support/servers.h"

namespace trimtab::sandbox {
namespace {

constexpr const char* kFixtures = TRIMTAB_SOURCE_DIR "/tests/fixtures/kubelet";

// Amounts differ between runs, and so does what the container runtime adds to these three errors.
std::string wordsOf(const Json& holder) {
  const std::string reason = textAt(holder, {"reason"});
  std::string message = textAt(holder, {"message"});
  if (reason == "StartError" || reason == "ErrImagePull" || reason == "ImagePullBackOff")
    message = split(message, ':').front();
  static const std::regex kAmount(R"(\d+Ki)");
  return reason + ": " + std::regex_replace(message, kAmount, "N");
}

Json essenceOfState(const Json& states) {
  Json essence = Json::object();
  for (const auto& [kind, state] : states.items()) {
    essence[kind] = {wordsOf(state), jsonAt(state, {"exitCode"}), timeAt(state, {"startedAt"}).has_value(),
                     timeAt(state, {"finishedAt"}).has_value()};
  }
  return essence;
}

// What a controller can tell from a status.
std::string essenceOf(const Json& status) {
  Json essence = {{"phase", status["phase"]}, {"why", wordsOf(status)}};
  for (const Json& condition : itemsAt(status, {"conditions"}))
    essence[textAt(condition, {"type"})] = {condition["status"], wordsOf(condition)};
  essence.erase("PodScheduled");  // The scheduler writes that one.
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Json& container : itemsAt(status, {list})) {
      Json& each = essence[list][textAt(container, {"name"})];
      for (const char* key : {"ready", "started", "restartCount"}) each[key] = container[key];
      for (const char* key : {"state", "lastState"}) each[key] = essenceOfState(jsonAt(container, {key}));
    }
  }
  return dumpJson(essence, 1);
}

// One pod's real processes, on a clock that only the test moves.
class Bench {
 public:
  explicit Bench(const Json& pod)
      : run([this](const std::string& path) { return lookUp(path); }, layout_, pod,
            {layout_.path("pod"), "127.0.0.2"}, now) {}

  void tick(Duration later = 0s) {
    now += later;
    run.tick(now);
  }

  void until(const std::function<bool()>& holds) {
    const auto deadline = std::chrono::steady_clock::now() + 60s;
    for (tick(); !holds(); tick()) {
      if (std::chrono::steady_clock::now() > deadline)
        throw std::runtime_error("stuck at " + dumpJson(run.status()));
      std::this_thread::sleep_for(2ms);
    }
  }

  std::string logOf(const std::string& container) const {
    return readFile(layout_.path("pod/" + container + ".stdout")).value_or("");
  }

  // The scripts print a line once they have set their traps.
  void start(const std::string& container = "trainer") {
    until([&] { return !logOf(container).empty(); });
  }

  void exit() {
    until([&] { return run.ended(); });
  }

  void end() {
    exit();
    run.cleanUp();
  }

  void outlast(Duration grace) {
    tick(grace - 1s);
    EXPECT_TRUE(run.running());
    tick(1s);
  }

 private:
  Result<Json> lookUp(const std::string& path) const {
    if (!objects.contains(path)) return fail(Error{"not found", 404});
    return objects.at(path);
  }

  test::TemporaryFolder folder_;
  Layout layout_{folder_.path()};

 public:
  std::map<std::string, Json> objects;  // by path
  Time now = Time() + 1000h;
  PodRun run;
};

void finishes(Bench& bench) { bench.end(); }
void waits(Bench& bench) { bench.tick(); }
void trains(Bench& bench) { bench.start(); }

void fillsItsDisk(Bench& bench) {
  bench.start();
  ASSERT_TRUE(bench.run.exceed("ephemeral-storage", bench.now));
  bench.tick(2s);
  bench.exit();
}

void isEvictedForItsLimit(Bench& bench) {
  fillsItsDisk(bench);
  bench.end();
}

void isEvictedForPressure(Bench& bench) {
  bench.start();
  bench.run.evictForDiskPressure(bench.now);
  bench.tick(2s);
  bench.end();
}

void isShutDown(Bench& bench) {
  bench.start();
  bench.run.stopForShutdown(bench.now);
  bench.end();
}

void losesItsVm(Bench& bench) {
  bench.start();
  bench.run.loseVm(bench.now);
  bench.exit();
}

void isRebooted(Bench& bench) {
  losesItsVm(bench);
  bench.end();
}

const std::map<std::string, void (*)(Bench&)> kCases{
    {"crashed", finishes},
    {"deleted-exit-0",
     [](Bench& bench) {
       bench.start();
       bench.run.stop(30s, bench.now);
       bench.end();
     }},
    {"deleted-killed",
     [](Bench& bench) {
       bench.start();
       bench.run.stop(3s, bench.now);
       bench.outlast(3s);
       bench.end();
     }},
    {"evicted-empty-dir-limit", isEvictedForItsLimit},
    {"evicted-node-pressure", isEvictedForPressure},
    {"evicted-node-pressure-exit-0", isEvictedForPressure},
    {"evicted-own-limit", isEvictedForItsLimit},
    {"evicted-own-limit-exit-0", isEvictedForItsLimit},
    {"evicted-own-limit-first-status", fillsItsDisk},
    {"init-failed", finishes},
    {"init-running",
     [](Bench& bench) {
       bench.start("fetch");
       bench.tick(24h);
     }},
    {"missing-command", finishes},
    {"missing-configmap-env", waits},
    {"missing-configmap-volume", waits},
    {"missing-image",
     [](Bench& bench) {
       bench.tick();
       bench.tick(1s);
     }},
    {"missing-image-first-pull", waits},
    {"missing-image-then-deleted",
     [](Bench& bench) {
       bench.tick();
       bench.run.stop(30s, bench.now);
       bench.end();
     }},
    {"missing-secret-env", waits},
    {"missing-secret-volume", waits},
    {"oom-killed",
     [](Bench& bench) {
       bench.tick();
       ASSERT_TRUE(bench.run.exceed("memory", bench.now));
       bench.end();
     }},
    {"power-cut", trains},
    {"rebooted", isRebooted},
    {"rebooted-first-status", losesItsVm},
    {"rebooted-without-chips",
     [](Bench& bench) {
       losesItsVm(bench);
       bench.run.readmitWithout("nvidia.com/gpu");
       bench.end();
     }},
    {"rejected-node-pressure", [](Bench& bench) { bench.run.rejectForDiskPressure(); }},
    {"shutdown-exit-0", isShutDown},
    {"shutdown-exit-143", isShutDown},
    {"shutdown-outlasted",
     [](Bench& bench) {
       bench.start();
       bench.run.stopForShutdown(bench.now);
       bench.tick(14s);
     }},
    {"sidecar-running", trains},
    {"sidecar-succeeded", finishes},
    {"succeeded", finishes},
    {"succeeded-then-deleted", finishes}};

Json recorded(const std::string& name) {
  return parseJson(readFile(std::string(kFixtures) + "/" + name + ".json").value()).value();
}

TEST(PodRun, WritesWhatTheRealKubeletWrote) {
  std::size_t compared = 0;
  for (const auto& file : std::filesystem::directory_iterator(kFixtures)) {
    const std::string name = file.path().stem();
    SCOPED_TRACE(name);
    ASSERT_TRUE(kCases.contains(name));
    const Json pod = recorded(name);
    Bench bench(pod);
    kCases.at(name)(bench);
    EXPECT_EQ(essenceOf(bench.run.status()), essenceOf(pod["status"]));
    ++compared;
  }
  EXPECT_EQ(compared, kCases.size());
}

TEST(PodRun, APodThatOutlastsAShutdownIsLostWithItsVm) {
  Bench bench(recorded("shutdown-outlasted"));
  bench.start();
  bench.run.stopForShutdown(bench.now);
  bench.outlast(15s);
  bench.end();
  EXPECT_TRUE(bench.run.lost());
  EXPECT_EQ(essenceOf(bench.run.status()), essenceOf(recorded("rebooted")["status"]));
}

TEST(PodRun, StartsOnceItsConfigMapAndSecretExist) {
  Bench bench(test::yaml(R"(
    metadata: {name: early, namespace: ns}
    spec:
      restartPolicy: Never
      volumes: [{name: data, secret: {secretName: keys}}]
      containers:
      - name: trainer
        image: none
        command: [sh, -c, 'cat /data/token; echo " $A_rate $B ${C-unset}"']
        volumeMounts: [{name: data, mountPath: /data}]
        envFrom: [{prefix: A_, configMapRef: {name: settings}}]
        env:
        - {name: B, valueFrom: {configMapKeyRef: {name: settings, key: epochs}}}
        - {name: C, valueFrom: {secretKeyRef: {name: absent, key: token, optional: true}}})"));
  bench.tick();
  EXPECT_EQ(bench.run.mountProblem(),
            R"(MountVolume.SetUp failed for volume "data" : secret "keys" not found)");

  bench.objects["/api/v1/namespaces/ns/secrets/keys"] = test::yaml("data: {token: c2VzYW1l}");
  Json& settings = bench.objects["/api/v1/namespaces/ns/configmaps/settings"] =
      test::yaml("data: {rate: low}");
  bench.tick(1s);
  EXPECT_EQ(bench.run.status()["containerStatuses"][0]["state"]["waiting"]["message"],
            "couldn't find key epochs in ConfigMap ns/settings");

  settings["data"]["epochs"] = "3";
  bench.tick(1s);
  bench.end();
  EXPECT_EQ(bench.logOf("trainer"), "sesame low 3 unset\n");
}

TEST(PodRun, ASidecarOutlivesTheTrainersSave) {
  Bench bench(test::yaml(R"(
    metadata: {name: pair, namespace: ns}
    spec:
      restartPolicy: Never
      initContainers:
      - name: sidecar
        image: none
        restartPolicy: Always
        command: [sh, -c, 'trap "cat saved; exit" TERM; echo up; sleep 86400 & wait']
      containers:
      - name: trainer
        image: none
        command: [sh, -c, 'trap "sleep 0.2; echo saved >saved; exit" TERM; echo up; sleep 86400 & wait'])"));
  bench.start("sidecar");
  bench.start();
  bench.run.stop(30s, bench.now);
  bench.end();
  EXPECT_EQ(bench.logOf("sidecar"), "up\nsaved\n");
}

}  // namespace
}  // namespace trimtab::sandbox
