# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
# For the Kbuild of a module that uses rdmareg:
#
#	obj-m := mydrv.o
#	mydrv-y := main.o
#	include rdmareg/kernel.mk
#
# make looks for it in /usr/local/include and /usr/include, and where -I says.

rdmareg-dir := $(dir $(lastword $(MAKEFILE_LIST)))
rdmareg-include := $(rdmareg-dir)kernel
subdir-ccflags-y += -I$(rdmareg-include)

# Where "make install" and DKMS leave the symbol versions for this kernel.
rdmareg-symvers := $(firstword $(wildcard $(MODLIB)/updates/rdmareg.symvers \
	/var/lib/dkms/rdmareg/kernel-$(KERNELRELEASE)-*/module/Module.symvers))

ifeq ($(rdmareg-symvers)$(KBUILD_EXTRA_SYMBOLS),)
$(warning rdmareg.ko is not installed for Linux $(KERNELRELEASE))
endif
override KBUILD_EXTRA_SYMBOLS := $(rdmareg-symvers) $(KBUILD_EXTRA_SYMBOLS)

# The two modules share ib_core's structures, so they must be built for the same ib_core.
# The installation noted which that was.
rdmareg-ofed-note := $(wildcard $(rdmareg-symvers:.symvers=.ofed))
ifeq ($(OFED_DIR),)
override OFED_DIR := $(if $(rdmareg-ofed-note),$(firstword $(shell cat $(rdmareg-ofed-note))))
endif
include $(rdmareg-dir)ofed.mk
