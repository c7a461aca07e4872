# Short names for the presets in CMakePresets.json.

JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
RULES ?= examples/rules.yaml
SOAK_SECONDS ?= 600

# $(call prepare,PRESET,PACKAGE GROUPS) installs what is missing, configures and builds.
define prepare
	@scripts/install-packages library program $(2)
	cmake --preset $(1)
	cmake --build --preset $(1) -j $(JOBS)
endef

.PHONY: build dev run install package test test-interop sanitize fuzz soak lint format bench clean

build:
	$(call prepare,release)

dev:
	$(call prepare,dev,test)

run: build
	build/ratewell serve --rules $(RULES)

install: build
	cmake --install build --prefix $(PREFIX)

package: build
	@scripts/install-packages package node
	cd build && cpack
	cmake --build build --target ratewell_portable
	scripts/package-server

test:
	$(call prepare,test,test)
	ctest --preset test

test-interop:
	$(call prepare,test,test interop package node)
	scripts/test-interop

sanitize:
	$(call prepare,asan,test)
	ctest --preset asan
	$(call prepare,tsan,test)
	ctest --preset tsan

fuzz:
	$(call prepare,fuzz,fuzz)
	ctest --preset fuzz

soak:
	$(call prepare,test,test)
	$(call prepare,fuzz,fuzz)
	scripts/soak $(SOAK_SECONDS)

lint:
	@scripts/install-packages library program test lint node
	cmake --preset test -B build/lint -D RATEWELL_BUILD_FUZZERS=ON -D CMAKE_CXX_COMPILER=clang++-19
	scripts/lint $(JOBS)

format:
	@scripts/install-packages lint
	git ls-files -co --exclude-standard '*.cpp' '*.hpp' | xargs clang-format-19 -i

bench:
	$(call prepare,test,test bench node)
	scripts/bench

clean:
	rm -rf build
