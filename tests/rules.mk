# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Building the test programs, and the targets that run them through tests/run.
# See Documentation/testing.rst.

TESTS ?=
DURATION ?= 60
# The guests' --dma: iommu, bounce or direct.
export DMA ?=
# Where another UCX and libfabric are installed, for the tests of "rdmareg run".
ifdef HPC_PREFIX
export RDMAREG_TEST_HPC_PREFIX := $(abspath $(HPC_PREFIX))
endif

SELFTESTS := $(call programs,tests/selftests,$(B)/tests/selftests)
SELFTESTS += $(call programs,tests/tools,$(B)/tests/tools)
STRESS := $(call programs,tests/stress,$(B)/tests/stress)
ADOPTION := $(call programs,tests/adoption,$(B)/tests/adoption)
INTEROP := $(call programs,tests/interop,$(B)/tests/interop)
BENCH := $(call programs,tests/bench,$(B)/tests/bench)
BENCH_CACHES := $(call programs,tests/bench/caches,$(B)/tests/bench/caches)
BENCH_HOST := $(call programs,tests/bench/host,$(B)/tests/bench/host)
BENCH_CALLERS := $(call programs,tests/bench/callers,$(B)/tests/bench/callers)
DEMO := $(call programs,tests/demo,$(B)/tests/demo)
DEMO_MPI := $(call programs,tests/demo/mpi,$(B)/tests/demo/mpi)
FUZZ_HOST := $(call programs,tests/fuzz/host,$(B)/tests/fuzz/host)
FUZZ_GUEST := $(call programs,tests/fuzz/guest,$(B)/tests/fuzz/guest)
HARNESS := build/kselftest/kselftest_harness.h

.PHONY: test-programs stress-programs demo-programs bench-programs fuzz-programs programs-32

test-programs: user-programs $(SELFTESTS) $(INTEROP) $(DEMO) installed-programs
stress-programs: test-programs $(STRESS)
demo-programs: user-programs $(DEMO) $(DEMO_MPI) $(INTEROP)
bench-programs: user-programs $(BENCH) $(BENCH_CACHES) $(BENCH_HOST) $(BENCH_CALLERS)
fuzz-programs: $(FUZZ_HOST) $(FUZZ_GUEST)
ifeq ($(B),build)
test-programs: fuzz-programs $(ADOPTION)
endif

include tests/docs/rules.mk
include tests/preload/rules.mk

# Compiling

$(B)/obj/tests/selftests/%.o $(B)/obj/tests/stress/%.o: \
	INCLUDES += -isystem $(dir $(HARNESS))
# An interop program shares no code with rdmareg, not even a header.
$(B)/obj/tests/interop/%.o: INCLUDES :=

ifdef COVERAGE
$(B)/obj/tests/%.o: BASE_CFLAGS += -DCOVERAGE
$(SELFTESTS): LDFLAGS += -Wl,--wrap=_exit
endif

$(call objects,tests/selftests) $(call objects,tests/selftests/lib): $(HARNESS)
$(call objects,tests/stress) $(call objects,tests/stress/lib): $(HARNESS)

$(HARNESS):
	@mkdir -p $(@D)
	@tools=$$(tools/vm/fetch tools) && cp "$$tools"/kselftest*.h $(@D)

# Linking

$(SELFTESTS): $(B)/%: $(B)/obj/%.o $(call objects,tests/selftests/lib) $(CACHE)
	$(call link,$(call use_libs,../..))

# This one gives orders to the fuzzer's mock target.
$(B)/tests/selftests/disk_keys: $(call objects,tests/fuzz/lib) \
	$(addprefix $(B)/obj/tests/fuzz/guest/lib/,link.o mock.o)

$(STRESS): $(B)/%: $(B)/obj/%.o $(call objects,tests/stress/lib) \
		$(call objects,tests/selftests/lib) $(CACHE)
	$(call link,$(call use_libs,../..))

$(B)/tests/adoption/ucx: PEER_LIBS := -lucp -lucs
$(B)/tests/adoption/libfabric: PEER_LIBS := -lfabric
$(B)/tests/adoption/mpi: PEER_LIBS := -lmpi
$(ADOPTION): $(B)/%: $(B)/obj/%.o $(call objects,tests/adoption/lib) $(LIB) \
		$(patsubst %,$(B)/obj/tests/selftests/lib/%.o, \
			actor buffer changes check process rig site)
	$(call link,$(PEER_LIBS) $(call use_lib,../..) -libverbs)

