# A thin door to the presets in CMakePresets.json.

JOBS ?= $(shell nproc)
RULES ?= examples/rules.yaml

.PHONY: build run test test-interop lint format sanitize bench clean

build:
	@scripts/install-packages build
	cmake --preset release
	cmake --build --preset release -j $(JOBS)

run: build
	build/ratewell serve --rules $(RULES)

test: check-test

test-interop:
	@scripts/install-packages build test
	cmake --preset test
	cmake --build --preset test -j $(JOBS)
	scripts/test-interop

sanitize: check-asan
	$(MAKE) check-tsan

check-%:
	@scripts/install-packages build test
	cmake --preset $*
	cmake --build --preset $* -j $(JOBS)
	ctest --preset $*

lint:
	@scripts/install-packages build test lint
	cmake --preset test
	scripts/lint $(JOBS)

format:
	@scripts/install-packages lint
	git ls-files -co --exclude-standard '*.cpp' '*.hpp' | xargs clang-format-19 -i

bench:
	@scripts/install-packages build test
	cmake --preset test
	cmake --build --preset test -j $(JOBS) --target batching_bench
	build/bench/batching_bench

clean:
	rm -rf build
