BUILD := build
CMAKE_FLAGS ?=

.PHONY: build demo test chaos guards asan ubsan tsan lint format clean configure

build: configure  ## the three programs, and the tools the sandbox runs
	@scripts/install-cluster-tools.sh $(BUILD)/tools
	@cmake --build $(BUILD) --target trimtab trimtab-operator trimtab-sandbox

demo: build  ## one job's whole life, narrated from a local cluster
	@python3 examples/demo.py

test: build  ## unit tests, then end-to-end tests on a local cluster
	@scripts/install-frameworks.sh $(BUILD)/tools
	@cmake --build $(BUILD)
	@ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --parallel 3

chaos: build  ## 50 jobs on a local cluster that keeps breaking
	@PYTHONPATH=examples python3 bench/chaos.py

guards: configure  ## shows that the invariants' test fails without each guard
	@python3 scripts/check_guards.py $(BUILD)

asan ubsan tsan: configure  ## the tests under a sanitizer
	@scripts/install-cluster-tools.sh build/tools
	@scripts/install-frameworks.sh build/tools
	@cmake --preset $@ --log-level=WARNING
	@ln -sfn ../tools build/$@/tools
	@cmake --build --preset $@
	@ctest --preset $@

lint: configure
	@scripts/lint.sh $(BUILD)

format: configure
	@scripts/lint.sh $(BUILD) --fix

clean:
	rm -rf $(BUILD)

configure:
	@scripts/install-build-deps.sh
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS)