$(INTEROP): $(B)/%: $(B)/obj/%.o $(call objects,tests/interop/lib)
	$(call link,$(VERBS))

$(BENCH): $(B)/%: $(B)/obj/%.o $(call objects,tests/bench/lib) $(CACHE)
	$(call link,$(call use_libs,../..))

$(B)/tests/bench/caches/ucx: PEER_LIBS := -lucs -lucm
$(B)/tests/bench/caches/libfabric: PEER_LIBS := -lfabric
$(BENCH_CACHES): $(B)/%: $(B)/obj/%.o $(call objects,tests/bench/caches/lib) \
		$(call objects,tests/bench/lib) $(CACHE)
	$(call link,$(PEER_LIBS) $(call use_libs,../../..))

$(BENCH_HOST): $(B)/%: $(B)/obj/%.o $(call objects,tests/bench/host/lib) \
		$(B)/obj/tests/bench/caches/ucx.o $(call objects,tests/bench/lib) $(CACHE)
	$(call link,-lucs -lucm $(call use_libs,../../..))

$(BENCH_CALLERS): $(B)/%: $(B)/obj/%.o $(addprefix $(B)/obj/tests/bench/lib/,measure.o setup.o)
	$(call link,-lucp -lucs)

$(B)/obj/tests/demo/mpi/%.o: INCLUDES = $(shell mpicc.openmpi --showme:compile)
$(DEMO_MPI): $(B)/%: $(B)/obj/%.o
	$(call link,$(shell mpicc.openmpi --showme:link))

$(DEMO): $(B)/%: $(B)/obj/%.o $(call objects,tests/demo/lib) $(LIB)
	$(call link,$(call use_lib,../..))

# The fuzzers. Those for the host are linked with --gc-sections, so a call that
# would reach a device, and that the fuzzer does not replace, fails to link.

SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
sanitized = $(patsubst %,$(B)/obj/sanitized/%.o,$(1))

$(B)/obj/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(INCLUDES) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) \
		$(SANITIZE) -ffunction-sections -MMD -MP -c -o $@ $<

$(B)/obj/sanitized/tests/%.o: BASE_CFLAGS += -Wno-unused-parameter
$(call sanitized,user/lib/token): BASE_CFLAGS += \
	-Drdmareg_region_token=unused_region_token
# ASan's list of globals would keep the command and its callees in the link.
$(call sanitized,tests/fuzz/host/protocol): BASE_CFLAGS += \
	--param asan-globals=0 -fdata-sections

$(B)/tests/fuzz/host/protocol: $(call sanitized, \
	$(addprefix tests/fuzz/host/lib/,script wire) \
	$(addprefix user/cli/,argument attributes channel cp destination host \
			      place progress protocol replacement served text \
			      transfer version))
$(B)/tests/fuzz/host/ping: $(call sanitized, \
	$(addprefix user/cli/,ping-shared ping-tally text))

$(FUZZ_HOST): $(B)/%: $(call sanitized,% tests/fuzz/host/lib/token-model \
		$(addprefix tests/fuzz/lib/,fuzz mutate) \
		$(addprefix user/lib/,access error token))
	$(call link,$(SANITIZE) -Xlinker --gc-sections)

$(FUZZ_GUEST): $(B)/%: $(B)/obj/%.o $(call objects,tests/fuzz/lib) \
		$(call objects,tests/fuzz/guest/lib) \
		$(call objects,tests/selftests/lib) $(CACHE)
	$(call link,$(call use_libs,../../..))

