# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# The libraries, the command and the modules. Sources are found by wildcard.
# "make help" lists the targets; those that test are in tests/rules.mk.

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:

VERSION := 1.2.0

KERNELS ?= 6.1 6.12

# Where programs and libraries go, so that several builds can coexist.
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
PRELOAD := $(B)/lib/librdmareg-preload.so
EXAMPLES := $(call programs,user/examples,$(B)/examples)

.PHONY: all user-programs modules ports lint format clean help

all: user-programs
user-programs: $(LIB) $(CACHE) $(PRELOAD) $(EXAMPLES) $(B)/bin/rdmareg

# Compiling

$(B)/obj/user/lib/%.o $(B)/obj/user/cache/%.o $(B)/obj/user/preload/%.o: \
	BASE_CFLAGS += -fPIC

$(B)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(INCLUDES) $(BASE_CFLAGS) $(CPPFLAGS) $(CFLAGS) \
		-MMD -MP -c -o $@ $<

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
LDFLAGS += --coverage
else
shared += -Wl,--version-script=$(filter %.map,$^)
endif
VERBS := -libverbs -lrdmacm
use_lib = -L$(B)/lib -lrdmareg -Wl,-rpath,'$$ORIGIN/$(1)/lib'
# A program is linked only with the libraries that it calls.
use_libs = -Wl,--as-needed $(call use_lib,$(1)) -lrdmareg-cache $(VERBS)

$(LIB).1: $(call objects,user/lib) user/lib/librdmareg.map
	$(call link,$(shared))

$(CACHE).1: $(call objects,user/cache) user/cache/librdmareg-cache.map $(LIB)
	$(call link,$(shared) $(call use_lib,..) -libverbs)

# It is loaded into programs that know nothing of rdmareg, so it needs only libc.
# Before glibc 2.34, dlsym() is in libdl.
$(PRELOAD): $(call objects,user/preload) user/preload/librdmareg-preload.map \
		$(addprefix $(B)/obj/user/cache/,interval-tree.o watch.o) \
		$(addprefix $(B)/obj/user/lib/,abi.o attr.o error.o room.o)
	$(call link,$(shared) -ldl)

$(LIB) $(CACHE): %: %.1
	@ln -sf $(<F) $@

$(B)/bin/rdmareg: $(call objects,user/cli) $(LIB)
	$(call link,$(call use_lib,..) -ldl)

$(EXAMPLES): $(B)/examples/%: $(B)/obj/user/examples/%.o $(CACHE)
	$(call link,$(call use_libs,..))

# Modules

KDIR ?= /lib/modules/$(shell uname -r)/build

# The rig's kernels and compiler are known, so there a warning is an error.
modules:
ifdef KERNEL
	@kernel=$$(tools/vm/fetch kernel '$(KERNEL)') && \
		scripts/build-modules "$$kernel/build" W=1e OFED_DIR=none $(KBUILD_ARGS)
else
	@scripts/build-modules '$(KDIR)'
endif

KSRC ?= /lib/modules/$(shell uname -r)/source

ports: modules
ifdef KERNEL
	@kernel=$$(tools/vm/fetch kernel '$(KERNEL)') && \
		source=$$(tools/vm/fetch source '$(KERNEL)') && \
		ports/build "$$kernel/build" "$$source" $(PORTS)
else
	@ports/build '$(KDIR)' '$(KSRC)' $(PORTS)
endif

include tests/rules.mk Documentation/rules.mk Documentation/man/rules.mk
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
	@echo 'make            the libraries, the command, man pages and rdmareg.ko; KDIR=DIR OFED_DIR=DIR'
	@echo 'make install    install them and the rig; PREFIX=DIR DESTDIR=DIR'
	@echo 'make uninstall  remove what was installed; PREFIX=DIR DESTDIR=DIR'
	@echo 'make deb        the Debian packages, in build/deb'
	@echo 'make rpm        the RPM packages, in build/rpm'
	@echo 'make man        the man pages, in build/man'
	@echo 'make html       the manual, in build/html'
	@echo 'make modules    the sample and test modules too; KDIR=DIR or KERNEL=5.10|6.1|6.12|previous|newest|debug'
	@echo 'make ports      the NVMe and NFS clients on rdmareg; KDIR=DIR KSRC=DIR or KERNEL=...'
	@echo 'make demo       show the main job in a guest; KERNEL=5.10|6.1|6.12 DMA=iommu|direct'
	@echo 'make test       run the tests in guests; KERNELS=... TESTS=... DMA=iommu|bounce|direct'
	@echo 'make test-debug run them and the stress tests on the debug kernel'
	@echo 'make coverage   the same, and report line coverage'
	@echo 'make test-32    run the tests from a 32-bit build'
	@echo 'make test-arm64 compile everything for arm64 with 64 KiB pages'
	@echo 'make test-old-libs  build user space against the libraries of Debian 11'
	@echo 'make test-fast-reg  run them with force_fast_reg'
	@echo 'make test-install   install the packages, and a clone, in guests'
	@echo 'make test-ofed  build for a stand-in for OFED, and load beside it'
	@echo 'make abi-check  compare the interfaces with those of the last release'
	@echo 'make abi-baseline   record them, at a release'
	@echo 'make fuzz       run the fuzzers; DURATION=SECONDS KERNEL=...'
	@echo 'make bench      run the benchmarks in guests; KERNELS=... TESTS=...'
	@echo 'make lint       run the linters; LINTERS=...'
	@echo 'make format     format the C sources'
	@echo 'make clean      remove build/'
