# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# Builds a module for the ib_core of MLNX_OFED or DOCA, if that replaces the
# kernel's. Our Kbuild and the installed kernel.mk include this file.
#
#	OFED_DIR	that ib_core's directory, with include/ and Module.symvers,
#			or "none" for the kernel's own ib_core. Unset, it is searched for.
#	OFED_ROOT	a prefix for the paths that are searched
#
# It sets rdmareg-ofed to the directory, or to nothing.

rdmareg-ofed-base := $(OFED_ROOT)/usr/src/ofa_kernel
rdmareg-ofed-arch := $(or $(UTS_MACHINE),$(shell uname -m))

# On RHEL and SLES, weak-updates links to the modules of another kernel that has the
# same ABI. The headers are then filed under that kernel's release.
rdmareg-ofed-modules := $(realpath $(OFED_ROOT)/lib/modules)
rdmareg-ofed-weak := $(realpath $(wildcard $(foreach dir,. *, \
	$(rdmareg-ofed-modules)/$(KERNELRELEASE)/weak-updates/$(dir)/drivers/infiniband/core/ib_core.ko*)))
rdmareg-ofed-releases := $(KERNELRELEASE) \
	$(firstword $(subst /, ,$(rdmareg-ofed-weak:$(rdmareg-ofed-modules)/%=%)))

# $(call rdmareg-ofed-places,RELEASE). "default" is one link for all kernels, so it
# counts only if OFED's build recorded this release there.
rdmareg-ofed-places = \
	$(rdmareg-ofed-base)/$(rdmareg-ofed-arch)/$(1) \
	$(rdmareg-ofed-base)-dkms/$(rdmareg-ofed-arch)/$(1) \
	$(rdmareg-ofed-base)/$(1) \
	$(if $(shell grep -sFx 'KVERSION=$(1)' $(rdmareg-ofed-base)/default/configure.mk.kernel), \
		$(rdmareg-ofed-base)/default)

ifeq ($(OFED_DIR),none)
rdmareg-ofed :=
else ifeq ($(OFED_DIR),)
rdmareg-ofed := $(realpath $(dir $(firstword $(wildcard $(addsuffix /Module.symvers, \
	$(foreach release,$(rdmareg-ofed-releases),$(call rdmareg-ofed-places,$(release))))))))
else ifneq ($(words $(OFED_DIR)) $(words $(filter /%,$(OFED_DIR))),1 1)
$(error OFED_DIR must be "none" or an absolute path without spaces, not '$(OFED_DIR)')
else
rdmareg-ofed := $(or $(realpath $(OFED_DIR)),$(OFED_DIR))
endif

ifneq ($(rdmareg-ofed),)
$(foreach name,Module.symvers include/rdma/ib_verbs.h,$(if $(wildcard $(rdmareg-ofed)/$(name)),, \
	$(error $(rdmareg-ofed) has no $(name); set OFED_DIR to OFED's directory for \
		Linux $(KERNELRELEASE), or to "none" for the kernel's own ib_core)))

# OFED's headers hide the kernel's, and reach them with #include_next.
LINUXINCLUDE := -I$(rdmareg-ofed)/include -I$(rdmareg-ofed)/include/uapi $(LINUXINCLUDE)

# An upgraded package's headers can be older than our objects. With the checksum among
# the flags, Kbuild never links objects of the old layout with the new symbol versions.
rdmareg-ofed-sum := $(firstword $(shell cksum $(rdmareg-ofed)/Module.symvers))
subdir-ccflags-y += -DRDMAREG_OFED -DRDMAREG_OFED_SUM=$(rdmareg-ofed-sum) \
	$(addprefix -include ,$(wildcard $(rdmareg-ofed)/include/linux/compat-2.6.h))

# modpost reads the kernel's Module.symvers first, and lets a later file replace the
# symbols of a module. It does refuse to read one file twice.
ifeq ($(filter $(realpath $(rdmareg-ofed)/Module.symvers),$(realpath $(KBUILD_EXTRA_SYMBOLS))),)
override KBUILD_EXTRA_SYMBOLS += $(rdmareg-ofed)/Module.symvers
endif
endif
