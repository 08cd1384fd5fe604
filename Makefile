BUILD := build
CMAKE_FLAGS ?=
PREFIX ?= /usr/local
IMAGE ?= trimtab-operator:0.1.0
RELEASED := 00b0d70
PYTHON := PYTHONPATH=examples:tests/e2e TRIMTAB_BIN=$(abspath $(BUILD))/bin python3

.PHONY: build demo demo-picture test install image package release-test upgrade-test kubelet-test bench soak chaos \
  guards fuzz asan ubsan tsan generate lint format clean configure programs test-tools

build: programs  ## the three programs, and the tools the sandbox runs
	@scripts/install-cluster-tools.sh $(BUILD)/tools
	@cmake --build $(BUILD) --target trimtab-sandbox

demo: build  ## one job's whole life, narrated from a local cluster
	@$(PYTHON) examples/demo.py

demo-picture: build  ## runs the demo, and draws docs/demo.svg from the finished job's status
	@$(PYTHON) examples/demo.py --record $(BUILD)/demo.json
	@$(PYTHON) examples/demo_picture.py $(BUILD)/demo.json docs/demo.svg

test: build test-tools  ## unit tests, then end-to-end tests on a local cluster
	@cmake --build $(BUILD)
	@ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --parallel 3

install: programs  ## the CLI, the operator and the chart, under PREFIX
	@cmake --install $(BUILD) --prefix $(PREFIX)

image:  ## the operator's image, as IMAGE, for PLATFORM; BASE names another Debian 12 image to build on
	@scripts/build-image.sh $(IMAGE) "$(BASE)" "$(PLATFORM)"

package: build  ## a .deb, a tarball and the chart, in build/packages
	@cpack --config $(BUILD)/CPackConfig.cmake
	@$(BUILD)/tools/bin/helm package charts/trimtab --destination $(BUILD)/packages

release-test: build  ## builds the image, and installs from a git URL, and runs a job with each; needs root
	@$(PYTHON) tests/release/check_release.py --verbose

upgrade-test: build  ## upgrades a local cluster from the released commit, with jobs in every phase
	@scripts/build-release.sh $(RELEASED) $(BUILD)/released/$(RELEASED)
	@TRIMTAB_RELEASED=$(abspath $(BUILD))/released/$(RELEASED) $(PYTHON) tests/upgrade/check_upgrade.py --verbose

kubelet-test: build  ## the operator and its jobs under a real kubelet, in QEMU guests; ONLY names one class or test
	@scripts/build-guest.sh $(BUILD)/kubelet
	@TRIMTAB_GUEST=$(abspath $(BUILD))/kubelet $(PYTHON) tests/kubelet/check_kubelet.py --verbose $(ONLY)

bench: build  ## the figures of docs/reference/performance.md, soak aside
	@$(PYTHON) bench/starts.py
	@$(PYTHON) bench/scale.py
	@$(PYTHON) bench/long_queue.py
	@$(PYTHON) bench/simulated_queue.py
	@$(PYTHON) bench/removal.py
	@$(PYTHON) bench/report.py
	@$(PYTHON) bench/ledger.py

soak: build  ## 20,000 short jobs
	@$(PYTHON) bench/soak.py

chaos: build  ## 50 jobs on a local cluster that keeps breaking, and then moves between two whose link is cut
	@$(PYTHON) bench/chaos.py
	@$(PYTHON) bench/chaos_clusters.py

guards: configure  ## shows that the invariants' test fails without each guard
	@python3 scripts/check_guards.py $(BUILD)

fuzz: configure  ## libFuzzer on the parsers, for FUZZ_SECONDS each
	@scripts/fuzz.sh $(BUILD)/fuzz $(FUZZ_SECONDS)

asan ubsan tsan: configure test-tools  ## the tests under a sanitizer
	@cmake --preset $@ --log-level=WARNING
	@ln -sfn $(abspath $(BUILD))/tools build/$@/tools
	@cmake --build --preset $@
	@ctest --preset $@

generate:  ## the dashboards and the API reference
	@scripts/dashboards.sh
	@scripts/api-reference.sh

lint: configure
	@scripts/lint.sh $(BUILD)

format: configure
	@scripts/lint.sh $(BUILD) --fix

clean:
	rm -rf $(BUILD)

configure:
	@scripts/install-build-deps.sh
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS)

programs: configure
	@cmake --build $(BUILD) --target trimtab trimtab-operator

test-tools:
	@scripts/install-cluster-tools.sh $(BUILD)/tools
	@scripts/install-test-tools.sh $(BUILD)/tools