# The 32-bit build. DT_RPATH, unlike DT_RUNPATH, also applies to the libraries that
# libibverbs loads. rdma-core is copied because tests run as other users too, who
# may be unable to enter the rig's cache.
programs-32:
	@mkdir -p build/32/rdma-core
	@libs=$$(tests/runner/fetch-i386) && cp -u "$$libs"/* build/32/rdma-core
	+@$(MAKE) B=build/32 CC='$(CC) -m32' test-programs LDFLAGS="$(LDFLAGS) \
		-Lbuild/32/rdma-core -Wl,--disable-new-dtags \
		-Wl,-rpath,$(CURDIR)/build/32/rdma-core"

# Running

.PHONY: test test-debug test-32 test-fast-reg test-install test-ofed fuzz bench demo
.PHONY: coverage coverage-kernel coverage-user abi-check abi-baseline
.PHONY: test-arm64 test-old-libs

JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
# For the targets that use only one kernel.
ONE_KERNEL = $(or $(KERNEL),6.12)

# The rig's kernels whose source the ports know.
PORTED_KERNELS := 6.1 6.12 debug

# $(call prepare,TARGET,KERNELS): install the missing packages, and then build.
define prepare
@scripts/install-deps
+@$(MAKE) $(JOBS) $(1)
+@for kernel in $(filter $(PORTED_KERNELS),$(2)); do $(MAKE) ports KERNEL=$$kernel || exit; done
+@for kernel in $(filter-out $(PORTED_KERNELS),$(2)); do $(MAKE) modules KERNEL=$$kernel || exit; done
endef

test:
	$(call prepare,test-programs,$(KERNELS))
	@KERNELS='$(KERNELS)' tests/run $(TESTS)

test-debug:
	@scripts/install-deps debug
	$(call prepare,stress-programs,debug 6.12)
	@tests/run --suite debug $(TESTS)

test-32:
	@scripts/install-deps 32
	$(call prepare,programs-32,$(KERNELS))
	@KERNELS='$(KERNELS)' tests/run --suite 32 $(TESTS)

test-arm64:
	@scripts/install-deps arm64
	@tests/cross/arm64

test-old-libs:
	@scripts/install-deps
	@tests/cross/debian-11

test-fast-reg:
	$(call prepare,test-programs,$(KERNELS))
	@KERNELS='$(KERNELS)' tests/run --suite fast-reg $(TESTS)

test-install:
	@scripts/install-deps test-install
	+@$(MAKE) deb
	+@$(MAKE) rpm
	@tests/run --suite install $(TESTS)

test-ofed:
	@scripts/install-deps ofed
	+@$(MAKE) $(JOBS) installed-programs
	@KERNELS=6.12 tests/run ofed

fuzz:
	$(call prepare,fuzz-programs,$(ONE_KERNEL))
	@KERNELS='$(ONE_KERNEL)' DURATION='$(DURATION)' tests/run --suite fuzz

bench:
	@scripts/install-deps bench
	$(call prepare,bench-programs,$(KERNELS))
	@KERNELS='$(KERNELS)' tests/run --suite bench $(TESTS)

# Only the debug kernel has gcov, and it is too slow for instrumented programs.
coverage-kernel:
	+@LOGS=build/coverage/logs/kernel RDMAREG_TEST_GCOV=1 $(MAKE) test-debug

coverage-user:
	$(call prepare,test-programs,6.12)
	+@$(MAKE) $(JOBS) B=build/coverage COVERAGE=1 test-programs
	@LOGS=build/coverage/logs/user KERNELS=6.12 RDMAREG_TEST_TIMEOUT=900 \
		RDMAREG_TEST_BUILD=build/coverage tests/run $(TESTS)

coverage:
	+@status=0; for half in kernel user; do \
		$(MAKE) coverage-$$half || status=1; \
	done; scripts/coverage && exit $$status

abi-check abi-baseline:
	$(call prepare,$(LIB) $(CACHE),$(ONE_KERNEL))
	@symvers=$$(tests/abi/symvers '$(ONE_KERNEL)') && \
		tests/abi/check $(if $(filter abi-baseline,$@),--record) "$$symvers"

demo:
	$(call prepare,demo-programs,$(ONE_KERNEL))
	@release=$$(cat "$$(tools/vm/fetch kernel '$(ONE_KERNEL)')/release") && \
		RDMAREG_TEST_NO_PORTS=$(if $(filter $(PORTED_KERNELS),$(ONE_KERNEL)),,1) \
		tools/vm/rdmareg-vm --kernel '$(ONE_KERNEL)' $(if $(DMA),--dma '$(DMA)') \
		--module "build/$$release/rdmareg.ko" -- tests/demo/demo.sh
