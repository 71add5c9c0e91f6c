# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Sources are found by wildcard. "make help" lists the targets.

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:

VERSION := 1.2.0

KERNELS ?= 6.1 6.12
TESTS ?=
# The guests' --dma: iommu, bounce or direct. tests/run reads it too.
export DMA ?=

# Where programs and libraries go, so that other builds can stand beside this.
B := build

CFLAGS ?= -O2 -g
INCLUDES := -Iuser/include -Iinclude/uapi
BASE_CFLAGS := -std=gnu11 -D_GNU_SOURCE= -D_FILE_OFFSET_BITS=64 -Wall -Wextra -pthread

ifeq ($(V),1)
quiet :=
else
quiet = @printf '  %-4s %s\n' $(1) $@;
endif

objects = $(patsubst %.c,$(B)/obj/%.o,$(wildcard $(1)/*.c))
programs = $(patsubst $(1)/%.c,$(2)/%,$(wildcard $(1)/*.c))

LIB := $(B)/lib/librdmareg.so
CACHE := $(B)/lib/librdmareg-cache.so
EXAMPLES := $(call programs,user/examples,$(B)/examples)
SELFTESTS := $(call programs,tests/selftests,$(B)/tests/selftests)
SELFTESTS += $(call programs,tests/tools,$(B)/tests/tools)
STRESS := $(call programs,tests/stress,$(B)/tests/stress)
INTEROP := $(call programs,tests/interop,$(B)/tests/interop)
BENCH := $(call programs,tests/bench,$(B)/tests/bench)
BENCH_CACHES := $(call programs,tests/bench/caches,$(B)/tests/bench/caches)
DEMO := $(call programs,tests/demo,$(B)/tests/demo)
HARNESS := build/kselftest/kselftest_harness.h

.PHONY: all user-programs modules test-programs stress-programs demo-programs bench-programs
.PHONY: test test-debug coverage coverage-kernel coverage-user
.PHONY: demo bench lint format clean help

all: user-programs
user-programs: $(LIB) $(CACHE) $(EXAMPLES) $(B)/bin/rdmareg
test-programs: user-programs $(SELFTESTS) $(INTEROP) $(DEMO)
stress-programs: test-programs $(STRESS)
demo-programs: user-programs $(DEMO) $(INTEROP)
bench-programs: user-programs $(BENCH) $(BENCH_CACHES)

# Compiling

$(B)/obj/user/lib/%.o $(B)/obj/user/cache/%.o: BASE_CFLAGS += -fPIC
$(B)/obj/tests/selftests/%.o $(B)/obj/tests/stress/%.o: \
	INCLUDES += -isystem $(dir $(HARNESS))
# An interop program shares no code with us, not even a header.
$(B)/obj/tests/interop/%.o: INCLUDES :=

$(B)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(INCLUDES) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) \
		-MMD -MP -c -o $@ $<

$(call objects,tests/selftests) $(call objects,tests/selftests/lib): $(HARNESS)
$(call objects,tests/stress) $(call objects,tests/stress/lib): $(HARNESS)

$(HARNESS):
	@mkdir -p $(@D)
	@tools=$$(tools/vm/fetch tools) && cp "$$tools"/kselftest*.h $(@D)

-include $(shell find $(B)/obj -name '*.d' 2>/dev/null)

# Linking

# $(call link,FLAGS)
define link
@mkdir -p $(@D)
$(call quiet,LD) $(CC) -pthread $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(1)
endef

shared = -shared -Wl,-soname,$(@F) -Wl,-z,defs
ifdef COVERAGE
# Without version scripts the libraries share gcov's state with the program, whose
# tests end in _exit(): see tests/selftests/lib/coverage.c.
$(B)/obj/user/%.o: CFLAGS := -O0 --coverage
$(B)/obj/tests/%.o: BASE_CFLAGS += -DCOVERAGE
$(SELFTESTS): LDFLAGS += -Wl,--wrap=_exit
LDFLAGS += --coverage
else
shared += -Wl,--version-script=$(filter %.map,$^)
endif
VERBS := -libverbs -lrdmacm
use_lib = -L$(B)/lib -lrdmareg -Wl,-rpath,'$$ORIGIN/$(1)/lib'
# A program gets only those that it calls.
use_libs = -Wl,--as-needed $(call use_lib,$(1)) -lrdmareg-cache $(VERBS)

$(LIB).1: $(call objects,user/lib) user/lib/librdmareg.map
	$(call link,$(shared))

$(CACHE).1: $(call objects,user/cache) user/cache/librdmareg-cache.map $(LIB)
	$(call link,$(shared) $(call use_lib,..) -libverbs)

$(LIB) $(CACHE): %: %.1
	@ln -sf $(<F) $@

$(B)/bin/rdmareg: $(call objects,user/cli) $(LIB)
	$(call link,$(call use_lib,..))

$(EXAMPLES): $(B)/examples/%: $(B)/obj/user/examples/%.o $(CACHE)
	$(call link,$(call use_libs,..))

$(SELFTESTS): $(B)/%: $(B)/obj/%.o $(call objects,tests/selftests/lib) $(CACHE)
	$(call link,$(call use_libs,../..))

$(STRESS): $(B)/%: $(B)/obj/%.o $(call objects,tests/stress/lib) \
		$(call objects,tests/selftests/lib) $(CACHE)
	$(call link,$(call use_libs,../..))

$(INTEROP): $(B)/%: $(B)/obj/%.o $(call objects,tests/interop/lib)
	$(call link,$(VERBS))

$(BENCH): $(B)/%: $(B)/obj/%.o $(call objects,tests/bench/lib) $(CACHE)
	$(call link,$(call use_libs,../..))

$(B)/tests/bench/caches/ucx: PEER_LIBS := -lucs -lucm
$(B)/tests/bench/caches/libfabric: PEER_LIBS := -lfabric
$(BENCH_CACHES): $(B)/%: $(B)/obj/%.o $(call objects,tests/bench/caches/lib) \
		$(call objects,tests/bench/lib) $(CACHE)
	$(call link,$(PEER_LIBS) $(call use_libs,../../..))

$(DEMO): $(B)/%: $(B)/obj/%.o $(call objects,tests/demo/lib) $(LIB)
	$(call link,$(call use_lib,../..))

# Modules

KDIR ?= /lib/modules/$(shell uname -r)/build

# The rig's kernels and compiler are known, so there a warning is an error.
modules:
ifdef KERNEL
	@kernel=$$(tools/vm/fetch kernel '$(KERNEL)') && \
		scripts/build-modules "$$kernel/build" W=1e $(KBUILD_ARGS)
else
	@scripts/build-modules '$(KDIR)'
endif

# In the guest

JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# $(call prepare,TARGET,KERNELS): packages must be there before anything builds.
define prepare
@scripts/install-deps
+@$(MAKE) $(JOBS) $(1)
+@for kernel in $(2); do $(MAKE) modules KERNEL=$$kernel || exit; done
endef

# $(call guest,KERNEL): rdmareg-vm with rdmareg.ko loaded.
guest = tools/vm/rdmareg-vm --kernel $(1) $(if $(DMA),--dma '$(DMA)') --module \
	"build/$$(cat "$$(tools/vm/fetch kernel $(1))/release")/rdmareg.ko"

test:
	$(call prepare,test-programs,$(KERNELS))
	@KERNELS='$(KERNELS)' tests/run $(TESTS)

test-debug:
	@scripts/install-deps debug
	$(call prepare,stress-programs,debug 6.12)
	@KERNELS=debug tests/run $(TESTS)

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

demo:
	$(call prepare,demo-programs,$(or $(KERNEL),6.12))
	@$(call guest,$(or $(KERNEL),6.12)) -- tests/demo/run

bench:
	@scripts/install-deps bench
	$(call prepare,bench-programs,$(KERNELS))
	@status=0; for kernel in $(KERNELS); do \
		RDMAREG_TEST_CLOCK=instructions $(call guest,$$kernel) \
			--timeout 1800 --icount -- tests/bench/run || status=1; \
		RDMAREG_TEST_CLOCK=time $(call guest,$$kernel) \
			--timeout 1800 --cpus 1 -- tests/bench/run || status=1; \
	done; exit $$status

include $(wildcard tests/*/rules.mk Documentation/rules.mk Documentation/*/rules.mk)
include packaging/rules.mk

# Housekeeping

lint:
	@scripts/install-deps lint
	@KERNELS='$(KERNELS)' USER_CFLAGS='$(INCLUDES) $(BASE_CFLAGS)' \
		scripts/lint $(LINTERS)

format:
	@scripts/lint format

clean:
	rm -rf build

help:
	@echo 'make            the libraries, the command, man pages and rdmareg.ko; KDIR=DIR'
	@echo 'make install    install them and the rig; PREFIX=DIR DESTDIR=DIR'
	@echo 'make uninstall  remove what was installed; PREFIX=DIR DESTDIR=DIR'
	@echo 'make deb        the Debian packages, in build/deb'
	@echo 'make man        the man pages, in build/man'
	@echo 'make html       the manual, in build/html'
	@echo 'make modules    the sample and test modules too; KDIR=DIR or KERNEL=6.1|6.12|newest|debug'
	@echo 'make demo       show the main job in a guest; KERNEL=6.1|6.12 DMA=iommu|direct'
	@echo 'make test       run the tests in guests; KERNELS=... TESTS=... DMA=iommu|bounce|direct'
	@echo 'make test-debug run them and the stress tests on the debug kernel'
	@echo 'make coverage   the same, and report line coverage'
	@echo 'make test-32    run the tests from a 32-bit build'
	@echo 'make test-fast-reg  run them with force_fast_reg'
	@echo 'make test-install   install the packages, and a clone, in guests'
	@echo 'make abi-check  compare the interfaces with those of the last release'
	@echo 'make abi-baseline   record them, at a release'
	@echo 'make fuzz       run the fuzzers; DURATION=SECONDS KERNEL=...'
	@echo 'make bench      run the benchmarks in guests; KERNELS=...'
	@echo 'make lint       run the linters; LINTERS=...'
	@echo 'make format     format the C sources'
	@echo 'make clean      remove build/'
