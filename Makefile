BUILD := build
CMAKE_FLAGS ?=

.PHONY: build demo test lint format clean configure

build: configure  ## the three programs, and the tools the sandbox runs
	@scripts/install-cluster-tools.sh $(BUILD)/tools
	@cmake --build $(BUILD) --target trimtab trimtab-operator trimtab-sandbox

demo: build  ## one job's whole life, narrated from a local cluster
	@python3 examples/demo.py

test: build  ## unit tests, then end-to-end tests on a local cluster
	@cmake --build $(BUILD)
	@ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --parallel 2

lint: configure
	@scripts/lint.sh $(BUILD)

format: configure
	@scripts/lint.sh $(BUILD) --fix

clean:
	rm -rf $(BUILD)

configure:
	@scripts/install-build-deps.sh
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS)
