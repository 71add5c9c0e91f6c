# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Installing, and the packages: Documentation/installing.rst.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
DOCDIR ?= $(DATADIR)/doc/rdmareg
PKGCONFIGDIR ?= $(LIBDIR)/pkgconfig
COMPLETIONDIR ?= $(DATADIR)/bash-completion/completions
UDEVDIR ?= $(PREFIX)/lib/udev/rules.d
RUNPATH ?= $(if $(filter /usr /usr/,$(PREFIX)),,$(LIBDIR))

.PHONY: installed-programs installed-module install uninstall deb rpm FORCE

all: installed-programs man installed-module

# The programs in $(B) find their libraries there, so these are linked anew.

RELINKED := $(B)/install/rdmareg $(B)/install/librdmareg-cache.so.1
installed_lib = -L$(B)/lib -lrdmareg \
	$(if $(RUNPATH),-Xlinker -rpath -Xlinker "$$RUNPATH")

installed-programs: $(LIB) $(PRELOAD) $(RELINKED)

$(RELINKED) $(B)/install/runpath: export RUNPATH := $(RUNPATH)

$(B)/install/runpath: FORCE
	@mkdir -p $(@D)
	@printenv RUNPATH | cmp -s - $@ || { rm -f $@ && printenv RUNPATH >$@; }

$(B)/install/rdmareg: $(call objects,user/cli) $(LIB) $(B)/install/runpath
	$(call link,$(installed_lib))

$(B)/install/librdmareg-cache.so.1: $(call objects,user/cache) \
		user/cache/librdmareg-cache.map $(LIB) $(B)/install/runpath
	$(call link,$(shared) $(installed_lib) -libverbs)

# rdmareg.ko is built alone, so that its Module.symvers has only its own symbols.

RELEASE := $(shell cut -d'"' -f2 '$(KDIR)/include/generated/utsrelease.h' 2>/dev/null)
MODULE_BUILD := build/$(RELEASE)/install

ifneq ($(RELEASE),)
installed-module: $(MODULE_BUILD)/rdmareg.symvers

$(MODULE_BUILD)/rdmareg.ofed: FORCE
	@mkdir -p $(@D)
	@ofed=$$(packaging/find-ofed '$(KDIR)') && \
		{ echo "$$ofed" | cmp -s - $@ || { rm -f $@ && echo "$$ofed" >$@; }; }

$(MODULE_BUILD)/rdmareg.symvers: Kbuild $(wildcard $(KDIR)/Module.symvers) \
		$(MODULE_BUILD)/rdmareg.ofed $(shell find common include kernel -type f)
	@printf '  %-4s %s\n' KO $(@D)/rdmareg.ko
	@scripts/build-modules -o install '$(KDIR)' RDMAREG_ALONE=1 \
		$$(packaging/watch-only '$(KDIR)' && echo OFED_DIR=none RDMAREG_WATCH_ONLY=1)
	@cp --remove-destination $(@D)/obj/Module.symvers $@
else ifeq ($(KDIR),)
installed-module:
else ifeq ($(origin KDIR),file)
installed-module: installed-programs man
	@echo 'rdmareg.ko is left out: there are no kernel headers in $(KDIR).' >&2
	@echo 'Install them or set KDIR. User space does not need them.' >&2
else
installed-module:
	@echo "KDIR='$(KDIR)' is not a kernel build directory" >&2; exit 1
endif

# Paths go by way of the environment, where any character is safe.
$(foreach name,B VERSION RELEASE MODULE_BUILD DESTDIR INSTALL_MOD_PATH PREFIX \
	BINDIR LIBDIR INCLUDEDIR DATADIR MANDIR DOCDIR PKGCONFIGDIR COMPLETIONDIR \
	UDEVDIR,$(eval install uninstall: export $(name) := $$($(name))))

install: installed-programs man installed-module
	@packaging/install

uninstall:
	@packaging/uninstall

deb:
	@scripts/install-deps deb
	@packaging/build-debs

rpm:
	@scripts/install-deps rpm
	@packaging/build-rpms
